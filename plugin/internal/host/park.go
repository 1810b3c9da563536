package host

// #include "host.h"
import "C"

import (
	"os"
	"time"
	"unsafe"

	"github.com/fluent/fluent-bit-go/output"
	"golang.org/x/sys/unix"
)

type parking struct {
	arrivals *os.File // an eventfd that the engine signals
	stopped  chan struct{}
}

// Park makes flushes park, and reports whether this Fluent Bit allows it. It may
// be called during the start only.
func (in *Instance) Park() bool {
	// Where the configuration is found, workers and flush_on_shutdown are switched off.
	if in.c.loop == nil || in.config == nil || !exports("flb_coro_get", "flb_coro_set", "co_active", "co_switch") {
		return false
	}
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return false
	}
	C.host_start_parking(in.c)
	in.c.arrival_fd = C.int(fd)
	in.parking = &parking{arrivals: os.NewFile(uintptr(fd), "arrivals"), stopped: make(chan struct{})}
	attempt(func() bool {
		widenDispatchPipe(in.config)
		return true
	})
	return true
}

// widenDispatchPipe makes room for 131,072 flushes in one tick. Without workers
// the engine starts each by writing to a pipe that it reads itself, and hangs if
// that fills, as it does at 8,192 by default.
func widenDispatchPipe(config unsafe.Pointer) {
	// Its event lies near the start of struct flb_config, as event_thread_init
	// (include/fluent-bit/flb_config.h and flb_engine.h, 3.2.3 to 5.1.1).
	const dispatchEvent, readMask, withinBytes, pipeBytes = 1 << 18, 1, 1024, 1 << 20
	for offset := 0; offset < withinBytes; offset += C.sizeof_uintptr_t {
		if event := (*C.struct_mk_event)(unsafe.Add(config, offset)); event._type == dispatchEvent && event.mask == readMask {
			// Where the system refuses, the limit is the one that any output has.
			_, _ = unix.FcntlInt(uintptr(event.fd), unix.F_SETPIPE_SZ, pipeBytes)
			return
		}
	}
}

// receive submits each flush that has parked. After the stop it submits those
// of the last instant too, so that they are counted as undelivered.
func (in *Instance) receive() {
	defer close(in.parking.stopped)
	var count [8]byte
	for err := error(nil); err == nil; {
		_, err = in.parking.arrivals.Read(count[:])
		for flush := C.host_next_arrival(in.c); flush != nil; flush = C.host_next_arrival(in.c) {
			in.submit(flush, time.Time{}, func(code int) { C.host_settle(in.c, flush, C.int(code)) })
		}
	}
}

func (in *Instance) stopReceiving() {
	if in.parking != nil {
		_ = in.parking.arrivals.SetReadDeadline(time.Now())
		<-in.parking.stopped
	}
}

func (in *Instance) submit(flush *C.struct_flush, expires time.Time, done func(code int)) {
	in.watcher.openFlush()
	finish := func(code int) {
		in.watcher.closeFlush()
		done(code)
	}
	data := unsafe.Slice((*byte)(flush.data), flush.size)
	if !in.survive(func() { in.output.Flush(data, C.GoString(flush.tag), expires, finish) }) {
		finish(output.FLB_RETRY)
	}
}
