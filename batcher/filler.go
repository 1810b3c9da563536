package batcher

import (
	"bytes"
	"errors"
	"io"
	"time"

	"datadoglogs/sender"
)

var errPanicked = errors.New("the plugin failed while reading it")

// The filler is the one goroutine that reads chunks, in the order of their arrival.
type filler struct {
	*Batcher
	open      *batch
	unspanned int // entries of the chunk being read that are in the open batch, and in no span yet
}

func (f *filler) run() {
	alarm := time.NewTimer(time.Hour)
	defer alarm.Stop()
	for {
		closing := f.ctx.Err() != nil
		if c := f.dequeue(); c != nil {
			f.read(c)
			if f.open != nil && f.config.Lull > 0 {
				f.open.lullEnds = time.Now().Add(f.config.Lull)
			}
			continue
		}
		if f.open != nil && (closing || f.isImmediate() || f.open.waitLeft() <= 0) {
			f.seal()
		}
		if closing {
			return
		}
		alarm.Stop()
		if f.open != nil {
			alarm.Reset(f.open.waitLeft())
		}
		select {
		case <-f.arrived:
		case <-alarm.C:
		case <-f.ctx.Done():
		}
	}
}

func (f *filler) read(c *chunk) {
	if f.ctx.Err() != nil || c.expired() {
		f.handBack(c, 0)
		return
	}
	c.begun = time.Now()
	err := errPanicked
	f.survive(func() { err = unlessUnmapped(func() error { return f.batchEntries(c) }) })
	f.endSpan(c)
	switch {
	case errors.Is(err, io.EOF):
		f.settle(c, 1, Delivered)
	case err == nil, errors.Is(err, errUnmapped):
		f.handBack(c, 1)
	default:
		f.observer.Dropped(sender.Drop{Reason: sender.ReasonCorrupt, Entries: 1, Tag: c.tag, Err: err})
		f.settle(c, 1, Dropped)
	}
}

// batchEntries returns the source's error, or nil if it gave up waiting for room.
func (f *filler) batchEntries(c *chunk) error {
	for {
		var room []byte
		if f.open != nil {
			room = (*f.open.json)[len(*f.open.json):]
		}
		entry, err := c.source.Next(room)
		if err != nil {
			return err
		}
		shortened := len(entry.JSON) > sender.MaxEntryBytes
		if shortened {
			entry = Entry{JSON: f.config.Shorten(entry.JSON, sender.MaxEntryBytes), Truncated: true}
		}
		if f.open != nil && !f.open.fits(entry.JSON) {
			if !shortened {
				entry.JSON = bytes.Clone(entry.JSON) // the room goes with the batch
			}
			f.endSpan(c)
			f.seal()
		}
		if f.open == nil && (c.expired() || !f.openBatch()) {
			return nil
		}
		if entry.Truncated {
			f.observer.Truncated(c.tag)
		}
		f.open.add(entry.JSON)
		f.unspanned++
		if f.open.entries == sender.MaxEntries {
			f.endSpan(c)
			f.seal()
		}
	}
}

// openBatch waits for room before a batch is begun, so that a chunk which has to
// wait is not copied.
func (f *filler) openBatch() bool {
	due := time.Now().Add(f.config.Wait)
	held, err := f.share.reserve(f.ctx, f.sender.BatchLimit())
	if err != nil {
		return false
	}
	f.open = newBatch(held, due)
	return true
}

func (f *filler) endSpan(c *chunk) {
	if f.unspanned > 0 {
		f.hold(c, f.unspanned)
		f.open.spans = append(f.open.spans, span{c, f.unspanned})
		f.unspanned = 0
	}
}

func (f *filler) seal() {
	sealed := f.open
	f.open = nil
	f.resize(sealed, len(*sealed.json))
	f.running.Add(1) // until the batch is settled
	f.deliver(sealed)
}

// isImmediate reports whether the open batch should go without waiting for more chunks.
func (f *filler) isImmediate() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.immediate
}
