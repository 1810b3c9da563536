package config

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// honoured are the keys that change what the plugin does.
var honoured = []string{
	"apikey", "apikey_file", "site", "url", "host", "port", "tls", "header", "proxy",
	"dd_service", "dd_source", "dd_sourcecategory", "dd_hostname", "dd_tags", "dd_message_key",
	"json_date_key", "include_tag_key", "tag_key", "provider", "delete_extracted_tag_attributes",
	"compress", "compression_level", "batch_wait", "max_in_flight", "request_timeout",
	"retry_timeout", "retry_limit", "flush_mode", "spool_path", "spool_limit",

	"tls.verify", "tls.verify_hostname", "tls.vhost", "tls.ca_file", "tls.ca_path",
	"tls.crt_file", "tls.key_file", "tls.min_version", "tls.max_version",
	"tls.proxy.verify", "tls.proxy.verify_hostname", "tls.proxy.ca_file", "tls.proxy.ca_path",

	"ipv6", "net.dns.prefer_ipv4", "net.dns.prefer_ipv6", "net.connect_timeout", "net.source_address",
	"net.keepalive", "net.keepalive_idle_timeout", "net.keepalive_max_recycle", "net.max_worker_connections", "net.proxy_env_ignore",
	"net.tcp_keepalive", "net.tcp_keepalive_time", "net.tcp_keepalive_interval", "net.tcp_keepalive_probes",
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

// Keys lists every key that has a meaning here, for a host that can only be asked by name.
func Keys() []string {
	keys := slices.Concat(honoured, inert)
	for key := range refused {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return keys
}

func adviceForUnknown(key string) string {
	if name, found := fluentdKeys[key]; found {
		return "unknown key; write " + name
	}
	if name := closest(key, slices.Concat(honoured, inert, hostKeys)); name != "" {
		return "unknown key; did you mean " + name + "?"
	}
	return "unknown key; remove it, or see docs/configuration.md for the keys"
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
