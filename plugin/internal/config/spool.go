package config

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"datadoglogs/sender"
	"datadoglogs/sender/spool"
)

const (
	defaultSpoolLimit = 1_000_000_000

	// minSpoolLimit holds a few batches. A smaller number most likely lacks its unit.
	minSpoolLimit = 100_000
)

// Spool says where a section's batches wait.
type Spool struct {
	Root     string   // empty if they wait in memory
	Defaults []string // the roots that the spool would have without spool_path, where batches may wait too
	Storage  string   // Fluent Bit's storage.path
	Limits   spool.Limits
	Identity spool.Identity

	// These are as typed: spool_path, spool_limit and storage.total_limit_size.
	path              string
	limit, totalLimit int64
}

func (r *reader) spool(section Section, destination *sender.Config) Spool {
	s := Spool{
		Identity:   r.identity(section, destination),
		path:       absolute(r.text("spool_path", "")),
		limit:      r.size("spool_limit"),
		totalLimit: r.size("storage.total_limit_size"),
	}
	if s.limit < minSpoolLimit && r.text("spool_limit", "") != "" {
		r.fail("spool_limit", "write a size of 100K or more, such as 500M or 2G")
	}
	if s.limit > 0 && s.dropsOldest(serviceValue(section, "storage.path")) {
		r.fail("spool_limit", "storage.total_limit_size bounds the spool too; keep that to drop the oldest logs when it is full, or spool_limit to lose none")
	}
	return s
}

// dropsOldest does not hold for a spool in memory or beside a DB, as Fluent Bit ignores the key without storage too.
func (s *Spool) dropsOldest(storage string) bool {
	return s.totalLimit > 0 && (s.path != "" || storage != "")
}

// placeIn decides what depends on the rest of Fluent Bit's configuration: where the
// spool is, and whether a chunk may be acknowledged before Datadog has accepted it.
func (c *Config) placeIn(section Section) {
	s := &c.Spool
	s.Storage = absolute(serviceValue(section, "storage.path"))
	s.Defaults = nil
	if s.Storage != "" {
		s.Defaults = append(s.Defaults, filepath.Join(s.Storage, spool.DefaultRoot))
	}
	for _, input := range section.Inputs {
		if root := rootBesideDB(input); root != "" {
			s.Defaults = append(s.Defaults, root)
		}
	}
	s.Root = cmp.Or(s.path, cmp.Or(s.Defaults...))

	s.Limits = spool.Limits{Bytes: s.limit}
	if s.limit == 0 && s.dropsOldest(s.Storage) {
		s.Limits = spool.Limits{Bytes: s.totalLimit, DropOldest: true}
	} else if s.limit == 0 && s.Root != "" {
		s.Limits.Bytes = defaultSpoolLimit
	}

	c.Entry.Holds = holdLimits(section)
	c.EndsByItself = slices.ContainsFunc(section.Inputs, endsByItself)
	saferAtSource := section.Partial || slices.ContainsFunc(section.Inputs, pushesBack)
	c.Sender.WaitForIntake = c.EndsByItself || s.Root == "" && s.limit == 0 && saferAtSource
}

// rootBesideDB is empty for an input with no DB. The DB records what has been read, so its
// folder is writable and lasts as long as is needed. Its name keeps apart the processes that share that folder.
func rootBesideDB(input []Setting) string {
	db := lastValue(input, "db")
	if db == "" || db == ":memory:" {
		return ""
	}
	db = absolute(db)
	return filepath.Join(filepath.Dir(db), spool.DefaultRoot+"-"+filepath.Base(db))
}

// pluginName leaves out the address in `-i name://address`.
func pluginName(input []Setting) string {
	name, _, _ := strings.Cut(strings.ToLower(lastValue(input, "name")), "://")
	return name
}

// endsByItself holds for an input after which there may be no next start.
func endsByItself(input []Setting) bool {
	return pluginName(input) == "stdin" || IsOn(lastValue(input, "exit_on_eof")) || IsOn(lastValue(input, "exit_after_oneshot"))
}

// pushesBack holds for an input that pauses while chunks wait, so that its senders keep the
// rest. With no DB, tail and systemd forget their place at a restart, so a pause saves nothing.
func pushesBack(input []Setting) bool {
	on, isSwitch := booleans[strings.ToLower(cmp.Or(lastValue(input, "mem_buf_limit"), "off"))]
	hasLimit := on || !isSwitch
	return hasLimit && pluginName(input) != "tail" && pluginName(input) != "systemd"
}

// identity has the rules as Fluent Bit applies them.
func (r *reader) identity(section Section, destination *sender.Config) spool.Identity {
	key := destination.APIKey()
	identity := spool.Identity{
		Alias:       r.text("alias", ""),
		Match:       lastValue(section.Settings, "match"),
		MatchRegex:  lastValue(section.Settings, "match_regex"),
		Account:     Account(destination.URL, key),
		Destination: digest(destination.URL, r.text("apikey_file", key), destination.Header),
	}
	if section.MatchesAll && identity.Match+identity.MatchRegex == "" {
		identity.Match = "*"
	}
	return identity
}

// Account stands for where logs end up.
func Account(address *url.URL, key string) string { return digest(address, key, nil) }

// digest is part of the spool's format. The key cannot be had from it.
func digest(address *url.URL, key string, header http.Header) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\n%s\n%q", address, key, header))
	return fmt.Sprintf("%x", sum[:12])
}

// size reads bytes as Fluent Bit does, with K, M and G as powers of 1,000. It is 0 for none.
func (r *reader) size(key string) int64 {
	typed := r.text(key, "0")
	if on, isBoolean := booleans[strings.ToLower(typed)]; isBoolean && !on {
		return 0
	}
	size, err := humanize.ParseBytes(typed)
	// A comma may be meant as a decimal point, and would be dropped.
	if err != nil || size > math.MaxInt64 || strings.Contains(typed, ",") {
		r.fail(key, "%q is not a size; write one like 500M or 1.5G", typed)
		return minSpoolLimit
	}
	return int64(size)
}

// serviceValue is a key of [SERVICE] as Fluent Bit takes it: the last, with any quotes.
func serviceValue(section Section, key string) string { return lastValue(section.Service, key) }

func lastValue(settings []Setting, key string) (value string) {
	for _, setting := range settings {
		if strings.EqualFold(setting.Key, key) {
			value = setting.Value
		}
	}
	return value
}

func absolute(path string) string {
	if whole, err := filepath.Abs(path); path != "" && err == nil {
		return whole
	}
	return path
}
