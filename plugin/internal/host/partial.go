package host

// #include "host.h"
import "C"

import (
	"maps"
	"slices"
	"strings"
	"unsafe"
)

// partialSection holds what the host keeps for the plugin in the instance.
func (in *Instance) partialSection() Section {
	var first []Setting
	for _, key := range slices.Sorted(maps.Keys(plugin.Keys)) {
		if value := in.get(key); value != "" {
			first = append(first, Setting{Key: key, Value: value})
		}
	}
	if len(first) == 0 {
		return Section{Partial: true}
	}
	if all := in.listedWith(first[0].Key); all != nil {
		return Section{Settings: all, Partial: true}
	}
	in.Log.Warn("this host hides unknown keys, and gives of a repeated key only the first value; write mask, mask_pattern, dd_tags and header once each")
	return Section{Settings: first, Partial: true}
}

// listedWith returns all of the instance's keys, repeated ones too, or nil. It knows
// their list by the address of one key's value. A struct flb_kv is a key, a value and
// a link (include/fluent-bit/flb_kv.h, 3.2.3 to 5.1.1).
func (in *Instance) listedWith(known string) (settings []Setting) {
	if !exports("flb_output_get_property") {
		return nil
	}
	value := uintptr(unsafe.Pointer(C.flb_output_get_property(cString(known), in.native)))
	withMemory(func(m memory) {
		text := func(address uintptr) string { return C.GoString((*C.char)(pointer(m.word(address)))) }
		const mostWords = 1024
		for i := range uintptr(mostWords) {
			links := m.links(uintptr(in.native) + i*wordSize)
			at := slices.IndexFunc(links, func(link uintptr) bool { return m.word(link-wordSize) == value })
			if at < 0 {
				continue
			}
			if !attempt(func() bool {
				for _, link := range links {
					if key := text(link - 2*wordSize); !strings.HasPrefix(key, expandedPrefix) {
						settings = append(settings, Setting{Key: key, Value: text(link - wordSize)})
					}
				}
				return strings.EqualFold(text(links[at]-2*wordSize), known)
			}) {
				settings = nil
			}
			return
		}
	})
	return settings
}
