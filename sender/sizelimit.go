package sender

import (
	"sync"
	"time"
)

const (
	// minSizeLimit keeps a proxy's response to one odd batch from leaving batches of one entry behind.
	minSizeLimit = 8 << 10
	maxHold      = time.Minute

	// smallBody is JSON that no common proxy finds too large.
	smallBody = 64 << 10
)

// A sizeLimit is the most JSON that a request may hold, where something on the
// way responds with 413. It doubles again after a hold, which grows while the 413s recur.
type sizeLimit struct {
	mu        sync.Mutex
	bytes     int
	hold      time.Duration
	heldUntil time.Time

	maxAccepted  int
	smallRefused bool // since the last acceptance
}

func (l *sizeLimit) get() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.bytes
}

// shrink is for a request that was too large, and of which a half has been accepted.
// A 413 alone is not enough, as the intake may be giving that to everything.
func (l *sizeLimit) shrink(tooLarge int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	limit := max(tooLarge/2, minSizeLimit)
	if limit >= l.bytes {
		return
	}
	now := time.Now()
	if !now.Before(l.heldUntil) {
		l.hold = min(max(2*l.hold, time.Second), maxHold)
	}
	l.bytes = limit
	l.heldUntil = now.Add(l.hold)
}

// record grows the limit after an acceptance. A small request says nothing of larger ones.
func (l *sizeLimit) record(size int, result response) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !result.accepted() {
		l.smallRefused = l.smallRefused || result.tooLarge() && size <= smallBody
		return
	}
	l.smallRefused = false
	l.maxAccepted = max(l.maxAccepted, size)
	if size > l.bytes/2 && !time.Now().Before(l.heldUntil) {
		l.bytes = min(max(2*size, l.bytes), MaxBatchBytes)
	}
}

// explains413 reports whether all that has been seen fits a limit below this size.
func (l *sizeLimit) explains413(size int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return size > max(smallBody, l.maxAccepted) && !l.smallRefused
}
