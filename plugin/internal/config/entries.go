package config

import (
	"slices"
	"strconv"
	"strings"

	"datadoglogs/plugin/internal/entry"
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
		KeepTimes:      r.boolean("keep_times", false),
		StatusScale:    r.choice("dd_status_scale", entry.StatusScales...),
		DropTags:       r.tagNames("drop_tags"),
		RateLimit:      r.rateLimit(),
		Masks:          r.masks(),
	}
	r.readLineOptions(&options)
	if r.has("dd_status_scale") && options.Status == nil {
		r.warn("dd_status_scale has no effect without dd_status; add a line such as `dd_status $level`")
	}
	options.DeleteExtracted = r.boolean("delete_extracted_tag_attributes", options.Provider == entry.ProviderAgent)
	for _, list := range r.values["dd_tags"] {
		tags, err := entry.ParseTags(list)
		options.Tags = append(options.Tags, tags...)
		if err != nil {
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

// tagNames refuses what looks like a whole tag or a pattern, which would silently match nothing.
func (r *reader) tagNames(key string) []string {
	names := r.list(key)
	if at := slices.IndexFunc(names, func(name string) bool { return strings.ContainsAny(name, ":*$=;") }); at >= 0 {
		r.fail(key, "%q is not the name of a tag; write names alone, as in `%s container_id, image_tag`", names[at], key)
	}
	return names
}

func (r *reader) rateLimit() int {
	const key = "service_rate_limit"
	typed := strings.ToLower(r.text(key, "off"))
	if on, isSwitch := booleans[typed]; isSwitch && !on || typed == "none" {
		return 0
	}
	limit, err := strconv.Atoi(trim(strings.TrimSuffix(typed, "/s")))
	if err != nil || limit < 1 {
		r.fail(key, "%q is not a number of entries a second; write one like 1000, or off", typed)
	}
	return limit
}
