package spool

import (
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

// A medium is where the bodies lie. Any goroutine may call it.
type medium interface {
	// write may use the disk's reserve if it is told to.
	write(item Item, body []byte, useReserve bool) error
	read(Item) ([]byte, error)
	remove(Item) error
	// quarantine takes a damaged batch out of the spool, and says where it is now.
	quarantine(Item) string
	list(each func(Item)) error
	// cost is the space that a batch takes.
	cost(Item) int64
}

// A store holds the batches of one identity, in one folder or in memory. The process
// has a single store for each, so senders from before and after a reload share its leases.
type store struct {
	medium medium
	folder *folder // nil in memory
	memory *memory // nil in a folder

	// listing keeps a scan, which counts, apart from writes and removals, which share it.
	listing sync.RWMutex

	mu              sync.Mutex // never held while the disk is used
	index           index
	leased          map[Item]struct{}
	oldestPostponed Item // afterAll for none
	unreadable      int  // entries, since the last scan from the start
	entries         int
	bytes           int64
	wake            chan<- struct{} // of the Spool that reads the store
}

func newStore(m medium) *store {
	return &store{medium: m, index: index{horizon: afterAll}, leased: map[Item]struct{}{}, oldestPostponed: afterAll}
}

func (s *store) setReader(wake chan<- struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wake = wake
	signal(wake)
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// add counts and leases a batch that is about to be written. The caller holds listing until it is.
func (s *store) add(item Item) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.leased[item] = struct{}{}
	s.count(item, +1)
}

// write follows add.
func (s *store) write(item Item, body []byte, useReserve bool) error {
	err := s.medium.write(item, body, useReserve)
	if err != nil {
		s.forget(item)
	}
	return err
}

// put stores and leases a batch, whatever the limit.
func (s *store) put(b Batch) (Lease, error) {
	item := itemFor(b)
	s.listing.RLock()
	defer s.listing.RUnlock()
	s.add(item)
	return Lease{item, s}, s.write(item, b.Body, true)
}

func (s *store) forget(item Item) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.leased, item)
	s.count(item, -1)
}

func (s *store) count(item Item, sign int) {
	s.entries += sign * item.Entries()
	s.bytes += int64(sign) * s.medium.cost(item)
}

// take leases the oldest batch that waits, unless wanted says no.
func (s *store) take(wanted func(Item) bool) (Lease, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.index.items) == 0 || !wanted(s.index.items[0]) {
		return Lease{}, false
	}
	item := s.index.items[0]
	s.index.items = s.index.items[1:]
	s.leased[item] = struct{}{}
	return Lease{item, s}, true
}

func (s *store) takeRandom() (Lease, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.index.items) == 0 {
		return Lease{}, false
	}
	at := rand.N(len(s.index.items))
	item := s.index.items[at]
	s.index.items = slices.Delete(s.index.items, at, at+1)
	s.leased[item] = struct{}{}
	return Lease{item, s}, true
}

// refill lists the medium if the index has run out before the batches have.
func (s *store) refill() error {
	s.mu.Lock()
	needed := s.index.needsScan()
	s.mu.Unlock()
	if !needed {
		return nil
	}
	return s.scan(false)
}

// scan counts the batches and fills the index. From the start, it also finds
// postponed batches and files that were moved in.
func (s *store) scan(fromStart bool) error {
	s.listing.Lock()
	defer s.listing.Unlock()

	s.mu.Lock()
	from := s.index.horizon
	if fromStart {
		from = beforeAll
		s.index.items = nil
		s.oldestPostponed = afterAll
		s.unreadable = 0
	}
	s.index.horizon = afterAll
	// A leased batch counts until its holder removes it, even if its file is gone.
	leased := maps.Clone(s.leased)
	s.mu.Unlock()

	var entries int
	var bytes int64
	add := func(item Item) {
		entries += item.Entries()
		bytes += s.medium.cost(item)
	}
	for item := range leased {
		add(item)
	}
	err := s.medium.list(func(item Item) {
		if _, counted := leased[item]; counted {
			return
		}
		add(item)
		s.mu.Lock()
		defer s.mu.Unlock()
		if _, taken := s.leased[item]; !taken && item.compare(from) > 0 {
			s.index.insert(item)
		}
	})

	s.mu.Lock()
	defer s.mu.Unlock()
	signal(s.wake)
	if err != nil {
		// Whatever was not listed counts as postponed, so the listing is tried again.
		s.notePostponed(Item{sealed: time.Now().UnixNano()})
		return err
	}
	s.entries = entries
	s.bytes = bytes
	return nil
}

func (s *store) notePostponed(item Item) {
	if item.compare(s.oldestPostponed) < 0 {
		s.oldestPostponed = item
	}
}

// addTo adds what the store holds to a Spool's figures.
func (s *store) addTo(stats *Stats) {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats.Entries += s.entries
	stats.Unreadable += s.unreadable
	stats.Bytes += s.bytes
	stats.Takeable = stats.Takeable || len(s.index.items) > 0 || s.index.needsScan()
	stats.Postponed = stats.Postponed || s.oldestPostponed != afterAll
}

func (s *store) stats() (stats Stats) {
	s.addTo(&stats)
	return stats
}

// oldest is afterAll if no batch is known.
func (s *store) oldest() Item {
	s.mu.Lock()
	defer s.mu.Unlock()
	oldest := s.oldestPostponed
	if len(s.index.items) > 0 && s.index.items[0].compare(oldest) < 0 {
		oldest = s.index.items[0]
	}
	for item := range s.leased {
		if item.compare(oldest) < 0 {
			oldest = item
		}
	}
	return oldest
}

// next is the batch that take would offer, or afterAll.
func (s *store) next() Item {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.index.items) == 0 {
		return afterAll
	}
	return s.index.items[0]
}

// takeableEntries stops counting at limit.
func (s *store) takeableEntries(limit int) (entries int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, item := range s.index.items {
		entries += item.Entries()
		if entries >= limit {
			break
		}
	}
	return entries
}
