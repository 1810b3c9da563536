package sender

import "time"

const (
	// leastSizeLimit keeps a proxy's answer to one odd batch from leaving batches of one entry behind.
	leastSizeLimit = 8 << 10
	longestHold    = time.Minute
)

// A sizeLimit is the most JSON that a request may hold, where something on the
// way answers 413. It doubles again after a hold, which grows while the 413s recur.
type sizeLimit struct {
	bytes     int
	hold      time.Duration
	heldUntil time.Time
}

// shrink is for a request that was too large, and of which a half has been accepted.
// A 413 alone is not enough, as the intake may be answering that to everything.
func (l *sizeLimit) shrink(tooLarge int, now time.Time) {
	limit := max(tooLarge/2, leastSizeLimit)
	if limit >= l.bytes {
		return
	}
	if !now.Before(l.heldUntil) {
		l.hold = min(max(2*l.hold, time.Second), longestHold)
	}
	l.bytes, l.heldUntil = limit, now.Add(l.hold)
}

// accepted grows the limit. A small request says nothing of larger ones.
func (l *sizeLimit) accepted(size int, now time.Time) {
	if size > l.bytes/2 && !now.Before(l.heldUntil) {
		l.bytes = min(max(2*size, l.bytes), MaxBatchBytes)
	}
}

// wholeOrSplit returns a request for a delivery, or for its first piece if it is
// known to be too large.
func (s *Sender) wholeOrSplit(d *delivery) *request {
	r := d.whole()
	jsonSize := d.JSONSize * len(r.entries) / d.Entries
	if jsonSize <= 2*s.sizeLimit.bytes || len(r.entries) == 1 {
		return r
	}
	d.searching = true
	d.split(d.parts[0], min((jsonSize-1)/s.sizeLimit.bytes+1, len(r.entries)))
	return newRequest(d, d.parts[0])
}
