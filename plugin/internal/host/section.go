package host

import (
	"maps"
	"regexp"
	"slices"
	"strings"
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
}

// Sections returns all of the plugin's sections, and the position of the instance's
// own. A partial one stands alone. It may be called during the start only.
func (in *Instance) Sections() (all []Section, own int) {
	if in.sections != nil {
		return in.sections, in.position
	}
	return []Section{partialSection(plugin.Keys, in.get)}, 0
}

// partialSection holds what the published interface tells of an instance.
func partialSection(keys map[string]string, get func(key string) string) Section {
	section := Section{Partial: true}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if value := get(key); value != "" {
			section.Settings = append(section.Settings, Setting{Key: key, Value: value})
		}
	}
	return section
}

// serviceValue is a key of [SERVICE], or empty if that cannot be read.
func (in *Instance) serviceValue(key string) string {
	if in.sections == nil {
		return ""
	}
	return lookUp(in.sections[0].Service, key)
}

// lookUp finds the last value of a key, which is the one that Fluent Bit keeps.
func lookUp(settings []Setting, key string) string {
	for _, setting := range slices.Backward(settings) {
		if strings.EqualFold(setting.Key, key) {
			return setting.Value
		}
	}
	return ""
}

// A document is a whole configuration, before its variables are expanded.
type document struct{ services, inputs, filters, outputs [][]Setting }

// sections returns the outputs that have the plugin's name.
func (d document) sections(pluginName string, expand func(string) string) (sections []Section) {
	shared := Section{Service: expandAll(slices.Concat(d.services...), expand), MatchesAll: len(d.inputs) == 1 && len(d.outputs) == 1}
	for _, input := range d.inputs {
		shared.Inputs = append(shared.Inputs, expandAll(input, expand))
	}
	for _, filter := range d.filters {
		shared.Filters = append(shared.Filters, expandAll(filter, expand))
	}
	for _, output := range d.outputs {
		// On the command line, `-o name://host:port` gives an address too.
		name, address, hasAddress := strings.Cut(expand(lookUp(output, "name")), "://")
		if !strings.EqualFold(name, pluginName) {
			continue
		}
		section := shared
		section.Settings = expandAll(output, expand)
		if hasAddress {
			section.Settings = append(section.Settings, Setting{Key: "host", Value: address})
		}
		sections = append(sections, section)
	}
	for i := range sections {
		sections[i].Siblings = len(sections) - 1
	}
	return sections
}

var variable = regexp.MustCompile(`\$\{[^}]+\}`)

func expandAll(settings []Setting, expand func(string) string) []Setting {
	for i := range settings {
		for _, name := range variable.FindAllString(settings[i].Value, -1) {
			// ${NAME:-} says that nothing is a good value.
			if !strings.HasSuffix(name, ":-}") && expand(name) == "" {
				// What follows a colon is a default, and may be a secret.
				name, _, _ = strings.Cut(strings.TrimSuffix(name, "}"), ":")
				settings[i].EmptyVariable = name + "}"
				break
			}
		}
		settings[i].Value = expand(settings[i].Value)
	}
	return settings
}

// agrees checks settings against an instance's name, if that is known, and against what the published interface tells of it.
func agrees(settings []Setting, name string, get func(key string) string) bool {
	if alias := lookUp(settings, "alias"); alias != "" && name != "" && alias != name {
		return false
	}
	return !slices.ContainsFunc(settings, func(setting Setting) bool {
		value := get(setting.Key)
		return value != "" && !slices.ContainsFunc(settings, func(other Setting) bool {
			return strings.EqualFold(other.Key, setting.Key) && other.Value == value
		})
	})
}
