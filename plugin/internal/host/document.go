package host

// #include <stdlib.h>
// #include "host.h"
import "C"

import (
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/fluent/fluent-bit-go/output"

	"datadoglogs/plugin/internal/config"
)

// get is the published way to read a key. It gives the first value, and none for the keys that the host keeps for itself.
func (in *Instance) get(key string) string {
	return output.FLBPluginConfigKey(unsafe.Pointer(in.plugin), key)
}

// readSections counts on Fluent Bit to start the instances in the order of their sections.
func (in *Instance) readSections() {
	all := readSections(in.config, in.native)
	name := ""
	if exports("flb_output_name") {
		name = in.name
	}
	if in.position < len(all) && agrees(all[in.position].Settings, name, in.get) {
		in.sections = all
	}
}

// readSections returns the plugin's sections, or nil. It expands variables through an instance.
func readSections(hostConfig, instance unsafe.Pointer) (sections []config.Section) {
	if hostConfig == nil || !exports("flb_config_set_program_name", "flb_sds_destroy", "flb_cf_section_get_by_name", "flb_output_get_property") {
		return nil
	}
	attempt(func() bool {
		found := findDocument(hostConfig)
		if found == nil {
			return false
		}
		typed := document{
			services: sectionsNamed(found, "service"),
			inputs:   sectionsNamed(found, "input"),
			filters:  sectionsNamed(found, "filter"),
			outputs:  sectionsNamed(found, "output"),
		}
		sections = typed.sections(plugin.Name, (&expander{instance: instance}).expand)
		return true
	})
	return sections
}

// sectionsNamed panics on a layout that it does not know.
func sectionsNamed(document unsafe.Pointer, name string) (all [][]config.Setting) {
	first := C.flb_cf_section_get_by_name(document, cString(name))
	if first == nil {
		return nil
	}
	// There is one [SERVICE], which is in no list of its like.
	if name == "service" {
		return [][]config.Setting{properties(first)}
	}
	for link := &first.siblings; link != first.siblings.prev; link = link.next {
		typed := (*C.struct_flb_cf_section)(unsafe.Add(unsafe.Pointer(link), -int(unsafe.Offsetof(first.siblings))))
		if link.next.prev != link || !strings.EqualFold(C.GoString(typed.name), name) {
			panic("not a list of sections")
		}
		all = append(all, properties(typed))
	}
	return all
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
func properties(section *C.struct_flb_cf_section) (settings []config.Setting) {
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
			settings = append(settings, config.Setting{Key: key, NotText: true})
		}
		for _, value := range values {
			setting := config.Setting{Key: key, NotText: value._type != C.VARIANT_STRING}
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

func (e *expander) expand(value string) string {
	if !strings.Contains(value, "${") {
		return value
	}
	e.keys++
	key := cString("expanded." + strconv.Itoa(e.keys))
	if C.flb_output_set_property(e.instance, key, cString(value)) != 0 {
		panic("the host refuses a key")
	}
	return C.GoString(C.flb_output_get_property(key, e.instance))
}
