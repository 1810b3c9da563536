package host

// #include <stdlib.h>
// #include "host.h"
import "C"

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/fluent/fluent-bit-go/output"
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
	Settings []Setting
	Service  []Setting // the [SERVICE] section

	// Partial is set where the text cannot be had. Settings then lacks the keys that
	// Fluent Bit keeps for itself, such as Host and Match, and Service is empty.
	Partial bool
}

// Sections returns all of the plugin's sections, and the position of the instance's
// own. A partial one stands alone. It may be called during the start only.
func (in *Instance) Sections() (all []Section, own int) {
	if in.sections != nil {
		return in.sections, in.position
	}
	return []Section{in.partialSection()}, 0
}

// serviceValue is a key of [SERVICE]. Where that cannot be read, known is false.
func (in *Instance) serviceValue(key string) (value string, known bool) {
	if in.sections == nil {
		return "", false
	}
	value, _ = lookUp(in.sections[0].Service, key)
	return value, true
}

func (in *Instance) get(key string) string {
	return output.FLBPluginConfigKey(unsafe.Pointer(in.plugin), key)
}

// lookUp finds the last value of a key, which is the one that Fluent Bit keeps.
func lookUp(settings []Setting, key string) (value string, found bool) {
	for _, setting := range slices.Backward(settings) {
		if strings.EqualFold(setting.Key, key) {
			return setting.Value, true
		}
	}
	return "", false
}

// readSections counts on Fluent Bit to start the instances in the order of their sections.
func (in *Instance) readSections() {
	if all := readSections(in.config, in.native); in.position < len(all) && in.agreesWith(all[in.position].Settings) {
		in.sections = all
	}
}

// readSections returns the plugin's sections, or nil. It expands variables through an instance.
func readSections(config, instance unsafe.Pointer) (sections []Section) {
	if config == nil || !exports("flb_config_set_program_name", "flb_sds_destroy", "flb_cf_section_get_by_name", "flb_output_get_property") {
		return nil
	}
	if !attempt(func() bool {
		document := findDocument(config)
		if document == nil {
			return false
		}
		e := expander{instance: instance}
		var service []Setting
		if typed := C.flb_cf_section_get_by_name(document, cString("service")); typed != nil {
			service = e.expandAll(properties(typed))
		}
		first := C.flb_cf_section_get_by_name(document, cString("output"))
		for link := &first.siblings; link != first.siblings.prev; link = link.next {
			typed := (*C.struct_flb_cf_section)(unsafe.Add(unsafe.Pointer(link), -int(unsafe.Offsetof(first.siblings))))
			if link.next.prev != link || !strings.EqualFold(C.GoString(typed.name), "output") {
				return false
			}
			name, _ := lookUp(properties(typed), "name")
			// On the command line, `-o name://host:port` gives an address too.
			name, address, hasAddress := strings.Cut(e.expand(name), "://")
			if !strings.EqualFold(name, plugin.Name) {
				continue
			}
			settings := e.expandAll(properties(typed))
			if hasAddress {
				settings = append(settings, Setting{Key: "host", Value: address})
			}
			sections = append(sections, Section{Settings: settings, Service: service})
		}
		return true
	}) {
		return nil
	}
	return sections
}

// findDocument returns the parsed configuration, a struct flb_cf, or nil.
func findDocument(config unsafe.Pointer) unsafe.Pointer {
	// The host's setter shows where program_name lies. Up to 3.2, struct flb_config
	// holds a table of all tasks, so the scratch copy is large.
	const scratchWords = 64 << 10
	scratch := C.calloc(scratchWords, C.sizeof_uintptr_t)
	defer C.free(scratch)
	C.flb_config_set_program_name(scratch, cString("?"))
	name := slices.IndexFunc(words(scratch, scratchWords), func(word unsafe.Pointer) bool { return word != nil })
	C.flb_sds_destroy((*C.char)(words(scratch, scratchWords)[name]))

	// cf_main lies four words before it (include/fluent-bit/flb_config.h, 3.2.3 to 5.1.1).
	document := words(config, name)[name-4]
	// C is given it only if it has the row of lists that struct flb_cf has from its
	// third word on (include/fluent-bit/config_format/flb_cf.h, 3.2.3 to 5.1.1).
	lists := unsafe.Slice((*C.struct_mk_list)(document), 9)[1:]
	for i := range lists {
		if lists[i].next.prev != &lists[i] {
			return nil
		}
	}
	return document
}

// properties gives each member of a YAML list as a line of its own. It panics on a layout that it does not know.
func properties(section *C.struct_flb_cf_section) (settings []Setting) {
	head := section.properties
	for link := head.next; link != head; link = link.next {
		if link.next.prev != link {
			panic("not a list")
		}
		pair := (*C.struct_cfl_kvpair)(unsafe.Add(unsafe.Pointer(link), -int(unsafe.Offsetof(C.struct_cfl_kvpair{}.link))))
		values := []*C.struct_cfl_variant{pair.value}
		if pair.value._type == C.VARIANT_ARRAY {
			array := (*C.struct_cfl_array)(pair.value.data)
			values = unsafe.Slice(array.entries, array.count)
		}
		key := C.GoString(pair.key)
		if len(values) == 0 {
			settings = append(settings, Setting{Key: key, NotText: true})
		}
		for _, value := range values {
			setting := Setting{Key: key, NotText: value._type != C.VARIANT_STRING}
			if !setting.NotText {
				setting.Value = C.GoString((*C.char)(value.data))
			}
			settings = append(settings, setting)
		}
	}
	return settings
}

// An expander has the host expand values, by setting keys of no meaning on an
// instance and reading them back.
type expander struct {
	instance unsafe.Pointer
	keys     int
}

const expandedPrefix = "expanded."

var variable = regexp.MustCompile(`\$\{[^}]+\}`)

func (e *expander) expandAll(settings []Setting) []Setting {
	for i := range settings {
		for _, name := range variable.FindAllString(settings[i].Value, -1) {
			// ${NAME:-} says that nothing is a good value.
			if !strings.HasSuffix(name, ":-}") && e.expand(name) == "" {
				// What follows a colon is a default, and may be a secret.
				name, _, _ = strings.Cut(strings.TrimSuffix(name, "}"), ":")
				settings[i].EmptyVariable = name + "}"
				break
			}
		}
		settings[i].Value = e.expand(settings[i].Value)
	}
	return settings
}

func (e *expander) expand(value string) string {
	if !strings.Contains(value, "${") {
		return value
	}
	e.keys++
	key := cString(expandedPrefix + strconv.Itoa(e.keys))
	if C.flb_output_set_property(e.instance, key, cString(value)) != 0 {
		panic("the host refuses a key")
	}
	return C.GoString(C.flb_output_get_property(key, e.instance))
}

// agreesWith checks settings against what the published interface tells of the instance.
func (in *Instance) agreesWith(settings []Setting) bool {
	if alias, _ := lookUp(settings, "alias"); alias != "" && alias != in.name {
		return false
	}
	return !slices.ContainsFunc(settings, func(setting Setting) bool {
		value := in.get(setting.Key)
		return value != "" && !slices.ContainsFunc(settings, func(other Setting) bool {
			return strings.EqualFold(other.Key, setting.Key) && other.Value == value
		})
	})
}
