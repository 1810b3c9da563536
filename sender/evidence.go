package sender

import "time"

const (
	// Most failures pass by themselves. Unless the intake has said that it refuses the payload,
	// a batch is split after triesToSuspect, and each of its halves after triesToSplit.
	triesToSuspect = 3
	triesToSplit   = 2

	// An entry is refused for good after minStrikes, if chance would explain them less often than maxChance.
	// The minimum covers failures that are not independent, and takes about 40 s.
	minStrikes       = 16
	maxChance        = 1e-9
	maxStrikeBackoff = 4 * time.Second

	// maxSuspectBackoff is between the tries of a suspect while nothing is accepted, and of one that is kept.
	maxSuspectBackoff = 10 * time.Minute

	// A firewall's rule or a relay may get fixed, so an entry that draws neither 400 nor 413 is
	// kept for keepFor. Only maxKept are, so that other suspects find a place in the queue.
	keepFor = 12 * time.Hour
	maxKept = maxQueued / 4

	// No exit waits for a suspect that has failed so many times.
	triesToIsolate = 6
)

// evidence is what speaks for a batch's content being the cause of its failures.
type evidence struct {
	tries       int      // failures that may be the content's fault
	first, last controls // at the first and the latest of them
	strikes     int      // those before which the intake had accepted something else again
	oversized   int      // those in a row that drew a 413 which a size limit explains
}

func (e *evidence) add(now controls, oversized bool) {
	if e.tries == 0 {
		e.first = now
	} else if now.accepted > e.last.accepted {
		e.strikes++
	}
	e.tries++
	e.last = now
	if oversized {
		e.oversized++
	} else {
		e.oversized = 0
	}
}

// chance is the probability of so many strikes if failures were random, at the
// rate that other requests have shown meanwhile (Laplace's rule of succession).
func (e *evidence) chance() float64 {
	failed := float64(e.last.failed - e.first.failed)
	total := failed + float64(e.last.accepted-e.first.accepted)
	chance := 1.0
	for i := range e.strikes {
		chance *= (failed + float64(i) + 1) / (total + float64(i) + 2)
	}
	return chance
}

// conclusive reports whether an entry is refused for good.
func (e *evidence) conclusive() bool { return e.strikes >= minStrikes && e.chance() < maxChance }

// backoff is short while another try can tell something new, as it can after an acceptance.
func (e *evidence) backoff() backoff {
	// It doubles at every second try, so that the wait after a fault is well below the fault's own length.
	long := fixedBackoff(exponential(e.tries/2, maxSuspectBackoff))
	short := fixedBackoff(exponential(e.tries, maxStrikeBackoff))
	switch {
	case e.conclusive():
		return fixedBackoff(exponential(e.tries, maxSuspectBackoff))
	case e.oversized > 0:
		return short
	default:
		return backoff{until: later(long.until, short.until), ifAccepted: short.until}
	}
}

// provesTooLarge needs no other traffic for an entry that is larger than anything that has passed.
func (e *evidence) provesTooLarge() bool { return e.conclusive() || e.oversized >= minStrikes }
