package batcher

import (
	"context"
	"runtime"
	"sync"
)

// A Budget bounds what several Batchers hold together. Half of its bytes are
// split evenly among them, so a stuck one cannot starve the rest, and half go to
// whoever asks first. Its batches, each of which may hold a connection, are split evenly.
type Budget struct {
	bytes, batches int
	packers        chan struct{} // holds a token for each batch being compressed

	mu     sync.Mutex // guards shares, and the counts in each
	shares map[*share]struct{}
}

// NewBudget bounds the bytes in batches, as JSON or compressed, and their number.
func NewBudget(bytes, batches int) *Budget {
	// One filler keeps no more compressors than this busy.
	const mostPackers = 4
	return &Budget{
		bytes:   bytes,
		batches: batches,
		packers: make(chan struct{}, min(runtime.GOMAXPROCS(0), mostPackers)),
		shares:  map[*share]struct{}{},
	}
}

type share struct {
	budget      *Budget
	mostBatches int
	freed       chan struct{}

	held, batches int
	waiting       bool
}

func (b *Budget) join(mostBatches int) *share {
	s := &share{budget: b, mostBatches: mostBatches, freed: make(chan struct{}, 1)}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.shares[s] = struct{}{}
	return s
}

func (s *share) leave() {
	s.budget.mu.Lock()
	defer s.budget.mu.Unlock()
	delete(s.budget.shares, s)
}

// reserve waits for room for one more batch, and takes up to wanted bytes for
// it. One goroutine calls it.
func (s *share) reserve(ctx context.Context, wanted int) (int, error) {
	for ctx.Err() == nil {
		if taken := s.take(wanted); taken > 0 {
			return taken, nil
		}
		select {
		case <-s.freed:
		case <-ctx.Done():
		}
	}
	return 0, ctx.Err()
}

func (s *share) take(wanted int) int {
	b := s.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	common := b.bytes / 2
	own := common / len(b.shares)
	for other := range b.shares {
		common -= max(other.held-own, 0)
	}
	free := max(own-s.held, 0) + max(common, 0)
	// A smaller batch is better than none only where the share itself is small.
	s.waiting = free < min(wanted, own/2) || s.batches >= min(s.mostBatches, max(b.batches/len(b.shares), 2))
	if s.waiting {
		return 0
	}
	taken := min(wanted, free)
	s.held += taken
	s.batches++
	return taken
}

// adjust never waits: an entry may exceed a small reservation, and two halves
// compress a little worse than their whole.
func (s *share) adjust(bytes int) { s.change(bytes, 0) }

// endBatch makes room for another batch. The bytes are given back by adjust.
func (s *share) endBatch() { s.change(0, -1) }

func (s *share) change(bytes, batches int) {
	s.budget.mu.Lock()
	defer s.budget.mu.Unlock()
	s.held += bytes
	s.batches += batches
	for other := range s.budget.shares {
		if other.waiting {
			signal(other.freed)
		}
	}
}
