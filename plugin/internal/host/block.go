package host

// #include "host.h"
import "C"

import "time"

// RetryFor has Fluent Bit offer a chunk that is handed back for about so long, or
// if that is 0, without limit. It may be called during the start only.
func (in *Instance) RetryFor(timeout time.Duration) {
	in.retries = in.set("retry_limit", retryLimit(timeout))
}

//export datadogLogsFlushBlocking
func datadogLogsFlushBlocking(c *C.struct_output, flush *C.struct_flush) C.int {
	in := instanceOf(c)
	result := make(chan int, 1)
	in.submit(flush, blockUntil(time.Now(), in.retries, exports("exit_signal")), func(code int) { result <- code })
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
