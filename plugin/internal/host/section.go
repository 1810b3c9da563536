package host

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"datadoglogs/plugin/internal/config"
)

// Sections returns all of the plugin's sections, and the position of the instance's
// own. A partial one stands alone. It may be called during the start only.
func (in *Instance) Sections() (all []config.Section, own int) {
	if in.sections != nil {
		return in.sections, in.position
	}
	return []config.Section{partialSection(plugin.Keys, in.get)}, 0
}

// partialSection holds what the published interface tells of an instance.
func partialSection(keys map[string]string, get func(key string) string) config.Section {
	section := config.Section{Partial: true}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if value := get(key); value != "" {
			section.Settings = append(section.Settings, config.Setting{Key: key, Value: value})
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
func lookUp(settings []config.Setting, key string) string {
	for _, setting := range slices.Backward(settings) {
		if strings.EqualFold(setting.Key, key) {
			return setting.Value
		}
	}
	return ""
}

// A document is a whole configuration, before its variables are expanded.
type document struct{ services, inputs, filters, outputs [][]config.Setting }

// sections returns the outputs that have the plugin's name.
func (d document) sections(pluginName string, expand func(string) string) (sections []config.Section) {
	shared := config.Section{Service: expandAll(slices.Concat(d.services...), expand), MatchesAll: len(d.inputs) == 1 && len(d.outputs) == 1}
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
			section.Settings = append(section.Settings, config.Setting{Key: "host", Value: address})
		}
		sections = append(sections, section)
	}
	for i := range sections {
		sections[i].Siblings = len(sections) - 1
	}
	return sections
}

var variable = regexp.MustCompile(`\$\{[^}]+\}`)

func expandAll(settings []config.Setting, expand func(string) string) []config.Setting {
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
func agrees(settings []config.Setting, name string, get func(key string) string) bool {
	if alias := lookUp(settings, "alias"); alias != "" && name != "" && alias != name {
		return false
	}
	return !slices.ContainsFunc(settings, func(setting config.Setting) bool {
		value := get(setting.Key)
		return value != "" && !slices.ContainsFunc(settings, func(other config.Setting) bool {
			return strings.EqualFold(other.Key, setting.Key) && other.Value == value
		})
	})
}
