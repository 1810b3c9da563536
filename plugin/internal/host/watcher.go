package host

import (
	"sync"
	"time"
)

const watchInterval = 500 * time.Millisecond

// A watcher follows the stage while an output has work, and costs nothing while it has none.
type watcher struct {
	readStage func() Stage
	enter     func(Stage) // is told of each change
	onTick    func()

	mu      sync.Mutex
	timer   *time.Timer
	flushes int
	busy    bool
	stopped bool

	telling sync.Mutex // keeps the stages in order
	stage   Stage
}

// SetBusy says whether the output has work although no flush is open. Any goroutine may call it.
func (in *Instance) SetBusy(busy bool) {
	if in.watcher.change(func() { in.watcher.busy = busy }) {
		in.Publish()
	}
}

func (w *watcher) active() bool { return !w.stopped && (w.flushes > 0 || w.busy) }

func (w *watcher) openFlush() {
	if w.change(func() { w.flushes++ }) {
		w.watch()
	}
}

func (w *watcher) closeFlush() { w.change(func() { w.flushes-- }) }

// stop returns once the output is told of no further stage.
func (w *watcher) stop() {
	w.telling.Lock()
	defer w.telling.Unlock()
	w.change(func() { w.stopped = true })
}

// change reports whether it has started or stopped the timer.
func (w *watcher) change(apply func()) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	wasActive := w.active()
	apply()
	switch {
	case w.active() == wasActive:
		return false
	case wasActive:
		w.timer.Stop()
	case w.timer == nil:
		w.timer = time.AfterFunc(watchInterval, w.tick)
	default:
		w.timer.Reset(watchInterval)
	}
	return true
}

func (w *watcher) tick() {
	w.mu.Lock()
	if w.active() {
		w.timer.Reset(watchInterval)
	}
	w.mu.Unlock()
	w.watch()
	w.onTick()
}

func (w *watcher) watch() {
	w.telling.Lock()
	defer w.telling.Unlock()
	if w.stopped {
		return
	}
	if stage := w.readStage(); stage != w.stage {
		w.stage = stage
		w.enter(stage)
	}
}
