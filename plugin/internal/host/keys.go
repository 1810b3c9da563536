package host

// #include <stdlib.h>
// #include "host.h"
import "C"

import (
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"unsafe"
)

// registerKeys gives the host a config map, if its definition has room for one.
// It then refuses an unknown key at a hot reload, before it stops anything, and
// lists the keys in its help.
func registerKeys(definition unsafe.Pointer) {
	// At the first start, the host's list of all keys would replace the plugin's advice.
	if !ran && !slices.ContainsFunc(os.Args, func(arg string) bool { return arg == "-h" || arg == "-J" || strings.HasPrefix(arg, "--help") }) {
		return
	}
	// An older host's definition is shorter. Its block may be rounded up to this size, and then nobody reads the map.
	if exports("flb_config_map_create", "flb_config_map_destroy") && C.host_block_size(definition) >= C.sizeof_struct_proxy_definition_with_map {
		(*C.struct_proxy_definition_with_map)(definition).config_map = configMap()
	}
}

// configMap is nil if the host's entries have another size than ours. It is never freed.
var configMap = sync.OnceValue(func() *C.struct_config_map {
	if !agreesOnEntrySize() {
		return nil
	}
	entries := newEntries(len(plugin.Keys) + 1)
	for i, key := range slices.Sorted(maps.Keys(plugin.Keys)) {
		// Each is a string that may be repeated, which leaves the values to the plugin.
		const repeatable = 1
		entries[i].name, entries[i].description, entries[i].flags = C.CString(key), C.CString(plugin.Keys[key]), repeatable
	}
	return &entries[0]
})

func newEntries(count int) []C.struct_config_map {
	return unsafe.Slice((*C.struct_config_map)(C.calloc(C.size_t(count), C.sizeof_struct_config_map)), count)
}

// agreesOnEntrySize shows the host two names among zeros. With another size it finds at most one.
func agreesOnEntrySize() bool {
	entries, name := newEntries(16), C.CString("")
	defer C.free(unsafe.Pointer(name))
	defer C.free(unsafe.Pointer(&entries[0]))
	entries[0].name, entries[1].name = name, name
	list := C.flb_config_map_create(nil, &entries[0])
	if list == nil {
		return false
	}
	defer C.flb_config_map_destroy(list)
	return list.next != list.prev
}
