package sender

import (
	"time"

	"datadoglogs/sender/spool"
)

const (
	// smallBatch is the most entries of a batch that is merged with others. Larger
	// ones go out as they are, which costs no compression.
	smallBatch = MaxEntries / 4

	// Postponed batches are looked at again when nothing else waits: after relistAfter,
	// or after maxSuspectBackoff if they would only be crowded out again.
	relistAfter = time.Second

	// Where flushes block, the chunks of one flush reach the spool within mergeLull of
	// each other. A part-filled batch waits for them, for at most maxMergeWait.
	mergeLull    = 50 * time.Millisecond
	maxMergeWait = 500 * time.Millisecond

	// maxUncompressed is what the spool may hold while batches enter it uncompressed.
	maxUncompressed = 8 << 20

	expiryInterval = 500 * time.Millisecond
)

// readBacklog is the one reader of the spool. It takes a batch only once that may be
// sent, so memory does not grow with the backlog, and as many as possible are merged.
func (s *Sender) readBacklog() {
	listed := time.Now()
	for s.awaitBacklog(&listed) {
		if s.config.SpoolFirst {
			s.awaitFullBatch()
		}
		r := &request{queue: backlogQueue, size: requestOverhead}
		ctx, err := s.limiter.Acquire(s.running, s.sending, r)
		if err != nil {
			sleep(s.running, relistAfter)
			continue
		}
		leases := s.takeLeases(r.isProbe)
		if len(leases) == 0 {
			s.limiter.Cancel(r)
			continue
		}
		b := &batch{queue: backlogQueue, permit: &permit{r, ctx}, sealed: leases[0].Sealed(), created: leases[len(leases)-1].Sealed()}
		b.setLeases(leases)
		s.limiter.Resize(r, b.size())
		s.spawn(func() { s.deliver(b) })
	}
}

// awaitBacklog returns true when there is a batch to take, and false when the sender stops.
func (s *Sender) awaitBacklog(listed *time.Time) bool {
	for s.running.Err() == nil {
		if err := s.spool.Refill(); err != nil {
			s.observer.SpoolFailed(err)
		}
		s.reportStatus()
		stats := s.spool.Stats()
		if stats.Takeable {
			return true
		}

		var lookAgain <-chan time.Time
		if stats.Postponed && s.shouldRelist(time.Since(*listed)) {
			*listed = time.Now()
			if err := s.spool.Relist(); err != nil {
				s.observer.SpoolFailed(err)
			}
			continue
		} else if stats.Postponed {
			lookAgain = time.After(relistAfter)
		}
		select {
		case <-s.spool.Changed():
		case <-lookAgain:
		case <-s.running.Done():
		}
	}
	return false
}

func (s *Sender) shouldRelist(sinceLast time.Duration) bool {
	return sinceLast >= maxSuspectBackoff || sinceLast >= relistAfter && !s.limiter.Health().crowded
}

func (s *Sender) awaitFullBatch() {
	before := 0
	for range maxMergeWait / mergeLull {
		entries := s.spool.TakeableEntries(MaxEntries)
		if entries >= MaxEntries || entries == before || !sleep(s.running, mergeLull) {
			return
		}
		before = entries
	}
}

// takeLeases returns the oldest batch, with those that follow it if they can be merged.
// A probe takes one at random, as the oldest may be the cause of the failures.
func (s *Sender) takeLeases(isProbe bool) []spool.Lease {
	var first spool.Lease
	var found bool
	if isProbe {
		first, found = s.spool.TakeRandom()
	} else {
		first, found = s.spool.Take(func(spool.Item) bool { return true })
	}
	if !found {
		return nil
	}
	leases := []spool.Lease{first}
	if isProbe || !s.isMergeable(first.Item) {
		return leases
	}

	// New times make entries longer. A merged batch that grew too large would be split, and merged again.
	const roomForTimes = 100 * MaxEntries
	limit := min(s.sizeLimit.get(), MaxBatchBytes-roomForTimes)
	entries, jsonSize := first.Entries(), first.JSONSize()
	for {
		next, found := s.spool.TakeBeside(first, func(item spool.Item) bool {
			return s.isMergeable(item) && entries+item.Entries() <= MaxEntries && jsonSize+item.JSONSize() <= limit
		})
		if !found {
			return leases
		}
		leases = append(leases, next)
		entries += next.Entries()
		jsonSize += next.JSONSize()
	}
}

// isMergeable also holds for a batch that has to be compressed anew in any case.
func (s *Sender) isMergeable(item spool.Item) bool {
	return item.Entries() <= smallBatch || Codec(item.Encoding()) != s.config.Compression.Codec
}

func (s *Sender) acknowledgesFromSpool() bool { return s.config.SpoolFirst && !s.config.WaitForIntake }

// firstCompression spends little on a new batch that will be merged with others, and so compressed anew.
func (s *Sender) firstCompression(entries, jsonSize int) Compression {
	isHalfEmpty := entries <= MaxEntries/2 && jsonSize <= s.BatchLimit()/2
	switch {
	case !s.acknowledgesFromSpool() || !isHalfEmpty:
		return s.config.Compression
	case s.spool.Stats().Bytes < min(maxUncompressed, s.spool.Limit()/4):
		return Compression{Codec: None}
	case s.config.Compression.Codec != Gzip:
		return s.config.Compression
	default:
		return Compression{Codec: Zstd, Level: 1}
	}
}

// expireBacklog applies retry_timeout to the batches that have no goroutine. It counts
// the time that they wait in an outage, and not their wait for a healthy link.
func (s *Sender) expireBacklog() {
	for sleep(s.running, expiryInterval) {
		health := s.limiter.Health()
		hasExpired := func(item spool.Item) bool {
			return health.down && time.Since(later(item.Sealed(), health.downSince)) >= s.config.RetryTimeout
		}
		for {
			lease, found := s.spool.Take(hasExpired)
			if !found {
				break
			}
			b := &batch{}
			b.setLeases([]spool.Lease{lease})
			s.drop(b, Drop{Reason: ReasonTimedOut})
		}
	}
}
