package sender

import (
	"context"
	"errors"
	"sync"
	"time"

	"datadoglogs/sender/spool"
)

const (
	// spoolAfter is how long a chunk waits for the intake before its batch is
	// spooled. It ends before Fluent Bit's next flush, which by default is 1 s later.
	spoolAfter = 800 * time.Millisecond

	// spoolHeadStart is how long a flush that blocks waits for the spool before its batch is sent as it is.
	spoolHeadStart = 100 * time.Millisecond

	// maxWrites batches try the spool at once, and each tries again after writeBackoff.
	maxWrites    = 8
	writeBackoff = 250 * time.Millisecond
)

// openChunks are the chunks that wait for a batch.
type openChunks struct {
	ctx    context.Context // when it ends, they are handed back
	settle func(Outcome)   // nil once it has been called

	overdue    *time.Timer
	wait       time.Duration      // for which that was set
	written    chan spool.Lease   // nil until the batch is overdue; closed if the write is given up
	stopWrite  context.CancelFunc // gives it up
	isolated   chan struct{}      // closed for an entry that may be spooled whatever the gate says
	isolateNow sync.Once
}

func newOpenChunks(ctx context.Context, settle func(Outcome), wait time.Duration) *openChunks {
	return &openChunks{ctx: ctx, settle: settle, overdue: time.NewTimer(wait), wait: wait, isolated: make(chan struct{})}
}

func (c *openChunks) settleOnce(outcome Outcome) {
	if settle := c.settle; settle != nil {
		c.settle = nil
		settle(outcome)
	}
}

func (c *openChunks) makeOverdue() {
	if c.written == nil {
		c.wait = 0
		c.overdue.Reset(0)
	}
}

// isolate keeps one refused entry from holding its chunks, and so its input, for hours.
func (c *openChunks) isolate() { c.isolateNow.Do(func() { close(c.isolated) }) }

// attemptWithOpenChunks sends a batch once. Meanwhile it moves the batch to the
// spool if that is overdue, and hands it back if its chunks are wanted.
func (s *Sender) attemptWithOpenChunks(b *batch) attempt {
	sending, withdraw := context.WithCancel(s.sending)
	defer withdraw()
	waiting, stopWaiting := context.WithCancelCause(s.running)
	defer stopWaiting(nil)
	done := make(chan attempt, 1)
	// The request gets a copy, as the loop below changes the batch when the spool takes over.
	sent := *b
	go func() { done <- s.send(waiting, sending, &sent) }()

	chunks := b.chunks
	for {
		select {
		case a := <-done:
			return a
		case <-chunks.overdue.C:
			s.startWrite(b)
		case lease, ok := <-chunks.written:
			if !ok {
				// The write has panicked, and the intake is the only way out.
				chunks.written = make(chan spool.Lease)
				chunks.stopWrite = nil
				continue
			}
			b.chunks = nil
			b.setLeases([]spool.Lease{lease})
			chunks.stopWrite()
			chunks.settleOnce(Spooled)
			// A request in flight goes on. One that still waits would keep the body in memory.
			stopWaiting(errRequeue)
			return <-done
		case <-chunks.ctx.Done():
			stopWaiting(nil)
			withdraw()
			a := <-done
			if !a.accepted() {
				a.err = chunks.ctx.Err()
			}
			return a
		}
	}
}

// startWrite uses a goroutine, so that a disk that hangs keeps the batch neither from the intake nor from its chunks.
func (s *Sender) startWrite(b *batch) {
	chunks, stored := b.chunks, b.forSpool()
	if chunks.wait > 0 {
		s.spoolImmediately.Store(true)
	}
	ctx, cancel := context.WithCancel(context.Background())
	written := make(chan spool.Lease, 1)
	chunks.stopWrite = cancel
	chunks.written = written
	s.spawn(func() {
		defer close(written)
		s.addOverdue(chunks, overdueBatch{entries: stored.Entries, bytes: len(stored.Body), sealed: stored.Sealed})
		defer s.removeOverdue(chunks)
		if lease, ok := s.write(ctx, stored, chunks.isolated); ok {
			written <- lease
		}
	})
}

// write waits until the batch may enter the spool and finds room there, or until the context ends.
func (s *Sender) write(ctx context.Context, b spool.Batch, isolated <-chan struct{}) (lease spool.Lease, ok bool) {
	for !ok {
		select {
		case <-s.gate.opened():
		case <-isolated:
		case <-ctx.Done():
			return lease, false
		}
		select {
		case s.writing <- struct{}{}:
		case <-ctx.Done():
			return lease, false
		}
		lease, ok = s.tryWrite(ctx, b)
	}
	return lease, true
}

// tryWrite pauses after a failure before it gives its token back, which paces all other batches too.
func (s *Sender) tryWrite(ctx context.Context, b spool.Batch) (spool.Lease, bool) {
	defer func() { <-s.writing }()
	if ctx.Err() != nil {
		return spool.Lease{}, false
	}
	lease, dropped, err := s.spool.Put(b, s.gate.overdraft())
	if dropped > 0 {
		s.observer.Dropped(Drop{Reason: ReasonOverflow, Entries: dropped})
	}
	if err == nil {
		return lease, true
	}
	if !errors.Is(err, spool.ErrNotOpen) {
		s.observer.SpoolFailed(err)
	}
	sleep(ctx, writeBackoff)
	return spool.Lease{}, false
}

// undoWrite is for a batch that has ended before the spool took it over.
func (s *Sender) undoWrite(chunks *openChunks) {
	chunks.overdue.Stop()
	if chunks.stopWrite == nil {
		return
	}
	chunks.stopWrite()
	if lease, ok := <-chunks.written; ok {
		if err := lease.Remove(); err != nil {
			s.observer.SpoolFailed(err)
		}
	}
}

// unlessHandedBack runs work that waits for the disk. It stops waiting, and returns
// false, if the batch's chunks are wanted back.
func (s *Sender) unlessHandedBack(b *batch, work func()) bool {
	var wantedBack <-chan struct{}
	if !b.spooled() {
		wantedBack = b.chunks.ctx.Done()
	}
	finished := make(chan struct{})
	s.spawn(func() {
		defer close(finished)
		work()
	})
	select {
	case <-finished:
		return true
	case <-wantedBack:
		return false
	}
}

// pauseOutsideQueue is for a batch that can wait neither at the limiter nor in the spool.
func (s *Sender) pauseOutsideQueue(b *batch) {
	if b.queue == suspectQueue {
		b.chunks.isolate()
	}
	sleep(b.chunks.ctx, time.Second)
}

// sleep reports whether the whole time has passed.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
		return true
	case <-ctx.Done():
		return false
	}
}
