package config

import (
	"errors"
	"regexp/syntax"
	"slices"
	"strings"

	"datadoglogs/plugin/internal/entry"
	"datadoglogs/plugin/internal/entry/mask"
	"datadoglogs/plugin/internal/entry/reserved"
)

// providers are in the order of entry's.
var providers = []string{"none", "ecs", "kubernetes", "agent"}

func (r *reader) entryOptions() entry.Options {
	options := entry.Options{
		MessageKey:     r.text("dd_message_key", "log"),
		DateKey:        r.dateKey(),
		Service:        r.template("dd_service"),
		Source:         r.template("dd_source"),
		SourceCategory: r.template("dd_sourcecategory"),
		Hostname:       r.template("dd_hostname"),
		Status:         r.template("dd_status"),
		Provider:       entry.Provider(slices.Index(providers, r.choice("provider", providers...))),
		KeepLate:       r.choice("late_logs", "redate", "keep") == "keep",
		Masks:          r.masks(),
	}
	options.DeleteExtracted = r.boolean("delete_extracted_tag_attributes", options.Provider == entry.ProviderAgent)
	for _, list := range r.values["dd_tags"] {
		tags, err := entry.ParseTags(list)
		if options.Tags = append(options.Tags, tags...); err != nil {
			r.fail("dd_tags", "%v", err)
		}
	}
	if r.boolean("include_tag_key", false) {
		options.TagKey = r.text("tag_key", "tagkey")
	}
	if role := reserved.RoleOf([]byte(options.TagKey)); role == reserved.Message || role == reserved.Time || options.TagKey == options.DateKey {
		r.fail("tag_key", "%q is taken by the log's message or time; use a name such as tagkey", options.TagKey)
	}
	return options
}

func (r *reader) dateKey() string {
	key := r.text("json_date_key", "timestamp")
	if slices.Contains([]string{"false", "off", "no", "null", "none"}, strings.ToLower(key)) {
		r.fail("json_date_key", "%q would become the name of the time, which cannot be left out: Datadog would date a log by its arrival; remove this line", key)
	} else if role := reserved.RoleOf([]byte(key)); role != reserved.None && role != reserved.Time {
		r.fail("json_date_key", "%q has another meaning to Datadog; use a name such as timestamp", key)
	}
	return key
}

func (r *reader) template(key string) entry.Template {
	template, err := entry.ParseTemplate(r.text(key, ""))
	if err != nil {
		r.fail(key, "%v", err)
	}
	if name, found := strings.CutPrefix(r.text(key, ""), "$"); found && r.getenv(name) != "" {
		r.warn("%s reads the record's key %s; for the environment variable, write ${%[2]s}", key, name)
	}
	return template
}

func (r *reader) masks() (finders []mask.Finder) {
	names := strings.FieldsFunc(strings.Join(r.values["mask"], ","), func(c rune) bool { return strings.ContainsRune(", \t\"'[]", c) })
	for _, typed := range names {
		if on, isBoolean := booleans[strings.ToLower(typed)]; (!isBoolean || on) && !strings.EqualFold(typed, "none") {
			finders = append(finders, mask.BuiltIn(r.oneOf("mask", typed, mask.Names))...)
		}
	}
	for i, expression := range r.values["mask_pattern"] {
		// A pattern may spell out a secret, so no message quotes it.
		pattern, err := mask.Compile(expression)
		if fault := new(syntax.Error); errors.As(err, &fault) {
			r.fail("mask_pattern", "number %d is not a regular expression in Go's syntax: %s", i+1, fault.Code)
		} else {
			finders = append(finders, pattern.Finder())
		}
	}
	return finders
}
