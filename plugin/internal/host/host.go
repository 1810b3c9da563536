// Package host holds all that knows Fluent Bit's C side: the callbacks, parking,
// the settings that the core keeps, the logger and the metrics.
//
// Much of that lies outside Fluent Bit's published interface for Go. Each symbol
// is resolved and each layout checked at run time, and what fails a check is not used.
package host

/*
#cgo CFLAGS: -Wall -Wextra -Werror
#cgo LDFLAGS: -ldl
#include <stdlib.h>
#include "host.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"log/slog"
	"runtime/cgo"
	"runtime/debug"
	"strings"
	"time"
	"unsafe"

	"github.com/fluent/fluent-bit-go/output"
)

// An Output is the plugin's side of one [OUTPUT] section.
type Output interface {
	// Flush takes a chunk and returns at once. It calls done once, from any
	// goroutine, with one of fluent-bit-go's codes; data is valid until then.
	// If expires is not zero, done is called by about that time.
	Flush(data []byte, tag string, expires time.Time, done func(code int))
	// Hurry tells that the process is exiting.
	Hurry()
	// Abandon ends every flush at once, those still to come too.
	Abandon()
	// Close follows Abandon. Nothing may use the Instance once it has returned.
	Close()
}

// An Instance is Fluent Bit's side of one [OUTPUT] section.
type Instance struct {
	// Log writes to Fluent Bit's log, at the instance's level, from any goroutine.
	Log *slog.Logger

	c      *C.struct_output
	plugin *C.struct_proxy_plugin // valid during the start only: all instances share it
	native unsafe.Pointer         // struct flb_output_instance
	core   *core                  // nil if its layout could not be found
	output Output

	parking  *parking // nil where flushes block
	upkeep   upkeep
	fallback fallback
}

var start func(*Instance) (Output, error)

// Register answers FLBPluginRegister. Fluent Bit then starts an output for each section.
func Register(definition unsafe.Pointer, name, description string, startOutput func(*Instance) (Output, error)) int {
	// With these flags the core accepts Host, Port and TLS, and TLS is on unless turned off.
	const ioTLS, outputNet = 2, 32
	start = startOutput
	code := output.FLBPluginRegister(definition, name, description)
	(*C.struct_proxy_definition)(definition).flags = ioTLS | outputNet
	return code
}

//export datadogLogsStart
func datadogLogsStart(plugin *C.struct_proxy_plugin) C.int {
	mendSignals()
	in := &Instance{
		c:      (*C.struct_output)(C.calloc(1, C.sizeof_struct_output)),
		plugin: plugin,
		native: plugin.instance,
	}
	name := plugin.name
	if exports("flb_output_name") {
		name = C.flb_output_name(in.native)
	}
	in.c.api, in.c.name = plugin.api, name
	in.c.handle = C.uintptr_t(cgo.NewHandle(in))
	in.fallback.noticed = make(chan struct{}, 1)
	in.Log = slog.New(&logHandler{instance: in, level: in.logLevel()})

	err := errors.New("the plugin failed to start")
	in.survive(func() {
		in.core = findCore(plugin)
		in.output, err = start(in)
	})
	if err != nil {
		for line := range strings.SplitSeq(err.Error(), "\n") {
			in.Log.Error(line)
		}
		in.free()
		return output.FLB_ERROR
	}
	in.startUpkeep()
	if in.parking != nil {
		go in.receive()
	}
	C.host_publish(in.c)
	// fluent-bit-go's contexts cannot be read from C, nor ever be freed.
	*plugin.context = unsafe.Pointer(in.c)
	return output.FLB_OK
}

//export datadogLogsStop
func datadogLogsStop(c *C.struct_output) {
	in := instanceOf(c)
	in.survive(func() {
		in.upkeep.stop()
		in.stopReceiving()
		in.output.Abandon()
		in.output.Close()
	})
	in.free()
}

func (in *Instance) free() {
	C.host_publish(in.c)
	if in.parking != nil {
		_ = in.parking.arrivals.Close()
		C.host_stop_parking(in.c)
	}
	cgo.Handle(in.c.handle).Delete()
	C.free(unsafe.Pointer(in.c))
}

func instanceOf(c *C.struct_output) *Instance { return cgo.Handle(c.handle).Value().(*Instance) }

// wake has a thread of the host publish what is waiting.
func (in *Instance) wake() {
	if in.parking != nil {
		C.host_wake(in.c)
	}
	select {
	case in.fallback.noticed <- struct{}{}:
	default:
	}
}

// survive keeps a panic from crossing into the host.
func (in *Instance) survive(work func()) (ok bool) {
	defer func() {
		if cause := recover(); cause != nil {
			in.Log.Error("the plugin has a fault; please report it", "cause", fmt.Sprint(cause), "stack", string(debug.Stack()))
		}
	}()
	work()
	return true
}

func exports(symbols ...string) bool {
	for _, symbol := range symbols {
		if C.host_exports(cString(symbol)) == 0 {
			return false
		}
	}
	return true
}

// cString is for an argument that C does not keep.
func cString(text string) *C.char {
	return (*C.char)(unsafe.Pointer(unsafe.StringData(text + "\x00")))
}
