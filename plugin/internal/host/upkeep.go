package host

// #include "host.h"
import "C"

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	upkeepInterval = 250 * time.Millisecond
	defaultGrace   = 5 * time.Second
)

// upkeep wakes the host now and then while flushes are open, to publish metrics
// and to look for what Fluent Bit does not announce: an exit, or new signal handlers.
type upkeep struct {
	open  atomic.Int64
	timer *time.Timer
	grace time.Duration // as configured; negative for no limit

	mu        sync.Mutex
	tendedAt  time.Time
	exitingAt time.Time
}

func (in *Instance) startUpkeep() {
	u := &in.upkeep
	u.timer = time.AfterFunc(time.Hour, func() {
		if u.open.Load() > 0 {
			in.mailbox.wake()
			u.timer.Reset(upkeepInterval)
		}
	})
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

func (u *upkeep) flushBegan() {
	if u.open.Add(1) == 1 {
		u.timer.Reset(upkeepInterval)
	}
}

func (u *upkeep) flushEnded() { u.open.Add(-1) }

func (u *upkeep) stop() {
	if u.timer != nil {
		u.timer.Stop()
	}
}

// tend reports whether the process has been exiting for its whole grace period.
func (in *Instance) tend() (overdue bool) {
	u, now := &in.upkeep, time.Now()
	u.mu.Lock()
	defer u.mu.Unlock()
	if now.Sub(u.tendedAt) >= upkeepInterval/2 {
		u.tendedAt = now
		C.host_mend_signals()
		if u.exitingAt.IsZero() && C.host_is_exiting() != 0 {
			u.exitingAt = now
			in.output.Hurry()
		}
	}
	overdue = !u.exitingAt.IsZero() && u.grace >= 0 && now.Sub(u.exitingAt) >= u.grace
	if overdue && in.core != nil {
		// A hot reload waits without limit, and ignores SIGTERM meanwhile.
		in.core.endGrace()
	}
	return overdue
}
