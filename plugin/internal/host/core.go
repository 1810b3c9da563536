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
		const maxWords = 1024
		config = configOf(unsafe.Pointer(C.flb_context_get()))
		return config != nil && slices.Contains(unsafe.Slice((*uintptr)(instance), maxWords), uintptr(config))
	}) {
		return nil
	}
	return config
}

// set has the host change one of the instance's own keys, so that no offset is needed.
func (in *Instance) set(key, value string) bool {
	return exports("flb_output_set_property") && C.flb_output_set_property(in.native, cString(key), cString(value)) == 0
}

// switchWorkersOff is for flushes that park or block alike. Workers would add nothing, and the host starts
// a Go output's twice and stops them once (flb_plugin_proxy.c and flb_output.c, 3.2.3 to 5.1.1), and crashes after a reload.
func (in *Instance) switchWorkersOff() { in.set("workers", "0") }

// IsRegex reports whether Fluent Bit can compile an expression, or cannot be asked.
func IsRegex(expression string) bool {
	if !exports("flb_regex_create", "flb_regex_destroy") {
		return true
	}
	compiled := C.flb_regex_create(cString(expression))
	if compiled != nil {
		C.flb_regex_destroy(compiled)
	}
	return compiled != nil
}

// OpensProxyCA reports whether the host loads tls.proxy.ca_file and tls.proxy.ca_path
// itself, which it then does with or without `TLS on`.
func OpensProxyCA() bool { return exports("flb_output_proxy_tls_ca_check") }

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
	if slices.Contains([]string{"on", "true", "yes"}, strings.ToLower(in.serviceValue(key))) {
		in.Log.Warn(key + " is switched off, as it takes chunks away from outputs that are reading them; the grace period still sends what it can")
	}
}
