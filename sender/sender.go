// Package sender owns a batch from its sealing to its outcome. It posts batches
// to Datadog's intake, retries them, bisects those that are refused, and moves
// those that have to wait through the spool.
//
// One goroutine owns each batch, and deliver is its whole life. The limiter says
// when a request may start. One reader turns the spool's files into batches.
package sender

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"datadoglogs/sender/spool"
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

// Config says where and how batches are sent.
type Config struct {
	URL            *url.URL
	APIKey         func() string // asked before each request
	Header         http.Header   // set on each request
	Compression    Compression
	Network        Network
	MaxInFlight    int
	RequestTimeout time.Duration
	RetryTimeout   time.Duration // after which a batch is dropped; 0 for never

	// WaitForIntake keeps chunks open until the intake has accepted their entries,
	// as those are safer at their source than in the spool.
	WaitForIntake bool
	// SpoolFirst is for flushes that block. Each batch goes to the spool at once, and is merged with others from there.
	SpoolFirst bool
	// MaxConnections is what the process's descriptors allow now. It may be nil.
	MaxConnections func() int

	// Shorten returns a valid entry of at most limit bytes. Many goroutines call it.
	Shorten func(entry []byte, limit int) []byte
	// Redate gives the present time to the entries of an array that have grown too
	// old, and counts them. Many goroutines call it. It may be nil.
	Redate func(array []byte) (redated []byte, count int)
}

func (c *Config) maxInFlight() int {
	if c.MaxConnections == nil {
		return c.MaxInFlight
	}
	return min(c.MaxInFlight, c.MaxConnections())
}

// A Batch is a sealed run of entries.
type Batch struct {
	Payload
	Tags []TagRun  // for messages
	Read time.Time // when its oldest chunk was begun, and so its times were checked
}

// A TagRun is so many entries in a row with one of Fluent Bit's tags.
type TagRun struct {
	Tag     string
	Entries int
}

// An Outcome is how a batch was settled with its chunks.
type Outcome int

// All but HandedBack acknowledge the chunks. A batch that was split has the greatest outcome of its pieces.
const (
	Dropped    Outcome = iota // given up, and reported
	Accepted                  // by the intake
	Spooled                   // the sender sees to it from here
	HandedBack                // to be offered again
)

// A Sender serves one output, from any number of goroutines.
type Sender struct {
	config   Config
	observer Observer
	spool    *spool.Spool
	client   *client
	limiter  *limiter

	sizeLimit sizeLimit
	gate      spoolGate
	status    statusReporter

	unpacking chan struct{} // holds a token for each batch whose JSON is in memory
	writing   chan struct{} // holds a token for each batch that is trying to enter the spool

	// spoolImmediately is set from when a chunk has waited for spoolAfter until the intake is
	// prompt again, as one second's chunks can be all that Fluent Bit has room for.
	spoolImmediately atomic.Bool
	lastSealed       atomic.Int64 // Unix nanoseconds
	isolated         atomic.Int64 // spooled entries that no exit waits for
	retriesOwed      atomic.Int64 // failed requests that no retry has followed yet

	running      context.Context // ends when no more requests may start
	stopStarting context.CancelFunc
	sending      context.Context // ends when those in flight are aborted
	abort        context.CancelFunc
	goroutines   sync.WaitGroup
	stopped      func() <-chan struct{}
}

// New makes a Sender, which runs until Retire or Abort.
func New(config Config, store *spool.Spool, observer Observer) *Sender {
	s := &Sender{
		config:    config,
		observer:  observer,
		spool:     store,
		unpacking: make(chan struct{}, maxUnpacking),
		writing:   make(chan struct{}, maxWrites),
	}
	s.client = newClient(&s.config)
	s.limiter = newLimiter(s.config.maxInFlight, config.RequestTimeout)
	s.sizeLimit.bytes = MaxBatchBytes
	s.gate.init(config.WaitForIntake, store.OnDisk())
	s.status.overdue = map[*openChunks]overdueBatch{}
	s.sending, s.abort = context.WithCancel(context.Background())
	s.running, s.stopStarting = context.WithCancel(s.sending)
	s.stopped = sync.OnceValue(s.cleanUp)

	s.reportStatus()
	s.spawn(s.readBacklog)
	if config.RetryTimeout > 0 {
		s.spawn(s.expireBacklog)
	}
	return s
}

// BatchLimit is the most JSON that the next batch should hold.
func (s *Sender) BatchLimit() int { return s.sizeLimit.get() }

// Pack makes the payload for Deliver from a JSON array of entries.
func (s *Sender) Pack(json []byte, entries int) Payload {
	return s.firstCompression(entries, len(json)).Pack(json, entries)
}

// Deliver takes a batch and returns at once. It calls settle exactly once, from any
// goroutine. A batch that is unsettled when the context ends is handed back.
func (s *Sender) Deliver(ctx context.Context, fresh Batch, settle func(Outcome)) {
	b := &batch{Payload: fresh.Payload, tags: fresh.Tags, queue: freshQueue, sealed: s.sealTime(fresh.Read), created: time.Now()}
	wait := spoolAfter
	if s.config.SpoolFirst || s.spoolImmediately.Load() || s.limiter.Health().down {
		wait = 0
	}
	if s.acknowledgesFromSpool() {
		b.backoff = fixedBackoff(spoolHeadStart)
	}
	b.chunks = newOpenChunks(ctx, settle, wait)
	s.spawn(func() { s.deliver(b) })
}

// sealTime names a batch in the spool, so no two get the same.
func (s *Sender) sealTime(read time.Time) time.Time {
	sealed := time.Now()
	if !read.IsZero() && sealed.Sub(read) > redateAfter/10 {
		// Its chunk has waited for room half-way through.
		sealed = read
	}
	for {
		last := s.lastSealed.Load()
		next := max(sealed.UnixNano(), last+1)
		if s.lastSealed.CompareAndSwap(last, next) {
			return time.Unix(0, next)
		}
	}
}

// spawn runs work in a goroutine that a stop waits for.
func (s *Sender) spawn(work func()) {
	s.goroutines.Go(func() { Survive(work, s.observer.Panicked) })
}

// Survive runs work, and gives any panic in it to report. A panic would otherwise end the host.
func Survive(work func(), report func(error)) {
	defer func() {
		if cause := recover(); cause != nil {
			report(fmt.Errorf("%v\n%s", cause, debug.Stack()))
		}
	}()
	work()
}
