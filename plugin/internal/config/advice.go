package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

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
	const maxWordLength = 64
	if len(typed) > maxWordLength {
		return ""
	}
	minDistance := 2 + len(typed)/6
	for _, word := range known {
		distance := levenshtein.ComputeDistance(typed, word)
		if strings.TrimPrefix(typed, "dd_") == strings.TrimPrefix(word, "dd_") {
			distance = 0
		}
		if distance < minDistance {
			best = word
			minDistance = distance
		}
	}
	return best
}
