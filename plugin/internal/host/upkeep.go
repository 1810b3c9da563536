package host

// #include "host.h"
import "C"

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	upkeepInterval = 500 * time.Millisecond
	defaultGrace   = 5 * time.Second
)

// upkeep runs now and then while flushes are open. It has metrics published, and
// looks for what Fluent Bit does not announce: an exit, or new signal handlers.
type upkeep struct {
	overdue atomic.Bool // the process has been exiting for its whole grace period

	mu        sync.Mutex
	timer     *time.Timer
	open      int
	stopped   bool
	grace     time.Duration // as configured; negative for no limit
	exitingAt time.Time
}

// mending guards the handlers that host_mend_signals has saved.
var mending sync.Mutex

func mendSignals() {
	mending.Lock()
	defer mending.Unlock()
	C.host_mend_signals()
}

func (in *Instance) startUpkeep() {
	u := &in.upkeep
	u.timer = time.AfterFunc(time.Hour, func() { in.survive(in.tick) })
	u.timer.Stop()
	u.grace = defaultGrace
	if in.core == nil {
		return
	}
	u.grace = time.Duration(*in.core.grace) * time.Second
	if C.host_is_exiting() != 0 && u.grace >= 0 {
		// A reload was cut short, and has used up the grace period.
		in.core.endGrace()
	}
}

func (in *Instance) flushBegan() {
	u := &in.upkeep
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.open++; u.open == 1 && !u.stopped {
		in.tend()
	}
}

func (u *upkeep) flushEnded() {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.open--; u.open == 0 {
		u.timer.Stop()
	}
}

func (u *upkeep) stop() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.stopped = true
	u.timer.Stop()
}

func (in *Instance) tick() {
	u := &in.upkeep
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.open > 0 && !u.stopped {
		in.tend()
		in.wake()
	}
}

func (in *Instance) tend() {
	u := &in.upkeep
	u.timer.Reset(upkeepInterval)
	mendSignals()
	if C.host_is_exiting() == 0 {
		return
	}
	if u.exitingAt.IsZero() {
		u.exitingAt = time.Now()
		in.output.Hurry()
	}
	if u.grace >= 0 && time.Since(u.exitingAt) >= u.grace {
		u.overdue.Store(true)
		if in.core != nil {
			// A hot reload waits without limit, and ignores SIGTERM meanwhile.
			in.core.endGrace()
		}
	}
}
