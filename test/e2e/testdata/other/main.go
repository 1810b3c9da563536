// Command other is a second Go output, with a runtime of its own. It accepts everything.
package main

import "C"

import (
	"unsafe"

	"github.com/fluent/fluent-bit-go/output"
)

//export FLBPluginRegister
func FLBPluginRegister(definition unsafe.Pointer) int {
	return output.FLBPluginRegister(definition, "other", "Accept everything")
}

//export FLBPluginInit
func FLBPluginInit(unsafe.Pointer) int { return output.FLB_OK }

//export FLBPluginFlushCtx
func FLBPluginFlushCtx(context, data unsafe.Pointer, size C.int, tag *C.char) int {
	return output.FLB_OK
}

func main() {}
