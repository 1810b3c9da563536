// Package config turns the keys of an [OUTPUT] section into a checked, typed
// configuration. Its errors name the key and what it accepts, and never hold a secret.
package config

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"datadoglogs/plugin/internal/entry"
	"datadoglogs/sender"
)

// A Setting is one line of a section, with its ${variables} expanded.
type Setting struct {
	Key, Value string
	// NotText is set for a YAML map or an empty list, which Fluent Bit 3.2 reports and then ignores.
	NotText bool
	// EmptyVariable is the first ${variable} in the value that has given nothing.
	EmptyVariable string
}

// A Section is an [OUTPUT] section as it was typed. Fluent Bit's own reading of
// it keeps no trace of an empty value, or of a port that is no number.
type Section struct {
	Settings        []Setting
	Service         []Setting // the [SERVICE] section
	Inputs, Filters [][]Setting
	// Siblings counts the plugin's other sections.
	Siblings int
	// MatchesAll is set if this is the only output of the only input. It then needs no Match.
	MatchesAll bool

	// Partial is set where the text cannot be had. Settings then lacks the keys that
	// Fluent Bit keeps for itself, such as Host and Match, and all but the first
	// line of a key. Nothing is known of the other sections.
	Partial bool

	// OpensProxyCA is set if Fluent Bit itself loads the CAs for a proxy.
	OpensProxyCA bool
	// IsRegex, if set, knows Fluent Bit's syntax.
	IsRegex func(string) bool
}

// Config is the configuration of one output.
type Config struct {
	Entry     entry.Options
	Sender    sender.Config
	Spool     Spool
	BatchWait time.Duration
	BatchLull time.Duration // without a new chunk, that ends the wait early
	Preview   bool          // entries are printed, and not sent
	Blocking  bool          // flushes are not to park
	// EndsByItself is set if an input ends Fluent Bit when it has read all there is.
	EndsByItself bool

	// FromRetryLimit is set if the retry timeout was derived from Retry_Limit.
	FromRetryLimit bool
	// Warnings are about settings that have no effect, or a risky one.
	Warnings []string
}

// Parse checks a whole section, and reports every fault that it finds.
func Parse(section Section, getenv func(string) string) (Config, error) {
	r := newReader(section.Settings, getenv)
	r.checkHostTLS(section)
	var c Config
	c.Entry = r.entryOptions()
	c.Preview = r.boolean("preview", false)
	apiKey := func() string { return "" }
	if !c.Preview {
		apiKey = r.apiKey()
	}
	c.Sender = sender.Config{
		URL:            r.address(section.Partial),
		APIKey:         apiKey,
		Header:         r.headers(),
		Compression:    r.compression(),
		MaxInFlight:    r.integer("max_in_flight", 160, 1, 1024),
		RequestTimeout: r.duration("request_timeout", 30*time.Second, time.Millisecond),
	}
	if limit := r.integer("net.max_worker_connections", 0, 0, math.MaxInt32); limit > 0 {
		c.Sender.MaxInFlight = min(c.Sender.MaxInFlight, limit)
	}
	c.Sender.Network = r.network(c.Sender.URL)
	c.BatchWait = r.batchWait()
	if r.text("batch_wait", "") == "" {
		// The chunks of one flush come far closer together than this.
		c.BatchLull = 3 * time.Millisecond
	}
	c.Sender.RetryTimeout, c.FromRetryLimit = r.retryTimeout()
	c.Blocking = r.choice("flush_mode", "park", "block") == "block"
	r.checkHostKeys(section)
	r.checkMasksAreKnown(section)
	if c.Entry.Provider == entry.ProviderAgent {
		r.readKubernetesFilters(section, &c.Entry)
	}
	c.Spool = r.spool(section, &c.Sender)
	c.placeIn(section)
	r.checkFIPS(section)
	c.Warnings = r.warnings
	return c, errors.Join(r.errs...)
}

