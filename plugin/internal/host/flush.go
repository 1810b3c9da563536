package host

// #include "host.h"
import "C"

import (
	"sync"
	"time"
	"unsafe"

	"github.com/fluent/fluent-bit-go/output"
)

// handBackAfter is how long a flush that cannot park may block its thread.
const handBackAfter = 30 * time.Second

// Park makes flushes park, and reports whether this Fluent Bit allows it.
func (in *Instance) Park() bool {
	if in.core == nil ||
		!exports("flb_coro_get", "flb_coro_set", "co_active", "co_switch", "flb_engine_evl_get", "mk_event_add", "mk_event_del") ||
		C.host_start_parking(in.c, in.native) == 0 {
		return false
	}
	in.mailbox.wakeEngine = func() { C.host_wake(in.c) }
	// Workers would add nothing, and the host leaks them at a reload and waits
	// for their parked flushes for ever at an exit.
	*in.core.workers = 0
	return true
}

// Workers is how many threads Fluent Bit will flush from, beside the engine's.
func (in *Instance) Workers() int {
	if in.core == nil {
		return 0
	}
	return int(*in.core.workers)
}

// datadogLogsExchange takes the flushes that have parked, and gives back those
// that may resume.
//
//export datadogLogsExchange
func datadogLogsExchange(c *C.struct_output) {
	in := instanceOf(c)
	in.survive(func() {
		in.tend()
		in.submitArrived()
		in.publish()
	})
}

func (in *Instance) submitArrived() {
	for in.c.arrived.first != nil {
		flush := in.c.arrived.first
		in.c.arrived.first = flush.next
		in.submit(flush, time.Time{}, func(code int) {
			in.mailbox.post(func() {
				flush.result = C.int(code)
				C.host_enqueue(&in.c.settled, flush)
			})
		})
	}
}

func (in *Instance) submit(flush *C.struct_flush, expires time.Time, done func(code int)) {
	in.upkeep.flushBegan()
	finish := func(code int) {
		in.upkeep.flushEnded()
		done(code)
	}
	data := unsafe.Slice((*byte)(flush.data), flush.size)
	if !in.survive(func() { in.output.Flush(data, C.GoString(flush.tag), expires, finish) }) {
		finish(output.FLB_RETRY)
	}
}

// fallback is the state of an instance whose flushes block.
type fallback struct{ noticed sync.Once }

//export datadogLogsFlushBlocking
func datadogLogsFlushBlocking(c *C.struct_output, flush *C.struct_flush) C.int {
	in := instanceOf(c)
	in.fallback.noticed.Do(func() {
		if c.loop != nil {
			in.Log.Warn("flushes block after all: this Fluent Bit's coroutines have a layout that the plugin does not know")
		}
		if in.core != nil {
			in.core.liftDefaultRetryLimit()
		}
	})
	result := make(chan int, 1)
	in.submit(flush, time.Now().Add(handBackAfter), func(code int) { result <- code })
	for {
		select {
		case code := <-result:
			in.survive(in.publish)
			return C.int(code)
		case <-in.mailbox.posted:
			in.survive(func() {
				if in.tend() {
					in.output.Abandon()
				}
				in.publish()
			})
		}
	}
}
