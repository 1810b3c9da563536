package host

// #include "host.h"
import "C"

import (
	"bytes"
	"fmt"
	"slices"
	"sync"
	"unsafe"
)

// Before it starts an output that has `TLS on`, the host loads the section's tls.*
// files into OpenSSL, and a fault there ends the process. The plugin has no use for
// that context. At a reload, its one call between the host's reading of the new
// sections and their start is FLBPluginUnregister for the old configuration, so it
// switches the host's TLS off there.

// definitions are addresses of struct flb_plugin_proxy_def, one for each configuration.
var definitions struct {
	sync.Mutex
	latest, running uintptr
	listOffset      uintptr // of the list in struct flb_config that leads to them
}

func noteRegistered(definition unsafe.Pointer) {
	definitions.Lock()
	defer definitions.Unlock()
	definitions.latest = uintptr(definition)
}

// noteRunning learns from a known configuration how to recognise the next.
func noteRunning(config unsafe.Pointer) {
	definitions.Lock()
	defer definitions.Unlock()
	withMemory(func(m memory) {
		const mostWords = 1024
		for offset := uintptr(0); config != nil && offset < mostWords*wordSize; offset += wordSize {
			if listsDefinition(m, uintptr(config)+offset, definitions.latest) {
				definitions.running, definitions.listOffset = definitions.latest, offset
				return
			}
		}
	})
}

// listsDefinition counts on struct flb_plugin_proxy to begin with its definition, five
// words before its link (include/fluent-bit/flb_plugin_proxy.h, 3.2.3 to 5.1.1).
func listsDefinition(m memory, head, definition uintptr) bool {
	return slices.ContainsFunc(m.links(head), func(link uintptr) bool { return m.word(link-5*wordSize) == definition })
}

//export datadogLogsUnregister
func datadogLogsUnregister(definition unsafe.Pointer) {
	definitions.Lock()
	defer definitions.Unlock()
	if uintptr(definition) != definitions.running {
		return
	}
	definitions.running = 0
	if uintptr(definition) == definitions.latest || C.host_is_reloading() == 0 {
		return
	}
	surviveAlone(func() {
		if config := findNextConfig(); config != nil {
			switchTLSOff(config)
		}
	})
}

// findNextConfig searches the stack, as only a variable of flb_reload (src/flb_reload.c,
// 3.2.3 to 5.1.1), which is among the callers, points to the new struct flb_config.
func findNextConfig() (config unsafe.Pointer) {
	withMemory(func(m memory) {
		const mostWords = 4096
		stack := uintptr(C.host_stack_address())
		for i := range uintptr(mostWords) {
			if word := m.word(stack + i*wordSize); listsDefinition(m, word+definitions.listOffset, definitions.latest) {
				config = pointer(word)
				return
			}
		}
	})
	return config
}

func switchTLSOff(config unsafe.Pointer) {
	// flb_output_get_instance must not be given an empty list.
	if !exports("flb_tls_create", "flb_output_check", "flb_output_get_instance") || C.flb_output_check(config) != 0 {
		return
	}
	for id := 0; ; id++ {
		in := Instance{config: config, native: C.flb_output_get_instance(config, C.int(id))}
		if in.native == nil {
			return
		}
		// An instance holds its name near its start, whatever its Alias (include/fluent-bit/flb_output.h, 3.2.3 to 5.1.1).
		const withinBytes = 512
		if !bytes.Contains(unsafe.Slice((*byte)(in.native), withinBytes), fmt.Appendf(nil, "%s.%d\x00", plugin.Name, id)) {
			continue
		}
		in.set("tls", "off")
		if OpensProxyCA() {
			in.set("tls.proxy.ca_file", "")
			in.set("tls.proxy.ca_path", "")
		}
	}
}

// OpensProxyCA reports whether the host loads tls.proxy.ca_file and tls.proxy.ca_path
// itself, which it then does with or without `TLS on`.
func OpensProxyCA() bool { return exports("flb_output_proxy_tls_ca_check") }
