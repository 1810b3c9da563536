// Package spool stores batches that cannot be delivered now, in a folder or in
// memory, and hands them back oldest first. It knows nothing of HTTP.
//
// A batch that is put or taken is leased: it stays stored, and is handed to
// nobody else until its holder removes, releases or skips it. So a sender that
// is finishing its requests can share a spool with its successor.
package spool

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

// ErrFull means that the spool has reached its limit.
var ErrFull = errors.New("the spool is full")

// ErrDamaged means that a batch's file was missing, torn or changed. The batch has left the spool.
var ErrDamaged = errors.New("a file in the spool is damaged")

// Limits say how much a spool holds.
type Limits struct {
	Bytes      int64 // 0, in memory, for whatever the budget allows
	DropOldest bool  // make room, instead of returning ErrFull
}

// A store is where the bodies lie. Any goroutine may call it.
type store interface {
	write(item Item, body []byte, overdraw bool) error
	read(Item) ([]byte, error)
	remove(Item) error
	// quarantine takes a damaged batch out of the spool, and says where it is now.
	quarantine(Item) string
	list(each func(Item)) error
	// cost is the space that a batch takes.
	cost(Item) int64
}

// A Spool may be used by any number of goroutines. Stats, Release, Skip and
// Rewind never wait for the disk.
type Spool struct {
	store  store
	folder *folder // nil in memory
	budget Budget  // nil in a folder

	// changing keeps writes and removals, which share it, apart from a scan, which counts.
	changing sync.RWMutex

	mu            sync.Mutex
	limits        Limits
	index         index
	leased        map[Item]struct{}
	oldestSkipped Item // afterAll for none
	counted       bool // the store has been listed
	entries       int
	bytes         int64
}

func newSpool(store store) *Spool {
	return &Spool{store: store, index: index{horizon: beforeAll}, leased: map[Item]struct{}{}, oldestSkipped: afterAll}
}

// Path is the spool's folder, or empty if it is in memory.
func (s *Spool) Path() string {
	if s.folder == nil {
		return ""
	}
	return s.folder.path
}

// SetLimits applies to the batches that are put from now on.
func (s *Spool) SetLimits(limits Limits) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.limits = limits
	s.count(Item{}, 0)
}

// Put stores a batch and leases it to the caller. It also returns the number of
// entries that were dropped to make room. With overdraw, it never returns ErrFull.
func (s *Spool) Put(b Batch, overdraw bool) (item Item, dropped int, err error) {
	item = itemFor(b)
	if err := s.scanIf(func() bool { return !s.counted }); err != nil {
		return item, 0, err
	}
	for s.mustDropFor(item) {
		// Where all are leased, the limit is passed by what the senders hold.
		oldest, found, err := s.Take(nil)
		if !found || err != nil || s.Remove(oldest) != nil {
			break
		}
		dropped += oldest.Entries()
	}
	return item, dropped, s.write(item, b.Body, overdraw)
}

func (s *Spool) mustDropFor(item Item) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.limits.DropOldest || s.hasRoomFor(item) {
		return false
	}
	if s.oldestSkipped != afterAll {
		s.rewind()
	}
	return true
}

func (s *Spool) limit() int64 {
	if s.limits.Bytes == 0 && s.budget != nil {
		return int64(s.budget.Limit())
	}
	return s.limits.Bytes
}

// Limit is the most that the spool may hold now.
func (s *Spool) Limit() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.limit()
}

// hasRoomFor lets an empty spool take one batch that is larger than its limit.
func (s *Spool) hasRoomFor(item Item) bool {
	return s.bytes+s.store.cost(item) <= s.limit() || s.entries == 0 && s.limits.Bytes > 0
}

func (s *Spool) write(item Item, body []byte, overdraw bool) error {
	s.changing.RLock()
	defer s.changing.RUnlock()
	s.mu.Lock()
	if !overdraw && !s.limits.DropOldest && !s.hasRoomFor(item) {
		s.mu.Unlock()
		return ErrFull
	}
	s.leased[item] = struct{}{}
	s.count(item, +1)
	s.mu.Unlock()

	err := s.store.write(item, body, overdraw)
	if err != nil {
		s.forget(item)
	}
	return err
}

// Replace stores what is left of leased batches in their place, whatever the limit.
func (s *Spool) Replace(old []Item, b Batch) (Item, error) {
	item := itemFor(b)
	if !slices.Contains(old, item) {
		if err := s.write(item, b.Body, true); err != nil {
			return item, err
		}
	}
	for _, replaced := range old {
		if replaced != item {
			// The folder has just been written to. At worst, the batch is sent again after a restart.
			_ = s.Remove(replaced)
		}
	}
	return item, nil
}

