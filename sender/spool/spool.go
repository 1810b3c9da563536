// Package spool stores batches that cannot be delivered now, in folders or in
// memory, and hands them back oldest first. It knows nothing of HTTP.
//
// A store holds the batches that one section wrote. A Spool is a running section's
// view: the store that it writes to, and the older ones that it has adopted. The
// Registry outlives a hot reload, and gives each Spool its stores.
package spool

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// ErrFull means that the spool has reached its limit.
var ErrFull = errors.New("the spool is full")

// ErrNotOpen means that the spool has no store to write to yet. The Registry reports why.
var ErrNotOpen = errors.New("the spool is not open")

// Limits say how much a spool holds, in all its stores together.
type Limits struct {
	Bytes      int64 // 0, in memory, for whatever the budget allows
	DropOldest bool  // make room, instead of returning ErrFull
}

// An Overdraft is how far a batch may take the spool past its limit.
type Overdraft int64

// A reload waits until no chunk is open. Its overdraft is fixed, so that repeated
// reloads cannot add up. An exit would lose the chunks that it leaves open.
const (
	NoOverdraft     Overdraft = 0
	ReloadOverdraft Overdraft = 32 << 20
	ExitOverdraft   Overdraft = 1 << 60
)

// A Spool may be used by any number of goroutines. Only Put, Reject, Refill and Relist wait for the disk.
type Spool struct {
	limits Limits
	onDisk bool
	wake   chan struct{}

	writeFailed atomic.Bool // the last write did

	mu      sync.Mutex
	own     *store   // nil until it is open
	stores  []*store // the own one and those adopted; never changed in place
	opening int      // places that the Registry has yet to look at
}

// OnDisk reports whether what is put outlasts the process.
func (s *Spool) OnDisk() bool { return s.onDisk }

// WritesToDisk is OnDisk, unless the folder cannot be used now.
func (s *Spool) WritesToDisk() bool { return s.Path() != "" && !s.writeFailed.Load() }

// Changed is signalled when there may be something new to take. One goroutine waits on it.
func (s *Spool) Changed() <-chan struct{} { return s.wake }

func (s *Spool) attach(added *store, isOwn bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if isOwn {
		s.own = added
	}
	if !slices.Contains(s.stores, added) {
		s.stores = append(slices.Clip(s.stores), added)
	}
	added.setReader(s.wake)
}

func (s *Spool) addOpening(places int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.opening += places
}

func (s *Spool) attached() (own *store, all []*store) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.own, s.stores
}

// Put stores a batch and leases it to the caller. It also returns the number of
// entries that were dropped to make room.
func (s *Spool) Put(b Batch, overdraft Overdraft) (lease Lease, dropped int, err error) {
	own, _ := s.attached()
	if own == nil {
		return Lease{}, 0, ErrNotOpen
	}
	item := itemFor(b)
	if s.limits.DropOldest {
		dropped = s.dropOldest(own.medium.cost(item))
	}
	own.listing.RLock()
	defer own.listing.RUnlock()
	if !s.reserve(own, item, overdraft) {
		return Lease{}, dropped, ErrFull
	}
	err = own.write(item, b.Body, overdraft > 0)
	s.writeFailed.Store(err != nil)
	return Lease{item, own}, dropped, err
}

// reserve counts a batch if there is room for it.
func (s *Spool) reserve(own *store, item Item, overdraft Overdraft) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := s.stats()
	needed := stats.Bytes + own.medium.cost(item)
	base := s.limits.Bytes
	if base == 0 {
		base = int64(own.memory.budget.Size())
	}
	// An empty spool takes one batch that is larger than its limit.
	fits := needed <= s.limit(stats) || stats.Entries == 0 && s.limits.Bytes > 0
	// Where the oldest are dropped, the limit is passed only by batches that are being sent.
	if fits || s.limits.DropOldest || overdraft > 0 && needed <= base+int64(overdraft) {
		own.add(item)
		return true
	}
	return false
}

