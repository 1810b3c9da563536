package host

// #include "host.h"
import "C"

import (
	"sync"
	"time"
)

// handBackAfter is how long a flush that cannot park may block its thread.
const handBackAfter = 30 * time.Second

// fallback is the state of an instance whose flushes block.
type fallback struct {
	first   sync.Once
	noticed chan struct{} // has a blocked flush publish logs and metrics
}

// Workers is how many threads Fluent Bit will flush from, beside the engine's.
func (in *Instance) Workers() int {
	if in.core == nil {
		return 0
	}
	return int(*in.core.workers)
}

//export datadogLogsFlushBlocking
func datadogLogsFlushBlocking(c *C.struct_output, flush *C.struct_flush) C.int {
	in := instanceOf(c)
	in.fallback.first.Do(func() {
		if in.parking != nil {
			in.Log.Warn("flushes block after all: this Fluent Bit's coroutines have a layout that the plugin does not know")
		}
		if in.core != nil {
			in.core.liftDefaultRetryLimit()
		}
	})
	result := make(chan int, 1)
	in.submit(flush, time.Now().Add(handBackAfter), func(code int) { result <- code })
	defer C.host_publish(c)
	for {
		select {
		case code := <-result:
			return C.int(code)
		case <-in.fallback.noticed:
			C.host_publish(c)
			if in.upkeep.overdue.Load() {
				in.survive(in.output.Abandon)
			}
		}
	}
}
