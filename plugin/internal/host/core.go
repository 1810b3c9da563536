package host

// #include "host.h"
import "C"

import (
	"runtime/debug"
	"slices"
	"strings"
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

// configOf reads word 3 of struct flb_lib_ctx (include/fluent-bit/flb_lib.h, 3.2.3 to 5.1.1).
func configOf(context unsafe.Pointer) unsafe.Pointer { return words(context, 4)[3] }

// findConfig returns the instance's struct flb_config, or nil.
func findConfig(instance unsafe.Pointer) (config unsafe.Pointer) {
	if !exports("flb_context_get", "flb_output_set_property", "flb_config_set_property") || !attempt(func() bool {
		// That the instance points to it too confirms the layout.
		const mostWords = 1024
		config = configOf(unsafe.Pointer(C.flb_context_get()))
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

// keepChunksMapped switches storage.backlog.flush_on_shutdown off. From 4.0.3 to 5.1.1,
// all that it does is sb_segregate_chunks (plugins/in_storage_backlog/sb.c), which
// unmaps the chunks of open flushes, and lists them for an input that is paused by
// then. Another chunk may be mapped in their place, and acknowledging one leaves a
// dangling pointer in that list, on which the host crashes.
func (in *Instance) keepChunksMapped() {
	const key = "storage.backlog.flush_on_shutdown"
	if in.config == nil || in.position > 0 {
		return
	}
	C.flb_config_set_property(in.config, cString(key), cString("off"))
	if typed, _ := in.serviceValue(key); slices.Contains([]string{"on", "true", "yes"}, strings.ToLower(typed)) {
		in.Log.Warn(key + " is switched off, as it takes chunks away from outputs that are reading them; the grace period still sends what it can")
	}
}
