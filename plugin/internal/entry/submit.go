package entry

import (
	"time"

	"datadoglogs/batcher"
	"datadoglogs/plugin/internal/entry/packed"
)

// A Queue is a batcher.
type Queue interface {
	Submit(source batcher.Source, expires time.Time, done func(batcher.Result))
}

// SetQueue must come before Submit and SetImmediate.
func (e *Encoder) SetQueue(queue Queue) { e.queue = queue }

// Submit gives a chunk to the batcher. Done is called once all of its lines are settled,
// those too that wait for the next chunk. Any goroutine may call it.
func (e *Encoder) Submit(data []byte, tag string, expires time.Time, done func(batcher.Result)) {
	e.submit(e.Chunk(data, tag), expires, done)
}

func (e *Encoder) submit(c *Chunk, expires time.Time, done func(batcher.Result)) {
	c.done = done
	c.unsettled.Store(1)
	e.queue.Submit(c, expires, c.settle)
}

func (c *Chunk) settle(result batcher.Result) {
	for _, earlier := range c.adopted {
		// What was dropped may be any of this chunk's entries, and is counted already.
		if result == batcher.HandedBack {
			earlier.release(batcher.HandedBack)
		} else {
			earlier.release(batcher.Delivered)
		}
	}
	// Or each chunk would keep all before it alive.
	c.adopted = nil
	c.release(result)
}

func (c *Chunk) release(result batcher.Result) {
	c.results.Or(1 << result)
	if c.unsettled.Add(-1) > 0 {
		return
	}
	worst := batcher.HandedBack
	for c.results.Load()&(1<<worst) == 0 {
		worst--
	}
	if worst == batcher.HandedBack {
		c.encoder.rateLimit.refund(c.counted)
	}
	c.done(worst)
}

// submitDue has the goroutine that reads chunks send what is due, so that nothing else needs a lock.
func (e *Encoder) submitDue() {
	e.submit(&Chunk{encoder: e, isFromTimer: true}, time.Time{}, func(batcher.Result) {})
}

// takeDue makes open entries ready, and returns the plugin's own records.
func (e *Encoder) takeDue() packed.Value {
	e.timerDue = time.Time{}
	if e.stage != nil {
		e.stage.closeDue(e.immediate.Load())
	}
	return e.rateLimit.takeNotices(e.immediate.Load(), e.accepted.now)
}

func (e *Encoder) setTimer() {
	due := e.rateLimit.due
	if e.stage != nil {
		if held := e.stage.holds.nextDeadline(); due.IsZero() || !held.IsZero() && held.Before(due) {
			due = held
		}
	}
	switch {
	case e.queue == nil || due.Equal(e.timerDue):
	case due.IsZero():
		e.timer.Stop()
	case e.timer == nil:
		e.timer = time.AfterFunc(time.Until(due), e.submitDue)
	default:
		e.timer.Reset(time.Until(due))
	}
	e.timerDue = due
}

// SetImmediate says whether entries go without waiting for more lines. Any goroutine may call it.
func (e *Encoder) SetImmediate(immediate bool) {
	e.immediate.Store(immediate)
	if immediate && (e.stage != nil || e.rateLimit.perSecond > 0) {
		e.submitDue()
	}
}

// Close hands back the chunks of all open entries, and returns the number of those. The batcher must be closed first.
func (e *Encoder) Close() (abandoned int) {
	if e.timer != nil {
		e.timer.Stop()
	}
	for e.stage != nil && len(e.stage.holds.queue) > 0 {
		e.stage.abandon(e.stage.holds.queue[0])
		abandoned++
	}
	return abandoned
}
