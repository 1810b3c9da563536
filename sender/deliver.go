package sender

import (
	"errors"
	"time"

	"datadoglogs/sender/spool"
)

// deliver is a batch's whole life. Each case returns, leaves the batch empty (split, drop,
// remove and reject), or leads to another attempt.
func (s *Sender) deliver(b *batch) {
	defer s.releaseBatch(b)
	for b.Entries > 0 && !s.belongsToReader(b) {
		a := s.attempt(b)
		if a.err == nil && !a.accepted() {
			s.noteFailure(b, a)
		}

		switch {
		// No response.
		case errors.Is(a.err, errRequeue):
			// It is tried again at once.
		case errors.Is(a.err, errTooLarge):
			s.split(b, nil, false)
		case errors.Is(a.err, errRetryTimeout):
			s.drop(b, Drop{Reason: ReasonTimedOut})
		case errors.Is(a.err, errCorrupt):
			s.drop(b, Drop{Reason: ReasonCorrupt, Err: a.err})
		case errors.Is(a.err, errCrowdedOut) && !b.spooled():
			s.pauseOutsideQueue(b)
		case errors.Is(a.err, errCrowdedOut), errors.Is(a.err, errPanicked):
			b.postpone()
			return
		case a.err != nil:
			// The sender stops, the chunks are wanted back, or a spooled batch has lost its place among the fresh.
			return

		// Accepted.
		case a.accepted() && a.isSample():
			s.removeSample(b, a.sample)
		case a.accepted():
			s.noteAcceptance(b, a)
			s.remove(b, Accepted)

		// Failed.
		case b.shouldSplit(a):
			s.split(b, b.bisect(a), !a.refused())
		case b.shouldShorten(a):
			b.shorten(a)
		case b.shouldReject(a):
			s.reject(b, a.response)
		case s.hasTimedOut(b):
			s.drop(b, Drop{Reason: ReasonTimedOut})
		default:
			s.backOff(b, a)
		}
		s.reportStatus()
	}
}

// belongsToReader holds for a spooled batch of which nothing is known that the spool
// would forget. The reader merges it with others, and memory stays flat in an outage.
func (s *Sender) belongsToReader(b *batch) bool {
	if !b.spooled() || b.permit != nil || b.failures > 0 || b.bisection != nil {
		return false
	}
	return b.queue != freshQueue || s.config.SpoolFirst
}

// noteFailure keeps the facts that the decisions below rest on.
func (s *Sender) noteFailure(b *batch, a attempt) {
	if !a.health.probing {
		b.failures++
	}
	b.unanswered = a.status == 0
	// retry_timeout does not count a bisection, until an entry is known to be the cause.
	if b.failingSince.IsZero() && (b.queue == suspectQueue || b.bisection == nil && !a.refused()) {
		b.failingSince = a.began
	}
	if a.isSample() {
		b.failedSamples++
	} else if a.mayBlamePayload() {
		b.evidence.add(a.health.controls, a.tooLarge() && s.sizeLimit.explains413(a.payload.JSONSize))
	}
}

func (s *Sender) noteAcceptance(b *batch, a attempt) {
	if b.shortenTo > 0 {
		s.observer.Truncated(b.tag())
	}
	if b.queue == freshQueue && time.Since(b.created) < spoolAfter {
		s.spoolImmediately.Store(false)
	}
	if b.bisection == nil {
		return
	}
	b.bisection.noteAccepted()
	// After a wait, it may be the intake that has changed.
	if b.bisection.tooLarge > 0 && a.began.Sub(b.bisection.at) < time.Second {
		s.sizeLimit.shrink(b.bisection.tooLarge)
	}
}

// shouldSplit never holds while the intake takes nothing, so that batches are not left as single entries.
func (b *batch) shouldSplit(a attempt) bool {
	if b.Entries == 1 || a.isSample() || a.health.probing || !a.mayBlamePayload() {
		return false
	}
	return a.refused() || b.suspected() && b.evidence.tries >= triesToSplit
}

func (b *batch) bisect(a attempt) *bisection {
	halves := newBisection(b.bisection, b.side)
	if a.tooLarge() {
		halves.tooLarge = a.payload.JSONSize
	}
	return halves
}

