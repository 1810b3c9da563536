// Package host holds all that knows Fluent Bit's C side: the callbacks, parking,
// the section as it was typed, the logger and the metrics. It imports no other
// package of the plugin.
//
// Much of that lies outside Fluent Bit's published interface for Go. The rule there is:
// read at the start, write only to our own instance, and never change what other plugins see.
// Each symbol is resolved and each layout checked at run time, and what fails a check is not used.
//
// The callbacks run on these threads:
//
//	FLBPluginRegister, FLBPluginUnregister  the main thread, again at each hot reload
//	FLBPluginInit                           the engine's, once for each section, in their order
//	FLBPluginOutputPreRun                   the engine's, after every FLBPluginInit
//	FLBPluginFlushCtx                       a coroutine of the engine's, or of a worker's where flushes block
//	on_wake                                 the engine's; it resumes flushes, and publishes logs and metrics
//	FLBPluginOutputPreExit, ...ExitCtx      the engine's, after its loop has ended; in a dry run, the main thread
//
// Files that do not import C hold the decisions, and have unit tests.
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
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/fluent/fluent-bit-go/output"

	"datadoglogs/plugin/internal/config"
)

// An Output is the plugin's side of one [OUTPUT] section.
type Output interface {
	// Flush takes a chunk and returns at once. It calls done once, from any
	// goroutine, with one of fluent-bit-go's codes; data is valid until then.
	// If expires is not zero, done is called by about that time.
	Flush(data []byte, tag string, expires time.Time, done func(code int))
	// Enter tells of a new stage, while a flush is open or the output is busy.
	Enter(Stage)
	// Close ends every open flush. Once it has returned, the Instance logs to
	// standard error and has no metrics.
	Close(Stop)
}

// A Plugin is what Fluent Bit is told of, and what it calls.
type Plugin struct {
	Name, Description string
	// Keys are those that a section may hold, each with a few words of help.
	Keys map[string]string
	// Check is given the sections that will not start, in a dry run or after a
	// failed start. It returns the faults of each.
	Check func(sections []config.Section) []error
	// Start is called for each section.
	Start func(*Instance) (Output, error)
	// Run is called when all sections have started, and before any flush.
	Run func()
	// Exit is called when the process is about to end, after every Close. It logs to standard error.
	Exit func(*slog.Logger)
}

// An Instance is Fluent Bit's side of one [OUTPUT] section.
type Instance struct {
	// Log writes to Fluent Bit's log, at the instance's level, from any goroutine.
	Log *slog.Logger

	c      *C.struct_output
	name   string
	plugin *C.struct_proxy_plugin // valid during the start only: all instances share it
	native unsafe.Pointer         // struct flb_output_instance
	config unsafe.Pointer         // struct flb_config; nil if it was not found
	output Output

	sections []config.Section // all of the plugin's; nil if they cannot be read
	position int              // of the instance's own among them

	parking *parking      // nil where flushes block
	noticed chan struct{} // has a blocked flush publish logs and metrics
	watcher watcher
	// retries is set if Fluent Bit has been told to offer a chunk again that is handed back.
	retries bool

	// alive is held, for reading, by whatever uses c from a goroutine that may outlast the instance.
	alive sync.RWMutex
	freed bool
}

var (
	plugin Plugin
	// started counts the instances of the configuration that is starting.
	started int
	// ran is set once a configuration has started whole.
	ran bool
	// hotReloading is what FLBPluginOutputPreExit was last told.
	hotReloading atomic.Bool
)

// Register answers FLBPluginRegister. Fluent Bit then starts an output for each section.
func Register(definition unsafe.Pointer, p Plugin) int {
	// With these flags the core accepts Host, Port and TLS (include/fluent-bit/flb_io.h and flb_output.h).
	// Its TLS is optional, so that it loads no tls.* file unless the section says `TLS on`.
	const optionalTLS, outputNet = 4, 32
	started = 0
	if plugin.Name == "" {
		// At a reload, the running instances are reading it.
		plugin = p
	}
	// fluent-bit-go writes past the definition of hosts up to 4.2.2, so it fills one of
	// ours. Only the five fields that every host has are copied.
	var filled output.FLBPluginProxyDef
	code := output.FLBPluginRegisterWithOptions(unsafe.Pointer(&filled), output.WithName(p.Name), output.WithDescription(p.Description))
	common := *(*C.struct_proxy_definition)(unsafe.Pointer(&filled))
	common.flags = optionalTLS | outputNet
	*(*C.struct_proxy_definition)(definition) = common
	registerKeys(definition)
	return code
}

