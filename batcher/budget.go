package batcher

import (
	"context"
	"runtime"
	"sync"
)

// A Budget bounds the memory that batchers and spools hold together. Half of it
// is split evenly among them, so a stuck one cannot starve the rest, and half
// goes to whoever asks first.
type Budget struct {
	bytes   int
	packers chan struct{} // holds a token for each batch being compressed

	mu     sync.Mutex // guards shares, and the counts in each
	shares map[*Share]struct{}
}

// NewBudget bounds the bytes in batches, as JSON or compressed.
func NewBudget(bytes int) *Budget {
	return &Budget{
		bytes:   bytes,
		packers: make(chan struct{}, runtime.GOMAXPROCS(0)),
		shares:  map[*Share]struct{}{},
	}
}

// A Share is one user's part of a Budget.
type Share struct {
	budget *Budget
	freed  chan struct{}

	held    int
	waiting bool
}

// Join adds a share, until its Leave.
func (b *Budget) Join() *Share {
	s := &Share{budget: b, freed: make(chan struct{}, 1)}
	s.change(func() { b.shares[s] = struct{}{} })
	return s
}

// Leave gives the share to the others.
func (s *Share) Leave() { s.change(func() { delete(s.budget.shares, s) }) }

// Size is that of the whole budget.
func (s *Share) Size() int { return s.budget.bytes }

// Limit is the most that the share may hold now.
func (s *Share) Limit() int {
	s.budget.mu.Lock()
	defer s.budget.mu.Unlock()
	free, _ := s.room()
	return s.held + free
}

// Hold says how much the share holds.
func (s *Share) Hold(bytes int) { s.change(func() { s.held = bytes }) }

// adjust never waits, as an entry may exceed a small reservation.
func (s *Share) adjust(bytes int) { s.change(func() { s.held += bytes }) }

func (s *Share) room() (free, own int) {
	common := s.budget.bytes / 2
	own = common / max(len(s.budget.shares), 1)
	for other := range s.budget.shares {
		common -= max(other.held-own, 0)
	}
	return max(own-s.held, 0) + max(common, 0), own
}

// reserve waits for room for one more batch, and takes up to wanted bytes for
// it. One goroutine calls it.
func (s *Share) reserve(ctx context.Context, wanted int) (int, error) {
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

func (s *Share) take(wanted int) int {
	s.budget.mu.Lock()
	defer s.budget.mu.Unlock()
	free, own := s.room()
	// A smaller batch is better than none only where the share itself is small.
	s.waiting = free < min(wanted, own/2)
	if s.waiting {
		return 0
	}
	taken := min(wanted, free)
	s.held += taken
	return taken
}

func (s *Share) change(apply func()) {
	s.budget.mu.Lock()
	defer s.budget.mu.Unlock()
	apply()
	for other := range s.budget.shares {
		if other.waiting {
			signal(other.freed)
		}
	}
}
