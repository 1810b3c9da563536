// Package batcher packs the entries of many chunks into batches within
// Datadog's limits and the memory budget, hands them to the sender, and tells
// each chunk when all of its entries are settled.
package batcher

import (
	"context"
	"sync"
	"time"

	"datadoglogs/sender"
)

// Config sets how long a Batcher waits, and for how much.
type Config struct {
	Wait   time.Duration // for more entries, from a batch's first
	Lull   time.Duration // without a new chunk, that ends the wait early; 0 for none
	Budget *Budget

	// Shorten returns a valid entry of at most limit bytes.
	Shorten func(entry []byte, limit int) []byte
}

// A Sender is all that the batcher knows of sending; see sender.Sender.
type Sender interface {
	BatchLimit() int
	Pack(json []byte, entries int) sender.Payload
	Deliver(ctx context.Context, b sender.Batch, settle func(sender.Outcome))
}

// An Observer is told, from many goroutines, of what did not go out as it came in.
type Observer interface {
	Truncated(tag string)
	Dropped(sender.Drop)
	Panicked(error)
}

// A Batcher serves one output. It holds no copy of a waiting chunk: the chunk
// is read only once there is room for its entries.
type Batcher struct {
	config   Config
	sender   Sender
	observer Observer
	share    *Share
	arrived  chan struct{}

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup // the filler, and each unsettled batch

	mu                sync.Mutex // guards what follows, and the counts in each chunk
	queue             []*chunk
	chunks            int // unsettled
	immediate, closed bool
	undelivered       int
}

// New starts a Batcher, which runs until Close.
func New(config Config, sender Sender, observer Observer) *Batcher {
	b := &Batcher{config: config, sender: sender, observer: observer, share: config.Budget.Join(), arrived: make(chan struct{}, 1)}
	b.ctx, b.cancel = context.WithCancel(context.Background())
	b.running.Go((&filler{Batcher: b}).run)
	return b
}

// Submit queues a chunk and returns at once. Done is called exactly once, from
// any goroutine, and the source is not used after that. A chunk that is still
// unsettled when it expires is handed back; the zero time means never.
func (b *Batcher) Submit(source Source, expires time.Time, done func(Result)) {
	c := &chunk{source: source, tag: source.Tag(), done: done, expires: expires, unsettled: 1}
	b.mu.Lock()
	closed := b.closed
	if !closed {
		b.queue = append(b.queue, c)
		b.chunks++
	}
	b.mu.Unlock()
	if closed {
		// It is not counted, as it may be one that Close has just handed back.
		done(HandedBack)
		return
	}
	signal(b.arrived)
}

// SetImmediate says whether part-filled batches go without waiting.
func (b *Batcher) SetImmediate(immediate bool) {
	b.mu.Lock()
	b.immediate = immediate
	b.mu.Unlock()
	signal(b.arrived)
}

// Drain waits until no chunk is unsettled, or until the deadline if that is not zero.
func (b *Batcher) Drain(deadline time.Time) {
	const interval = 10 * time.Millisecond
	for b.unsettledChunks() > 0 && (deadline.IsZero() || time.Now().Before(deadline)) {
		time.Sleep(interval)
	}
}

func (b *Batcher) unsettledChunks() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.chunks
}

// Close hands back every unsettled chunk, and any that is submitted later. It
// may be called again.
func (b *Batcher) Close() {
	b.mu.Lock()
	b.closed = true
	b.mu.Unlock()
	b.cancel()
	b.running.Wait()
	b.share.Leave()
}

// Undelivered counts the entries that were unsettled when their chunks were handed back by Close.
func (b *Batcher) Undelivered() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.undelivered
}

func (b *Batcher) dequeue() *chunk {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.queue) == 0 {
		return nil
	}
	c := b.queue[0]
	b.queue[0] = nil
	b.queue = b.queue[1:]
	return c
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
