// Package batcher packs the entries of many chunks into batches within
// Datadog's limits, sees each batch delivered, and tells each chunk when all of
// its entries are settled.
package batcher

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"datadoglogs/sender"
)

// Datadog's limits. Bytes are counted before compression, and a batch's include
// its brackets and commas.
const (
	MaxEntries    = 1000
	MaxBatchBytes = 5_000_000
	MaxEntryBytes = 1_000_000
)

// MinEntryBytes is the least that an entry is ever shortened to.
const MinEntryBytes = 1024

// Config sets how long a Batcher waits, and for how much.
type Config struct {
	Wait         time.Duration // for more entries, from a batch's first
	MaxBatches   int           // made, and neither settled nor refused
	RetryTimeout time.Duration // after which a batch is dropped; 0 for never
	Budget       *Budget

	// Shorten returns a valid entry of at most limit bytes. Many goroutines call it.
	Shorten func(entry []byte, limit int) []byte
}

// A Sender gets the intake's verdict on a payload; see sender.Sender.
type Sender interface {
	Pack(json []byte, entries int) sender.Payload
	Unpack(sender.Payload) ([]byte, error)
	Send(context.Context, sender.Payload) (sender.Answer, error)
}

// An Observer is told, from many goroutines, of what did not go out as it came in.
type Observer interface {
	Truncated(tag string)
	Dropped(Drop)
	Panicked(error)
}

// A Batcher serves one output. It holds no copy of a waiting chunk: the chunk
// is read only once there is room for its entries.
type Batcher struct {
	config   Config
	sender   Sender
	observer Observer
	share    *share
	arrived  chan struct{}
	hurried  atomic.Bool

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu              sync.Mutex // guards what follows, and the counts in each chunk
	queue           []*chunk
	closed          bool
	undelivered     int
	sizeLimit       int        // below MaxBatchBytes after a 413
	accepted        acceptance // of the newest request
	smallestRefused time.Time  // when an entry too short to be shortened last drew a 413
}

// New starts a Batcher, which runs until Close.
func New(config Config, sender Sender, observer Observer) *Batcher {
	b := &Batcher{
		config:    config,
		sender:    sender,
		observer:  observer,
		share:     config.Budget.join(config.MaxBatches),
		arrived:   make(chan struct{}, 1),
		sizeLimit: MaxBatchBytes,
	}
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
	}
	b.mu.Unlock()
	if closed {
		// It is not counted, as it may be one that Close has just handed back.
		done(HandedBack)
		return
	}
	signal(b.arrived)
}

// Hurry makes part-filled batches go without waiting from now on.
func (b *Batcher) Hurry() {
	b.hurried.Store(true)
	signal(b.arrived)
}

// Close hands back every unsettled chunk, and any that is submitted later. It
// may be called again.
func (b *Batcher) Close() {
	b.mu.Lock()
	b.closed = true
	b.mu.Unlock()
	b.cancel()
	b.running.Wait()
	b.share.leave()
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
