package host

// #include "host.h"
import "C"

import (
	"maps"
	"slices"
	"sync"
	"unsafe"

	"github.com/fluent/fluent-bit-go/output"
)

// registerKeys gives the host a config map, if its definition has room for one.
// It then refuses an unknown key at a hot reload, before it stops anything.
func registerKeys(definition unsafe.Pointer) {
	// At the first start, the host's list of all keys would replace the plugin's advice.
	if !ran {
		return
	}
	// No host tells its version. An older one's definition is shorter, and its
	// block may be rounded up to this size. Nobody reads the map then.
	if C.host_block_size(definition) >= C.sizeof_struct_proxy_definition_with_map {
		(*C.struct_proxy_definition_with_map)(definition).config_map = configMap()
	}
}

// configMap is never freed, so all configurations share it.
var configMap = sync.OnceValue(func() unsafe.Pointer {
	var entries []output.ConfigMap
	for _, key := range slices.Sorted(maps.Keys(plugin.Keys)) {
		// Each is a string that may be repeated, which leaves the values to the plugin.
		entries = append(entries, output.ConfigMap{Type: output.FLB_CONFIG_MAP_STR, Name: key, Flags: output.FLB_CONFIG_MAP_MULT, Desc: plugin.Keys[key]})
	}
	var filled output.FLBPluginProxyDef
	output.FLBPluginRegisterWithOptions(unsafe.Pointer(&filled), output.WithConfigMap(entries))
	return (*C.struct_proxy_definition_with_map)(unsafe.Pointer(&filled)).config_map
})
