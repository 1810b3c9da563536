package host

// #include "host.h"
import "C"

import (
	"runtime/debug"
	"slices"
	"unsafe"
)

// words views C memory as pointers.
func words(at unsafe.Pointer, count int) []unsafe.Pointer {
	return unsafe.Slice((*unsafe.Pointer)(at), count)
}

// attempt runs work that follows the host's pointers, and reports whether it
// succeeded. In a layout that we do not know, they may lead anywhere.
func attempt(work func() bool) (ok bool) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { _ = recover() }()
	return work()
}

// findConfig returns the instance's struct flb_config, or nil.
func findConfig(instance unsafe.Pointer) (config unsafe.Pointer) {
	if !exports("flb_context_get", "flb_output_set_property", "flb_config_set_property") || !attempt(func() bool {
		// It is word 3 of struct flb_lib_ctx (include/fluent-bit/flb_lib.h, 3.2.3 to
		// 5.1.1). That the instance points to it too confirms that.
		const mostWords = 1024
		config = words(unsafe.Pointer(C.flb_context_get()), 4)[3]
		return config != nil && slices.Contains(unsafe.Slice((*uintptr)(instance), mostWords), uintptr(config))
	}) {
		return nil
	}
	return config
}

// set has the host change one of the instance's keys, so that no offset is needed.
func (in *Instance) set(key, value string) bool {
	return in.config != nil && C.flb_output_set_property(in.native, cString(key), cString(value)) == 0
}

// endGrace makes an engine that is stopping do so at its next tick.
func (in *Instance) endGrace() {
	if in.config != nil {
		C.flb_config_set_property(in.config, cString("grace"), cString("1"))
	}
}
