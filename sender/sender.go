// Package sender owns a batch from its sealing to its outcome. It posts batches
// to Datadog's intake, retries them, bisects those that are refused, and moves
// those that have to wait through the spool.
//
// One lock guards all of a Sender's state. Each event, such as a new batch, an
// answer or the timer, ends in a pass of the scheduler, which starts whatever
// is due. A request or a disk access runs in a goroutine of its own, without the
// lock; a waiting batch is only data.
package sender

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"runtime/debug"
	"slices"
	"sync"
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

	// Shorten returns a valid entry of at most limit bytes. Many goroutines call it.
	Shorten func(entry []byte, limit int) []byte
	// Redate gives the present time to the entries of an array that have grown too
	// old, and counts them. Many goroutines call it. It may be nil.
	Redate func(array []byte) (redated []byte, count int)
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

// An Outcome is how entries were settled.
type Outcome int

// Each but the last frees the entries' chunk.
const (
	Accepted   Outcome = iota
	Spooled            // the sender sees to them from here
	Dropped            // given up, and reported
	HandedBack         // to be offered again
)

// A Sender serves one output, from any number of goroutines.
type Sender struct {
	config    Config
	observer  Observer
	client    *client
	unpacking chan struct{} // holds a token for each batch whose JSON is in memory

	mu         sync.Mutex
	timer      *time.Timer
	spool      *spool.Spool // nil until Attach, and constant from then on
	deliveries []*delivery
	tasks      int // goroutines
	lastSealed time.Time

	requests       int // started so far
	newestAccepted int // the highest number of an accepted request

	window    window
	breaker   breaker
	search    search
	sizeLimit sizeLimit
	storage
	backlog
	stopping

	status   Status
	statusAt time.Time
}

// New makes a Sender with no spool, whose chunks wait for the intake.
func New(config Config, observer Observer) *Sender {
	s := &Sender{
		config:    config,
		observer:  observer,
		unpacking: make(chan struct{}, 2),
		window:    newWindow(config.MaxInFlight, config.RequestTimeout),
		search:    search{credit: initialCredit},
		sizeLimit: sizeLimit{bytes: MaxBatchBytes},
		changed:   make(chan struct{}, 1), done: make(chan struct{}),
	}
	s.client = newClient(&s.config)
	s.timer = time.AfterFunc(time.Hour, func() { s.update(func() {}) })
	s.update(func() {})
	return s
}

// Attach gives the sender its spool, and has it send what that holds. Only the first spool counts.
func (s *Sender) Attach(store *spool.Spool) {
	s.update(func() {
		if s.spool == nil {
			s.spool = store
		}
	})
}

// BatchLimit is the most JSON that the next batch should hold.
func (s *Sender) BatchLimit() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sizeLimit.bytes
}

// Pack compresses a JSON array of entries.
func (s *Sender) Pack(json []byte, entries int) Payload {
	return s.config.Compression.Pack(json, entries)
}

// Deliver takes a batch and returns at once. It calls settle for each entry
// exactly once, in runs, from any goroutine; settle must not call the Sender.
// Entries that are unsettled when the context ends are handed back.
func (s *Sender) Deliver(ctx context.Context, b Batch, settle func(from, to int, outcome Outcome)) {
	s.update(func() {
		sealed := time.Now()
		if !b.Read.IsZero() && sealed.Sub(b.Read) > redateAfter/10 {
			// Its chunk has waited for room half-way through.
			sealed = b.Read
		}
		// The time names the batch in the spool, so no two have the same.
		s.lastSealed = later(sealed, s.lastSealed.Add(1))
		d := newDelivery(b, s.lastSealed)
		d.fresh, d.settle = true, settle
		s.watch(ctx, d)
		s.deliveries = append(s.deliveries, d)
		if ctx.Err() != nil {
			s.withdraw(d)
		}
	})
}

// update makes a change under the lock, and then a pass of the scheduler.
func (s *Sender) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.survive(change)
	s.survive(s.schedule)
}

func (s *Sender) schedule() {
	c := &clock{now: time.Now()}
	s.window.timeOut(c)
	s.abortHung(c)
	s.expire(c)
	s.startRequests(c)
	s.store(c)
	s.trim(c)
	s.deliveries = slices.DeleteFunc(s.deliveries, func(d *delivery) bool { return len(d.parts) == 0 && len(d.items) == 0 && !d.storing })
	s.read(c)
	if !s.retired {
		s.report(c)
	}
	if c.next.IsZero() {
		s.timer.Stop()
	} else {
		s.timer.Reset(c.next.Sub(c.now))
	}
	s.noteStop()
}

// spawn runs work in a goroutine, without the lock, and then done as an update.
func (s *Sender) spawn(work, done func()) {
	s.tasks++
	go func() {
		s.survive(work)
		s.update(func() {
			s.tasks--
			done()
		})
	}()
}

// survive reports a panic, which would otherwise end the host.
func (s *Sender) survive(work func()) { Survive(work, s.observer.Panicked) }

// Survive runs work, and gives any panic in it to report.
func Survive(work func(), report func(error)) {
	defer func() {
		if cause := recover(); cause != nil {
			report(fmt.Errorf("%v\n%s", cause, debug.Stack()))
		}
	}()
	work()
}
