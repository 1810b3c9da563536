package config

import (
	"strconv"
	"strings"
)

// hostValues are the keys that Fluent Bit reads itself, in a form that it understands:
// it would take quotes for part of a value.
func (r *reader) hostValues(section Section) map[string]string {
	values := map[string]string{}
	for _, key := range []string{"match", "match_regex", "alias", "log_level", "log_suppress_interval"} {
		values[key] = r.text(key, "")
	}
	const limitKey = "storage.total_limit_size"
	values[limitKey] = ""
	if limit := r.size(limitKey); limit > 0 {
		values[limitKey] = strconv.FormatInt(limit, 10)
	}

	// Without a rule that it can use, Fluent Bit gives the output no record, or if it is the only one, all.
	for _, key := range []string{"match", "match_regex"} {
		if r.has(key) && values["match"]+values["match_regex"] == "" && !section.Partial {
			r.fail(key, emptyValue)
		}
	}
	if expression := values["match_regex"]; expression != "" && section.IsRegex != nil && !section.IsRegex(expression) {
		r.fail("match_regex", "not a regular expression in Fluent Bit's syntax")
	}
	return values
}

// workers reads the leading digits, as Fluent Bit does.
func (r *reader) workers() int {
	typed := r.text("workers", "0")
	digits := typed[:len(typed)-len(strings.TrimLeft(typed, "+0123456789"))]
	count, err := strconv.ParseInt(digits, 10, 32)
	if err != nil {
		count = 0
	}
	if err != nil || digits != typed {
		r.warn("workers: %q counts as %d; write a whole number", typed, count)
	}
	return int(count)
}