// Take leases the oldest batch that waits, unless wanted says no. A nil wanted takes any.
func (s *Spool) Take(wanted func(Item) bool) (item Item, found bool, err error) {
	if err := s.scanIf(s.index.needsScan); err != nil {
		return item, false, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.index.items) == 0 || wanted != nil && !wanted(s.index.items[0]) {
		return item, false, nil
	}
	item, s.index.items = s.index.items[0], s.index.items[1:]
	s.leased[item] = struct{}{}
	return item, true, nil
}

// Read returns a leased batch.
func (s *Spool) Read(item Item) (Batch, error) {
	body, err := s.store.read(item)
	if err == nil && !item.matches(body) || errors.Is(err, ErrDamaged) {
		return Batch{}, s.Quarantine(item)
	}
	return item.batch(body), err
}

// Quarantine takes a leased batch that cannot be decoded out of the spool. It
// returns an ErrDamaged that says where the file is.
func (s *Spool) Quarantine(item Item) error {
	s.changing.RLock()
	defer s.changing.RUnlock()
	defer s.forget(item)
	return fmt.Errorf("%w: %s", ErrDamaged, s.store.quarantine(item))
}

// Remove deletes a leased batch. If that fails, the batch is not handed out
// again by this process.
func (s *Spool) Remove(item Item) error {
	s.changing.RLock()
	defer s.changing.RUnlock()
	defer s.forget(item)
	return s.store.remove(item)
}

func (s *Spool) forget(item Item) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.leased, item)
	s.count(item, -1)
}

// Release ends a lease. The batch waits in its place again.
func (s *Spool) Release(item Item) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.leased, item)
	s.index.insert(item)
}

// Skip ends a lease, and lets newer batches go first until Rewind.
func (s *Spool) Skip(item Item) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.leased, item)
	if item.compare(s.oldestSkipped) < 0 {
		s.oldestSkipped = item
	}
}

// Rewind has the store listed again, which finds the batches that were skipped,
// and files that were moved in.
func (s *Spool) Rewind() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rewind()
}

func (s *Spool) rewind() { s.index, s.oldestSkipped = index{horizon: beforeAll}, afterAll }

func (s *Spool) count(item Item, sign int) {
	s.entries += sign * item.Entries()
	s.bytes += int64(sign) * s.store.cost(item)
	switch {
	case s.budget == nil:
	case s.limits.Bytes == 0:
		s.budget.Hold(int(s.bytes))
	default:
		s.budget.Hold(0)
	}
}

// scanIf lists the store, to count it and to fill the index with what lies past its horizon.
func (s *Spool) scanIf(needed func() bool) error {
	s.mu.Lock()
	wanted := needed()
	s.mu.Unlock()
	if !wanted {
		return nil
	}
	s.changing.Lock()
	defer s.changing.Unlock()

	s.mu.Lock()
	from := s.index.horizon
	s.index.horizon = afterAll
	// A leased batch counts until its holder removes it, even if its file is gone.
	entries, bytes, counted := 0, int64(0), maps.Clone(s.leased)
	add := func(item Item) { entries, bytes = entries+item.Entries(), bytes+s.store.cost(item) }
	for item := range counted {
		add(item)
	}
	s.mu.Unlock()
	err := s.store.list(func(item Item) {
		if _, found := counted[item]; found {
			return
		}
		add(item)
		s.mu.Lock()
		defer s.mu.Unlock()
		if _, leased := s.leased[item]; !leased && item.compare(from) > 0 {
			s.index.insert(item)
		}
	})

	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.rewind()
		return err
	}
	s.counted, s.entries, s.bytes = true, entries, bytes
	return nil
}

// Stats describe what a spool holds, leased batches too.
type Stats struct {
	Entries  int
	Bytes    int64
	Takeable bool // Take may find a batch
	Skipped  bool
	Limited  bool // by Limits, and not by a budget
}

// Stats are zero, but for Takeable, until the first Put or Take has listed the store.
func (s *Spool) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return Stats{
		Entries: s.entries, Bytes: s.bytes,
		Takeable: len(s.index.items) > 0 || s.index.needsScan(), Skipped: s.oldestSkipped != afterAll, Limited: s.limits.Bytes > 0,
	}
}

// Oldest returns when the oldest batch was sealed, or the zero time if none is known.
func (s *Spool) Oldest() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	oldest := s.oldestSkipped.sealed
	if len(s.index.items) > 0 {
		oldest = min(oldest, s.index.items[0].sealed)
	}
	for item := range s.leased {
		oldest = min(oldest, item.sealed)
	}
	if oldest == afterAll.sealed {
		return time.Time{}
	}
	return time.Unix(0, oldest)
}
