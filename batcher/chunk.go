package batcher

import (
	"errors"
	"runtime/debug"
	"time"

	"datadoglogs/sender"
)

// An Entry is one log as a JSON object.
type Entry struct {
	JSON      []byte // valid until the next call on its source
	Truncated bool
}

// A Source yields the entries of one chunk. A Batcher reads one source at a time.
type Source interface {
	// Next returns io.EOF after the last entry. Any other error ends the chunk too.
	// It may build the entry in room, which is empty, and so spare a copy.
	Next(room []byte) (Entry, error)
	// Remaining counts the entries that Next has yet to return.
	Remaining() int
	Tag() string
}

// A Result is how a chunk ended.
type Result int

// A chunk's result is the greatest of its entries'.
const (
	Delivered  Result = iota // every entry is accepted, or safe in the spool
	Dropped                  // some were dropped and reported, and the rest delivered
	HandedBack               // some were neither, so the chunk should be offered again
)

var results = [...]Result{
	sender.Accepted: Delivered, sender.Spooled: Delivered, sender.Dropped: Dropped, sender.HandedBack: HandedBack,
}

type chunk struct {
	source  Source
	tag     string
	done    func(Result)
	expires time.Time // zero for never
	begun   time.Time // by the filler

	unsettled int // entries in batches, and one more until all are read
	result    Result
}

func (c *chunk) expired() bool { return !c.expires.IsZero() && !time.Now().Before(c.expires) }

// hold counts entries that went into a batch.
func (b *Batcher) hold(c *chunk, entries int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	c.unsettled += entries
}

func (b *Batcher) settle(c *chunk, count int, result Result) {
	b.mu.Lock()
	c.unsettled -= count
	c.result = max(c.result, result)
	finished := c.unsettled == 0
	if finished {
		b.chunks--
	}
	b.mu.Unlock()
	if finished {
		c.done(c.result)
	}
}

// handBack stops reading a chunk, of which some entries were read but not batched.
func (b *Batcher) handBack(c *chunk, unbatched int) {
	if b.ctx.Err() != nil {
		// Of a chunk that is gone, the count stays short.
		_ = unlessUnmapped(func() error { unbatched += c.source.Remaining(); return nil })
		b.countUndelivered(unbatched)
	}
	b.settle(c, 1, HandedBack)
}

func (b *Batcher) countUndelivered(entries int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.undelivered += entries
}

// survive reports a panic, which would otherwise end the host.
func (b *Batcher) survive(work func()) { sender.Survive(work, b.observer.Panicked) }

var errUnmapped = errors.New("the chunk's memory is gone")

// unlessUnmapped reads a source. Its memory may be a mapped file, which can be
// unmapped or truncated. That says nothing of the records, so they are offered again.
func unlessUnmapped(read func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		cause := recover()
		if _, isFault := cause.(interface{ Addr() uintptr }); isFault {
			err = errUnmapped
		} else if cause != nil {
			panic(cause)
		}
	}()
	return read()
}