//export datadogLogsStart
func datadogLogsStart(proxy *C.struct_proxy_plugin) C.int {
	restoreSignals()
	in := &Instance{
		c:       (*C.struct_output)(C.calloc(1, C.sizeof_struct_output)),
		plugin:  proxy,
		native:  proxy.instance,
		noticed: make(chan struct{}, 1),
	}
	in.c.api = proxy.api
	in.c.name = proxy.name
	in.c.handle = C.uintptr_t(cgo.NewHandle(in))
	in.readNameAndLevel()
	in.watcher.readStage = currentStage
	in.watcher.enter = func(stage Stage) { in.survive(func() { in.output.Enter(stage) }) }
	in.watcher.onTick = in.Publish

	err := errors.New("the plugin failed to start")
	in.survive(func() {
		in.config = findConfig(in.native)
		in.position = started
		started++
		in.readSections()
		in.readGrace()
		in.switchWorkersOff()
		in.keepChunksMapped()
		if exports("flb_engine_evl_get", "mk_event_add", "mk_event_del") {
			C.host_join_loop(in.c, in.native)
		}
		in.output, err = plugin.Start(in)
	})
	if err != nil {
		for line := range strings.SplitSeq(err.Error(), "\n") {
			in.Log.Error(line)
		}
		in.free()
		return output.FLB_ERROR
	}
	if in.parking != nil {
		go in.receive()
	}
	C.host_publish(in.c)
	// fluent-bit-go's contexts cannot be read from C, nor ever be freed.
	*proxy.context = unsafe.Pointer(in.c)
	return output.FLB_OK
}

//export datadogLogsRun
func datadogLogsRun() {
	ran = true
	surviveAlone(plugin.Run)
}

//export datadogLogsPreExit
func datadogLogsPreExit(isHotReload C.int) { hotReloading.Store(isHotReload != 0) }

//export datadogLogsStop
func datadogLogsStop(c *C.struct_output) {
	in := instanceOf(c)
	in.survive(func() {
		in.stopReceiving()
		in.watcher.stop()
		in.output.Close(readSignals().stop(hotReloading.Load()))
	})
	in.free()
}

//export datadogLogsAtExit
func datadogLogsAtExit() {
	if ran {
		surviveAlone(func() { plugin.Exit(aloneLog()) })
	}
}

func (in *Instance) readNameAndLevel() {
	if exports("flb_output_name") {
		in.c.name = C.flb_output_name(in.native)
	}
	in.name = C.GoString(in.c.name)
	in.Log = slog.New(&logHandler{level: in.logLevel(), write: in.writeLog})
}

func (in *Instance) free() {
	in.alive.Lock()
	defer in.alive.Unlock()
	in.freed = true
	C.host_publish(in.c)
	if in.parking != nil {
		_ = in.parking.arrivals.Close()
	}
	C.host_leave_loop(in.c)
	cgo.Handle(in.c.handle).Delete()
	C.free(unsafe.Pointer(in.c))
}

// ifAlive runs work unless the instance has been freed, and reports whether it did.
func (in *Instance) ifAlive(work func()) bool {
	in.alive.RLock()
	defer in.alive.RUnlock()
	if !in.freed {
		work()
	}
	return !in.freed
}

func instanceOf(c *C.struct_output) *Instance { return cgo.Handle(c.handle).Value().(*Instance) }

// Publish has a thread of the host publish the metrics and lines that wait.
func (in *Instance) Publish() {
	in.ifAlive(func() { C.host_wake(in.c) })
	select {
	case in.noticed <- struct{}{}:
	default:
	}
}

// survive keeps a panic from crossing into the host.
func (in *Instance) survive(work func()) (ok bool) {
	defer func() {
		if cause := recover(); cause != nil {
			in.Log.Error("internal error in the plugin; please report it", "cause", fmt.Sprint(cause), "stack", string(debug.Stack()))
		}
	}()
	work()
	return true
}

// surviveAlone is survive for a callback that belongs to no instance.
func surviveAlone(work func()) { (&Instance{Log: aloneLog()}).survive(work) }

func exports(symbols ...string) bool {
	for _, symbol := range symbols {
		if C.host_symbol(cString(symbol)) == nil {
			return false
		}
	}
	return true
}

// cString is for an argument that C does not keep.
func cString(text string) *C.char {
	return (*C.char)(unsafe.Pointer(unsafe.StringData(text + "\x00")))
}
