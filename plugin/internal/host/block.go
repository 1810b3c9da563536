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
