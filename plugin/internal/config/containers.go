package config

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"datadoglogs/plugin/internal/entry"
)

// collectChoices are in the order of entry's.
var collectChoices = []string{"all", "annotated", "even_excluded"}

func (r *reader) readLineOptions(options *entry.Options) {
	options.Collect = entry.Collect(slices.Index(collectChoices, r.choice("container_collect", collectChoices...)))
	if r.has("container_collect") && options.Provider != entry.ProviderAgent {
		r.fail("container_collect", "it needs `provider agent`; add that line, or remove this one")
	}
	if r.has("auto_multi_line_detection") {
		options.AutoMultiLine = new(r.boolean("auto_multi_line_detection", true))
	}
	for _, array := range r.values["processing_rules"] {
		for _, problem := range options.Rules.Add([]byte(array)) {
			if problem.IsValid {
				r.warn("processing_rules: %s; it is ignored", problem.Text)
			} else {
				r.fail("processing_rules", "%s", problem.Text)
			}
		}
	}
}

// readKubernetesFilters is for `provider agent`, which needs each line as it was written, and its pod's annotations.
func (r *reader) readKubernetesFilters(section Section, options *entry.Options) {
	// Where the filter cannot be seen, a pod's wish counts.
	options.ExcludesStreams = section.Partial
	for _, filter := range section.Filters {
		if pluginName(filter) != "kubernetes" || !mayShareTags(filter, section.Settings) {
			continue
		}
		isOn := func(key, byDefault string) bool { return IsOn(cmp.Or(lastValue(filter, key), byDefault)) }
		options.ExcludesStreams = options.ExcludesStreams || isOn("k8s-logging.exclude", "off")
		switch {
		case isOn("merge_log", "off") && !isOn("keep_log", "on"):
			r.fail("provider", "the kubernetes filter removes each JSON line, so a pod's masks and rules cannot read it; "+
				"remove the lines `Merge_Log On` and `Keep_Log Off` from that filter (in the Fluent Operator, `mergeLog` and `keepLog`), as Datadog parses JSON itself")
		case isOn("merge_log", "off") && readsUnparsedFiles(filter, section.Inputs):
			r.fail("provider", "Merge_Log would parse the runtime's wrapper around each line, so a pod's masks could miss; "+
				"add `multiline.parser docker, cri` to the tail input, or remove `Merge_Log On` from the kubernetes filter")
		case !isOn("annotations", "on"):
			r.fail("provider", "the kubernetes filter leaves out annotations, so a pod's masks would be missed; write `Annotations On` in that filter")
		case !isOn("cache_use_docker_id", "off"):
			r.warn("add `Cache_Use_Docker_Id On` to the kubernetes filter; without it, a pod that is replaced under the same name keeps its old tags and masks")
		}
	}
}

// readsUnparsedFiles reports whether a tail input with no parser may feed a filter.
func readsUnparsedFiles(filter []Setting, inputs [][]Setting) bool {
	return slices.ContainsFunc(inputs, func(input []Setting) bool {
		hasParser := lastValue(input, "parser")+lastValue(input, "multiline.parser")+lastValue(input, "parser_firstline") != ""
		tag := []Setting{{Key: "match", Value: cmp.Or(lastValue(input, "tag"), "tail.")}}
		return pluginName(input) == "tail" && !hasParser && mayShareTags(filter, tag)
	})
}

// mayShareTags is false only if two sections' Match rules begin differently.
func mayShareTags(a, b []Setting) bool {
	if lastValue(a, "match_regex")+lastValue(b, "match_regex") != "" {
		return true
	}
	startA, _, _ := strings.Cut(lastValue(a, "match"), "*")
	startB, _, _ := strings.Cut(lastValue(b, "match"), "*")
	return strings.HasPrefix(startA, startB) || strings.HasPrefix(startB, startA)
}

// holdLimits gives the plugin's sections a quarter of what Fluent Bit can keep in memory.
func holdLimits(section Section) entry.HoldLimits {
	// Fluent Bit 3.2 has room for 2,048 chunks in flight.
	chunks := 2048
	if serviceValue(section, "storage.path") != "" {
		const defaultChunksUp = 128
		typed, _ := strconv.Atoi(serviceValue(section, "storage.max_chunks_up"))
		chunks = min(chunks, cmp.Or(max(typed, 0), defaultChunksUp))
	}
	bytes := uint64(64 << 20)
	for _, input := range section.Inputs {
		if limit, err := humanize.ParseBytes(lastValue(input, "mem_buf_limit")); err == nil && limit > 0 {
			bytes = min(bytes, limit)
		}
	}
	shares := 4 * (1 + section.Siblings)
	return entry.HoldLimits{Chunks: max(chunks/shares, 1), Bytes: int(bytes) / shares}
}
