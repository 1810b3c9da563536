package host

// #include <stdlib.h>
// #include "host.h"
import "C"

import (
	"sync"
	"time"
)

// A Stage is how far Fluent Bit has come towards stopping an output.
type Stage int

// A reload that finds a fault in the new configuration goes back to Running.
const (
	Running   Stage = iota
	Reloading       // it waits, without limit, until no flush is open
	Exiting         // it waits for that until ExitDeadline
	Expired         // that deadline has passed
)

const (
	watchInterval = 500 * time.Millisecond
	defaultGrace  = 5 * time.Second
)

// exit is shared by all instances, which Fluent Bit stops one after another.
var exit = struct {
	sync.Mutex
	grace time.Duration // negative for no limit
	began time.Time
}{grace: defaultGrace}

// ExitDeadline is when the grace period ends, or the zero time if it has no
// limit. The period begins with the first call.
func ExitDeadline() time.Time {
	exit.Lock()
	defer exit.Unlock()
	if exit.began.IsZero() {
		exit.began = time.Now()
	}
	if exit.grace < 0 {
		return time.Time{}
	}
	return exit.began.Add(exit.grace)
}

// currentStage reads what the host's signal handlers have set. It announces neither.
func currentStage() Stage {
	switch {
	case C.host_is_exiting() != 0:
		if deadline := ExitDeadline(); !deadline.IsZero() && !time.Now().Before(deadline) {
			return Expired
		}
		return Exiting
	case C.host_is_reloading() != 0:
		return Reloading
	default:
		return Running
	}
}

// A watcher runs now and then while an output has work. It follows the stage,
// restores signal handlers, and has metrics published.
type watcher struct {
	mu      sync.Mutex
	timer   *time.Timer
	flushes int
	busy    bool
	stopped bool

	telling sync.Mutex // keeps the output's stages in order
	stage   Stage
}

func (w *watcher) active() bool { return !w.stopped && (w.flushes > 0 || w.busy) }

// restoring guards the handlers that host_restore_signals has saved.
var restoring sync.Mutex

func restoreSignals() {
	restoring.Lock()
	defer restoring.Unlock()
	C.host_restore_signals(nil)
}

func (in *Instance) readGrace() {
	exit.Lock()
	exit.grace = defaultGrace
	if typed, _ := in.serviceValue("grace"); typed != "" {
		exit.grace = time.Duration(C.atoi(cString(typed))) * time.Second
	}
	exit.Unlock()
	if currentStage() >= Exiting && !ExitDeadline().IsZero() {
		// A reload was cut short, and has used up the grace period.
		in.endGrace()
	}
}

// SetBusy says whether the output has work although no flush is open. Any goroutine may call it.
func (in *Instance) SetBusy(busy bool) {
	if in.changeWork(func(w *watcher) { w.busy = busy }) {
		in.wake()
	}
}

// changeWork reports whether the change has started or stopped the watcher.
func (in *Instance) changeWork(change func(*watcher)) bool {
	w := &in.watcher
	w.mu.Lock()
	defer w.mu.Unlock()
	wasActive := w.active()
	change(w)
	switch {
	case w.active() == wasActive:
		return false
	case wasActive:
		w.timer.Stop()
	case w.timer == nil:
		w.timer = time.AfterFunc(watchInterval, func() { in.survive(in.tick) })
	default:
		w.timer.Reset(watchInterval)
	}
	return true
}

func (in *Instance) tick() {
	w := &in.watcher
	w.mu.Lock()
	if w.active() {
		w.timer.Reset(watchInterval)
	}
	w.mu.Unlock()
	in.watch()
	in.wake()
}

func (in *Instance) watch() {
	w := &in.watcher
	w.telling.Lock()
	defer w.telling.Unlock()
	if w.stopped {
		return
	}
	restoreSignals()
	stage := currentStage()
	if stage == Expired {
		// A hot reload waits without limit, and ignores SIGTERM meanwhile.
		in.endGrace()
	}
	if stage != w.stage {
		w.stage = stage
		in.output.Enter(stage)
	}
}

// stopWatching returns the stage at which the host stops the output.
func (in *Instance) stopWatching() Stage {
	in.watcher.telling.Lock()
	defer in.watcher.telling.Unlock()
	in.changeWork(func(w *watcher) { w.stopped = true })
	if stage := currentStage(); stage != Running {
		return stage
	}
	// An input has ended the engine, as with Exit_On_Eof.
	return Exiting
}