func (r *reader) compression() sender.Compression {
	codec := sender.Codec(strings.ToLower(r.text("compress", string(sender.Gzip))))
	if on, isBoolean := booleans[string(codec)]; isBoolean && on {
		codec = sender.Gzip
	} else if isBoolean {
		codec = sender.None
	} else {
		codec = sender.Codec(r.choice("compress", string(sender.Gzip), string(sender.Zstd), string(sender.None)))
	}
	return sender.Compression{Codec: codec, Level: r.integer("compression_level", codec.DefaultLevel(), 1, codec.MaxLevel())}
}

// ownHeaders describe the body or carry the key, each with what to do.
var ownHeaders = map[string]string{
	"Dd-Api-Key":        "use apikey instead",
	"Content-Encoding":  "use compress instead",
	"Content-Length":    "remove this line",
	"Transfer-Encoding": "remove this line",
}

// headers never quotes a line in an error, as it may hold a token.
func (r *reader) headers() http.Header {
	header := http.Header{}
	for _, line := range r.values["header"] {
		end := strings.IndexAny(line+" ", " \t:")
		name := http.CanonicalHeaderKey(line[:end])
		value := unquote(strings.TrimPrefix(strings.TrimSpace(line[end:]), ":"))
		switch instead, own := ownHeaders[name]; {
		case value == "" || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value):
			r.fail("header", "write a name, a space and a value on one line, as in `header X-Team payments`")
		case own:
			r.fail("header", "the plugin sets %s itself; %s", name, instead)
		default:
			header.Add(name, value)
		}
	}
	return header
}

func (r *reader) batchWait() time.Duration {
	wait := r.duration("batch_wait", 25*time.Millisecond, 0)
	// A bare 25 would be 25 seconds, from someone who most likely meant milliseconds.
	if typed := r.text("batch_wait", ""); wait >= 10*time.Second && isNumber(typed) {
		r.fail("batch_wait", "%[1]s needs a unit: write %[1]sms or %[1]ss", typed)
	} else if wait > time.Minute {
		r.fail("batch_wait", "%s is too long; write 60s or less", typed)
	}
	return wait
}

// timePerRetry turns Retry_Limit's count of attempts into a time.
const timePerRetry = 30 * time.Second

func (r *reader) retryTimeout() (timeout time.Duration, fromRetryLimit bool) {
	unlimited := []string{"none", "no_limits", "off", "false", "no", "-1"}
	if typed := strings.ToLower(r.text("retry_timeout", "")); slices.Contains(unlimited, typed) {
		return 0, false
	} else if typed != "" {
		return r.duration("retry_timeout", 0, 0), false
	}
	switch typed := strings.ToLower(r.text("retry_limit", "none")); {
	case slices.Contains(unlimited, typed):
		return 0, false
	case typed == "no_retries":
		return timePerRetry, true
	default:
		const maxRetries = math.MaxInt64/int(timePerRetry) - 1
		retries := min(r.integer("retry_limit", 0, 0, math.MaxInt32), maxRetries)
		return time.Duration(retries+1) * timePerRetry, true
	}
}

// Destination describes where logs go, with no secret in it.
func (c *Config) Destination() string {
	address := c.Sender.URL
	path := strings.ReplaceAll(address.EscapedPath(), c.Sender.APIKey(), "[apikey]")
	return fmt.Sprintf("%s://%s%s%s", address.Scheme, address.Host, path, proxyText(c.Sender.Network.Proxy))
}

func proxyText(proxy *url.URL) string {
	if proxy == nil {
		return ""
	}
	return fmt.Sprintf(" through %s://%s", proxy.Scheme, proxy.Host)
}

// SendsLike reports whether another section's requests go the same way to the same account.
func (c Config) SendsLike(other Config) bool {
	return c.Spool.Identity.Account == other.Spool.Identity.Account && proxyText(c.Sender.Network.Proxy) == proxyText(other.Sender.Network.Proxy)
}

// In returns last good settings for the inputs and storage of a new configuration.
func (c Config) In(section Section) Config {
	c.placeIn(section)
	return c
}
