// Command plugin is datadog_logs, a Fluent Bit output that delivers logs to
// Datadog. It is built as a shared object, with -buildmode=c-shared.
//
// The callbacks after FLBPluginRegister begin in C, in package host: a flush has
// to switch stacks, and a start has to notice a fork, with no Go on the stack.
package main

import "C"

import (
	"runtime"
	"unsafe"

	"datadoglogs/batcher"
	"datadoglogs/plugin/internal/config"
	"datadoglogs/plugin/internal/host"
)

// version is set by the Makefile.
var version = "dev"

// Memory grows with the cores that Go may use, and the plugin has no use for more than four.
func init() {
	runtime.GOMAXPROCS(min(runtime.GOMAXPROCS(0), 4))
	budget = batcher.NewBudget(32 << 20)
}

// FLBPluginRegister is the first call from Fluent Bit, and is made again at each hot reload.
//
//export FLBPluginRegister
func FLBPluginRegister(definition unsafe.Pointer) C.int {
	process.register()
	return C.int(host.Register(definition, host.Plugin{
		Name: "datadog_logs", Description: "Send logs to Datadog", Keys: config.Keys(),
		Check: check, Start: start, Run: process.run, Exit: process.exit,
	}))
}

func main() {}
