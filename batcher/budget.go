package batcher

import (
	"context"
	"runtime"
	"sync"
)

// A Budget bounds the bytes that several Batchers hold in batches, as JSON or
// compressed. Half of it is split evenly among them, so a stuck one cannot
// starve the rest, and half goes to whoever asks first.
type Budget struct {
	size    int
	packers chan struct{} // holds a token for each batch being compressed

	mu     sync.Mutex // guards shares, and held in each
	shares map[*share]struct{}
}

// NewBudget makes a budget of size bytes.
func NewBudget(size int) *Budget {
	// One filler keeps no more compressors than this busy.
	const mostPackers = 4
	return &Budget{
		size:    size,
		packers: make(chan struct{}, min(runtime.GOMAXPROCS(0), mostPackers)),
		shares:  map[*share]struct{}{},
	}
}

type share struct {
	budget *Budget
	held   int
	freed  chan struct{}
}

func (b *Budget) join() *share {
	s := &share{budget: b, freed: make(chan struct{}, 1)}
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

// reserve waits for room and takes up to wanted bytes. One goroutine calls it.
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
	common := b.size / 2
	own := common / len(b.shares)
	for other := range b.shares {
		common -= max(other.held-own, 0)
	}
	free := max(own-s.held, 0) + max(common, 0)
	// A smaller batch is better than none only where the share itself is small.
	if free < min(wanted, own/2) {
		return 0
	}
	taken := min(wanted, free)
	s.held += taken
	return taken
}

// adjust never waits: an entry may exceed a small reservation, and two halves
// compress a little worse than their whole.
func (s *share) adjust(bytes int) {
	s.budget.mu.Lock()
	defer s.budget.mu.Unlock()
	s.held += bytes
	if bytes < 0 {
		for other := range s.budget.shares {
			signal(other.freed)
		}
	}
}
