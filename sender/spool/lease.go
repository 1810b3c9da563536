package spool

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

// ErrDamaged means that a batch's file was missing, torn or changed. The batch has left the spool.
var ErrDamaged = errors.New("a file in the spool is damaged")

// ErrUnreadable means that a batch's file cannot be read now. The batch stays in the spool.
var ErrUnreadable = errors.New("a file in the spool cannot be read")

// A Lease is a stored batch that is handed to nobody else. Its holder ends it with one of
// Remove, Quarantine, Release, Postpone and Replace. Release and Postpone never wait for the disk.
type Lease struct {
	Item
	store *store
}

// Read ends the lease if it returns ErrDamaged.
func (l Lease) Read() (Batch, error) {
	body, err := l.store.medium.read(l.Item)
	if errors.Is(err, ErrDamaged) || err == nil && !l.matches(body) {
		return Batch{}, l.Quarantine()
	}
	if err != nil {
		l.store.mu.Lock()
		defer l.store.mu.Unlock()
		l.store.unreadable += l.Entries()
		return Batch{}, fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	return l.batch(body), nil
}

// Quarantine takes a batch that cannot be decoded out of the spool. It returns an
// ErrDamaged that says where the file is.
func (l Lease) Quarantine() error {
	l.store.listing.RLock()
	defer l.store.listing.RUnlock()
	defer l.store.forget(l.Item)
	return fmt.Errorf("%w: %s", ErrDamaged, l.store.medium.quarantine(l.Item))
}

// Remove deletes the batch. If that fails, this process still never hands it out again.
func (l Lease) Remove() error {
	l.store.listing.RLock()
	defer l.store.listing.RUnlock()
	defer l.store.forget(l.Item)
	return l.store.medium.remove(l.Item)
}

// Release lets the batch wait in its place again.
func (l Lease) Release() {
	s := l.store
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.leased, l.Item)
	s.index.insert(l.Item)
	signal(s.wake)
}

// Postpone lets all other batches go first, until Spool.Relist.
func (l Lease) Postpone() {
	s := l.store
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.leased, l.Item)
	s.notePostponed(l.Item)
	signal(s.wake)
}

// Replace stores new batches in place of leased ones from one store, whatever the limit.
// The new ones are written first, so a crash loses nothing. After an error the old leases still hold.
func Replace(old []Lease, batches ...Batch) ([]Lease, error) {
	var leases []Lease
	for _, b := range batches {
		b.Sealed = Nudge(b.Sealed)
		lease, err := old[0].store.put(b)
		if err != nil {
			return nil, errors.Join(err, RemoveAll(leases))
		}
		leases = append(leases, lease)
	}
	// The folder has just been written to. At worst, a batch is sent again after a restart.
	_ = RemoveAll(old)
	return leases, nil
}

// Nudge returns the time for a piece of a batch. Pieces can be alike in content, and still need a name each.
func Nudge(sealed time.Time) time.Time { return sealed.Add(1 + rand.N(time.Millisecond)) }

// RemoveAll removes each batch.
func RemoveAll(leases []Lease) (err error) {
	for _, lease := range leases {
		err = errors.Join(err, lease.Remove())
	}
	return err
}
