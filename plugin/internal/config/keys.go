package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// honoured are the keys that change what the plugin does, each with a few words of help.
var honoured = map[string]string{
	"apikey":      "The Datadog API key; by default DD_API_KEY",
	"apikey_file": "A file that holds the key, and is followed when it changes",
	"site":        "The Datadog site; by default DD_SITE, else datadoghq.com",
	"url":         "The intake's whole address",
	"host":        "The intake's name",
	"port":        "The intake's port",
	"tls":         "off for plain HTTP",
	"header":      "A name, a space and a value; may be repeated",
	"proxy":       "An http, https or socks5 proxy",

	"dd_service":        "The service, as text or record accessors",
	"dd_source":         "The source, as text or record accessors",
	"dd_sourcecategory": "The source's category, as text or record accessors",
	"dd_hostname":       "The host name, as text or record accessors",
	"dd_status":         "The status, as text or record accessors",
	"dd_tags":           "Tags, as text or record accessors",
	"dd_message_key":    "The key that becomes the message; by default log",
	"json_date_key":     "The key for the event's time; by default timestamp",
	"include_tag_key":   "Adds Fluent Bit's tag",
	"tag_key":           "The key for that tag; by default tagkey",
	"provider":          "The platform whose metadata gives tags: agent, kubernetes or ecs",
	"late_logs":         "redate or keep: what to do with a time that Datadog would discard a log for",
	"mask":              "Some of card, email and token",
	"mask_pattern":      "A regular expression whose matches are masked; may be repeated",

	"delete_extracted_tag_attributes": "Removes the platform's metadata once it has been read",

	"compress":          "gzip, zstd or none",
	"compression_level": "1 to 9 for gzip, 1 to 22 for zstd",
	"batch_wait":        "How long a part-filled batch waits for other chunks",
	"max_in_flight":     "The most requests at once",
	"request_timeout":   "The limit for one attempt",
	"retry_timeout":     "The limit for all attempts at a batch; by default none",
	"retry_limit":       "N sets retry_timeout to (N + 1) x 30 s",
	"flush_mode":        "park or block",
	"spool_path":        "The folder in which batches wait; by default under storage.path",
	"spool_limit":       "The most that the spool holds",
}

var repeatable = []string{"header", "dd_tags", "mask", "mask_pattern"}

// shared are Fluent Bit's keys for any network output, which the plugin honours too.
var shared = []string{
	"tls.verify", "tls.verify_hostname", "tls.vhost", "tls.ca_file", "tls.ca_path",
	"tls.crt_file", "tls.key_file", "tls.min_version", "tls.max_version",
	"tls.proxy.verify", "tls.proxy.verify_hostname", "tls.proxy.ca_file", "tls.proxy.ca_path",

	"ipv6", "net.dns.prefer_ipv4", "net.dns.prefer_ipv6", "net.connect_timeout", "net.source_address",
	"net.keepalive", "net.keepalive_idle_timeout", "net.keepalive_max_recycle", "net.max_worker_connections", "net.proxy_env_ignore",
	"net.tcp_keepalive", "net.tcp_keepalive_time", "net.tcp_keepalive_interval", "net.tcp_keepalive_probes",
}

// decisive reports whether a key says where logs go, or who is trusted. Its
// default must not stand in for a variable that is not set.
func decisive(key string) bool {
	return strings.HasPrefix(key, "tls") || slices.Contains([]string{
		"apikey", "apikey_file", "site", "url", "host", "port", "proxy", "net.proxy_env_ignore", "net.source_address", "spool_path",
	}, key)
}

// whole reports whether a key's value must have none of its variables empty.
func whole(key string) bool {
	return decisive(key) || key == "header" || strings.HasPrefix(key, "mask")
}

// lastCounts reports whether Fluent Bit lets a later line override the key for any output.
func lastCounts(key string) bool {
	return strings.HasPrefix(key, "tls") || slices.Contains([]string{"host", "port", "ipv6", "retry_limit"}, key)
}

// inert are Fluent Bit's keys that have no counterpart here, and bear on neither trust nor routing.
var inert = []string{
	"tls.debug", "net.dns.mode", "net.dns.resolver", "net.io_timeout",
	"net.connect_timeout_log_error",
}

// refused are the keys that bear on trust and cannot be honoured, each with what to do.
var refused = map[string]string{
	"tls.key_passwd": "an encrypted key cannot be read; decrypt it with `openssl pkey -in KEY -out PLAIN` and name that file in tls.key_file",
	"tls.ciphers":    "OpenSSL's cipher lists do not apply here; remove it, or write `tls.min_version TLSv1.3` for the strictest ciphers",
}

// fluentdKeys are the Fluentd plugin's keys that have another name here.
var fluentdKeys = map[string]string{
	"api_key":           "apikey",
	"service":           "dd_service",
	"timestamp_key":     "json_date_key",
	"use_ssl":           "TLS",
	"ssl_port":          "Port",
	"no_ssl_validation": "tls.verify",
	"use_compression":   "compress",
	"http_proxy":        "proxy",
	"custom_headers":    "header",
	"max_retries":       "retry_timeout",
}

// hostKeys are those that Fluent Bit acts on for any output.
var hostKeys = []string{
	"name", "match", "match_regex", "alias", "log_level", "log_suppress_interval", "workers", "storage.total_limit_size", "routes",
}

// Keys returns every key that a section may hold, with its help.
func Keys() map[string]string {
	keys := maps.Clone(honoured)
	for _, key := range slices.Concat(shared, hostKeys) {
		keys[key] = "As for any output"
	}
	for _, key := range inert {
		keys[key] = "No effect on this output"
	}
	for key, advice := range refused {
		keys[key] = "Refused: " + advice
	}
	return keys
}

func adviceForUnknown(key string) string {
	if name, found := fluentdKeys[key]; found {
		return "unknown key; write " + name
	}
	if keyBeforeValue(key) != "" {
		return "unknown key; put a space between the key and its value"
	}
	if name := closest(key, slices.Sorted(maps.Keys(Keys()))); name != "" {
		return "unknown key; did you mean " + name + "?"
	}
	return "unknown key; remove it, or see docs/configuration.md for the keys"
}

// keyBeforeValue returns the key that a value follows without a space, as in apikeySECRET, if any.
func keyBeforeValue(typed string) (key string) {
	keys := slices.Concat(slices.Collect(maps.Keys(Keys())), slices.Collect(maps.Keys(fluentdKeys)))
	if closest(typed, keys) != "" {
		return ""
	}
	for _, known := range keys {
		if rest, found := strings.CutPrefix(typed, known); found && rest != "" && !strings.ContainsAny(rest[:1], "._-=:") && len(known) > len(key) {
			key = known
		}
	}
	return key
}

// closest finds what a typing slip was meant to be, if anything.
func closest(typed string, known []string) (best string) {
	const longestWord = 64
	if len(typed) > longestWord {
		return ""
	}
	least := 2 + len(typed)/6
	for _, word := range known {
		distance := levenshtein.ComputeDistance(typed, word)
		if strings.TrimPrefix(typed, "dd_") == strings.TrimPrefix(word, "dd_") {
			distance = 0
		}
		if distance < least {
			best, least = word, distance
		}
	}
	return best
}
