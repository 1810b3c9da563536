package sender

import (
	"bytes"
	"errors"
	"slices"
	"sync"

	"datadoglogs/sender/spool"
)

// split ends a batch, and starts a goroutine for each of its halves. Where the
// spool cannot be written, the batch stays whole and is tried again later.
func (s *Sender) split(b *batch, shared *bisection, isRetry bool) {
	middle := b.Entries / 2
	halves, err := s.divide(b,
		func(position int) bool { return position < middle },
		func(position int) bool { return position >= middle })
	if err != nil {
		s.divisionFailed(b, err)
		return
	}
	// The first half takes the failed request's place among the retries that the limiter allows.
	halves[firstHalf].isRetry = isRetry
	halves[secondHalf].side = secondHalf
	for _, half := range halves {
		half.bisection = shared
		s.spawn(func() { s.deliver(half) })
	}
}

// removeSample ends a batch of which one entry has been accepted, and starts a goroutine
// for the rest. If the rest fails again, the cause lies in it.
func (s *Sender) removeSample(b *batch, sample int) {
	pieces, err := s.divide(b, func(position int) bool { return position != sample })
	if err != nil {
		// The entry arrives twice, as if the response had been lost.
		s.divisionFailed(b, err)
		return
	}
	if b.bisection != nil {
		b.bisection.noteAccepted()
	}
	rest := pieces[0]
	// The sample counts as an accepted half, so the rest goes before the backlog.
	rest.bisection = newBisection(nil, firstHalf)
	rest.bisection.noteAccepted()
	if sample == 0 {
		rest.side = secondHalf
	}
	if rest.Entries > 1 {
		// The failure that led to the probe counts towards a split.
		rest.evidence.tries = 1
	}
	s.spawn(func() { s.deliver(rest) })
}

func (s *Sender) divisionFailed(b *batch, err error) {
	switch {
	case errors.Is(err, errRequeue):
	case errors.Is(err, errCorrupt):
		s.drop(b, Drop{Reason: ReasonCorrupt, Err: err})
	default:
		s.observer.SpoolFailed(err)
		b.failures++
		b.queue = backlogQueue
		b.backoff = fixedBackoff(maxBackoff)
	}
}

// divide makes a batch of each selection of entries. Those take over the batch's
// place in the spool, or its chunks, and the batch itself is left empty.
func (s *Sender) divide(b *batch, selections ...func(position int) bool) ([]*batch, error) {
	entries, err := s.readEntries(b)
	if err != nil {
		return nil, err
	}
	var pieces []*batch
	for _, selected := range selections {
		var chosen [][]byte
		for position, entry := range entries {
			if selected(position) {
				chosen = append(chosen, entry)
			}
		}
		payload := s.config.Compression.Pack(arrayOf(chosen...), len(chosen))
		pieces = append(pieces, &batch{
			Payload: payload, tags: b.selectTags(selected), sealed: b.sealed, created: b.created, queue: backlogQueue, unanswered: b.unanswered,
		})
	}

	if b.spooled() {
		err = replaceInSpool(b, pieces)
	} else {
		shareChunks(b, pieces)
	}
	if err != nil {
		return nil, err
	}
	b.setLeases(nil)
	return pieces, nil
}

func replaceInSpool(b *batch, pieces []*batch) error {
	var stored []spool.Batch
	for _, piece := range pieces {
		stored = append(stored, piece.forSpool())
	}
	leases, err := spool.Replace(b.leases, stored...)
	for i, lease := range leases {
		pieces[i].setLeases([]spool.Lease{lease})
	}
	return err
}

// shareChunks has the batch's chunks settled once all of its pieces are.
func shareChunks(b *batch, pieces []*batch) {
	settleWhole := b.chunks.settle
	b.chunks.settle = nil
	var mu sync.Mutex
	var outcomes []Outcome
	settlePiece := func(outcome Outcome) {
		mu.Lock()
		defer mu.Unlock()
		outcomes = append(outcomes, outcome)
		if len(outcomes) == len(pieces) {
			settleWhole(slices.Max(outcomes))
		}
	}
	for _, piece := range pieces {
		piece.sealed = spool.Nudge(piece.sealed)
		piece.chunks = newOpenChunks(b.chunks.ctx, settlePiece, 0)
	}
}

func arrayOf(entries ...[]byte) []byte {
	return slices.Concat([]byte("["), bytes.Join(entries, []byte(",")), []byte("]"))
}