// shouldShorten needs evidence for the first cut. Further ones follow at each 413.
func (b *batch) shouldShorten(a attempt) bool {
	if b.Entries > 1 || !a.tooLarge() || a.payload.JSONSize/2 < MinEntryBytes {
		return false
	}
	return b.evidence.provesTooLarge() || b.shortenTo > 0 && (b.evidence.oversized > 0 || !a.health.probing)
}

// shorten changes only what is sent. The whole entry is kept until a shorter one is accepted.
func (b *batch) shorten(a attempt) {
	b.shortenTo = a.payload.JSONSize / 2
	b.evidence = evidence{}
	b.backoff = backoff{}
}

func (b *batch) shouldReject(a attempt) bool {
	if b.Entries > 1 || !a.mayBlamePayload() || !b.evidence.conclusive() {
		return false
	}
	return a.refused() || time.Since(b.sealed) >= keepFor || a.health.suspects >= maxKept
}

func (s *Sender) hasTimedOut(b *batch) bool {
	return s.config.RetryTimeout > 0 && !b.failingSince.IsZero() && time.Since(b.failingSince) >= s.config.RetryTimeout
}

// backOff chooses when and where the batch waits for its next attempt.
func (s *Sender) backOff(b *batch, a attempt) {
	b.queue = backlogQueue
	b.isRetry = !a.refused()
	b.backoff = fixedBackoff(max(exponential(b.failures, maxBackoff), a.retryAfter))
	if !b.spooled() {
		b.chunks.makeOverdue()
	}
	if b.Entries == 1 && (a.refused() || b.suspected() && a.mayBlamePayload()) {
		s.treatAsSuspect(b)
	}
}

func (s *Sender) treatAsSuspect(b *batch) {
	b.queue = suspectQueue
	b.backoff = b.evidence.backoff()
	switch {
	case !b.suspected() || b.evidence.tries < triesToIsolate || b.evidence.oversized > 0:
	case !b.spooled():
		b.chunks.isolate()
	case !b.isolated:
		b.isolated = true
		s.isolated.Add(1)
	}
}

// reject gives an entry up, once it has been written to the file of rejected entries.
func (s *Sender) reject(b *batch, last response) {
	entries, err := s.readEntries(b)
	if err != nil {
		b.backoff = fixedBackoff(maxBackoff)
		return
	}
	rejection := spool.Rejection{Time: time.Now().UTC(), Status: last.status, Reason: last.reason, Tag: b.tag(), Entry: entries[0]}
	drop := Drop{Reason: ReasonRefused}
	finished := s.unlessHandedBack(b, func() { drop.File, drop.Err = s.spool.Reject(rejection) })
	switch {
	case !finished:
	case drop.Err != nil:
		// Nothing else would keep the entry.
		s.observer.SpoolFailed(drop.Err)
		b.backoff = fixedBackoff(maxSuspectBackoff)
	default:
		s.drop(b, drop)
	}
}

// drop gives a batch up, and reports each tag's share of it.
func (s *Sender) drop(b *batch, drop Drop) {
	runs := b.tags
	if len(runs) == 0 {
		runs = []TagRun{{Entries: b.Entries}}
	}
	for _, run := range runs {
		drop.Tag = run.Tag
		drop.Entries = run.Entries
		s.observer.Dropped(drop)
	}
	s.remove(b, Dropped)
}

// remove ends a batch that is not to be sent again.
func (s *Sender) remove(b *batch, outcome Outcome) {
	if !b.spooled() {
		b.chunks.settleOnce(outcome)
	}
	if err := spool.RemoveAll(b.leases); err != nil {
		s.observer.SpoolFailed(err)
	}
	b.setLeases(nil)
}

// postpone leaves a spooled batch to a later round of the reader.
func (b *batch) postpone() {
	for _, lease := range b.leases {
		lease.Postpone()
	}
	b.setLeases(nil)
}

// releaseBatch ends a batch's goroutine, after a panic too. What is left of the batch goes back to the spool or to its chunks.
func (s *Sender) releaseBatch(b *batch) {
	if b.permit != nil {
		s.limiter.Cancel(b.permit.request)
	}
	for _, lease := range b.leases {
		lease.Release()
	}
	if b.isolated {
		s.isolated.Add(-1)
	}
	if !b.spooled() {
		b.chunks.settleOnce(HandedBack)
		s.undoWrite(b.chunks)
	}
	s.reportStatus()
}
