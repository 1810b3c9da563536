package host

// #include "host.h"
import "C"

import (
	"math"
	"strconv"
	"time"
)

// handBackAfter is how long a flush that cannot park may block its thread.
const handBackAfter = 30 * time.Second

// RetryFor has Fluent Bit offer a chunk that is handed back for about so long, or
// if that is 0, without limit. It may be called during the start only.
func (in *Instance) RetryFor(timeout time.Duration) {
	limit := "no_limits"
	if timeout > 0 {
		limit = strconv.Itoa(int(min(max(timeout/handBackAfter, 1), math.MaxInt32)))
	}
	// Where the section cannot be read, it may hold a limit that the plugin does not know of.
	if in.sections != nil {
		in.set("retry_limit", limit)
	}
}

// workersDue are the starts of workers that wait for all instances to have started.
var workersDue []func()

// StartWorkers is for flushes that block. The host would start a Go output's workers
// twice (flb_plugin_proxy.c and flb_output.c, 3.2.3 to 5.1.1) and stop them once, and
// after a reload the others crash it. So it is told of them only when it has done that.
// It may be called during the start only.
func (in *Instance) StartWorkers(count int) {
	// Where the section cannot be read, the count is not known. Elsewhere the host may have read another.
	if in.sections != nil && exports("flb_output_enable_multi_threading") && in.set("workers", "0") && count > 0 {
		workersDue = append(workersDue, func() {
			in.set("workers", strconv.Itoa(count))
			C.flb_output_enable_multi_threading(in.native, in.config)
		})
	}
}

//export datadogLogsFlushBlocking
func datadogLogsFlushBlocking(c *C.struct_output, flush *C.struct_flush) C.int {
	in := instanceOf(c)
	result := make(chan int, 1)
	in.submit(flush, time.Now().Add(handBackAfter), func(code int) { result <- code })
	defer C.host_publish(c)
	for {
		select {
		case code := <-result:
			return C.int(code)
		case <-in.noticed:
			C.host_publish(c)
		}
	}
}
