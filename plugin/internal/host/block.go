package host

// #include "host.h"
import "C"

import "time"

// handBackAfter is how long a flush that cannot park may block its thread.
const handBackAfter = 30 * time.Second

// Block prepares for flushes that block their threads. It may be called during the start only.
func (in *Instance) Block() {
	// The default limit would drop a chunk that is handed back twice.
	if in.section != nil {
		if _, typed := lookUp(in.section.Settings, "retry_limit"); !typed {
			in.set("retry_limit", "no_limits")
		}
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