func (s *Spool) dropOldest(needed int64) (dropped int) {
	isFull := func() bool { return s.Stats().Bytes+needed > s.limits.Bytes }
	if isFull() && s.Stats().Postponed {
		_ = s.Relist() // the reader reports a failure
	}
	for isFull() {
		_ = s.Refill()
		oldest, found := s.Take(func(Item) bool { return true })
		if !found || oldest.Remove() != nil {
			break
		}
		dropped += oldest.Entries()
	}
	return dropped
}

// Refill lists the stores of which Take has handed out all that it knew.
func (s *Spool) Refill() (err error) {
	_, stores := s.attached()
	for _, each := range stores {
		err = errors.Join(err, each.refill())
	}
	return err
}

// Relist lets postponed batches be taken again.
func (s *Spool) Relist() (err error) {
	_, stores := s.attached()
	for _, each := range stores {
		if each.stats().Postponed {
			err = errors.Join(err, each.scan(true))
		}
	}
	return err
}

// oldestStore has the oldest batch that waits. It is nil if there is no store.
func (s *Spool) oldestStore() *store {
	_, stores := s.attached()
	if len(stores) == 0 {
		return nil
	}
	return slices.MinFunc(stores, func(a, b *store) int { return a.next().compare(b.next()) })
}

// Take leases the oldest batch that waits, unless wanted says no.
func (s *Spool) Take(wanted func(Item) bool) (Lease, bool) {
	if oldest := s.oldestStore(); oldest != nil {
		return oldest.take(wanted)
	}
	return Lease{}, false
}

// TakeBeside is Take within the store of another lease, so that Replace can take both.
func (s *Spool) TakeBeside(other Lease, wanted func(Item) bool) (Lease, bool) {
	return other.store.take(wanted)
}

// TakeRandom leases any of the older batches.
func (s *Spool) TakeRandom() (Lease, bool) {
	if oldest := s.oldestStore(); oldest != nil {
		return oldest.takeRandom()
	}
	return Lease{}, false
}

// TakeableEntries counts the entries that nobody has leased, and stops at about limit.
func (s *Spool) TakeableEntries(limit int) (entries int) {
	_, stores := s.attached()
	for _, each := range stores {
		entries += each.takeableEntries(limit)
	}
	return entries
}

// Stats describe what a spool holds, leased batches too.
type Stats struct {
	Entries    int
	Unreadable int // of those, in files that could not be read
	Bytes      int64
	Takeable   bool // after Refill, Take may find a batch
	Postponed  bool // after Relist, it may find more
	Opening    bool // batches from before the start may not be counted yet
}

// Stats adds up all of the spool's stores.
func (s *Spool) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stats()
}

func (s *Spool) stats() Stats {
	stats := Stats{Opening: s.opening > 0}
	for _, each := range s.stores {
		each.addTo(&stats)
	}
	return stats
}

// InMemory counts the entries that an exit would lose.
func (s *Spool) InMemory() (entries int) {
	_, stores := s.attached()
	for _, each := range stores {
		if each.memory != nil {
			entries += each.stats().Entries
		}
	}
	return entries
}

// Limit is the most that the spool may hold now.
func (s *Spool) Limit() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.limit(s.stats())
}

func (s *Spool) limit(stats Stats) int64 {
	if s.limits.Bytes > 0 || s.own == nil {
		return s.limits.Bytes
	}
	adopted := stats.Bytes - s.own.stats().Bytes
	return adopted + int64(s.own.memory.budget.Limit())
}

// Oldest returns when the oldest batch was sealed, or the zero time if none is known.
func (s *Spool) Oldest() time.Time {
	_, stores := s.attached()
	oldest := afterAll.sealed
	for _, each := range stores {
		oldest = min(oldest, each.oldest().sealed)
	}
	if oldest == afterAll.sealed {
		return time.Time{}
	}
	return time.Unix(0, oldest)
}

// Path is the folder that the spool writes to. It is empty in memory, and until the folder is open.
func (s *Spool) Path() string {
	own, _ := s.attached()
	if own == nil || own.folder == nil {
		return ""
	}
	return own.folder.path
}
