package sender

import (
	"math/rand/v2"
	"time"
)

const (
	minBackoff = 100 * time.Millisecond
	maxBackoff = 8 * time.Second

	// exitBackoff is the longest pause while the process exits.
	exitBackoff = 250 * time.Millisecond
)

// A backoff is the pause before a request.
type backoff struct {
	until time.Time
	// ifAccepted, which is no later, applies once the intake has accepted another request.
	ifAccepted time.Time
}

func fixedBackoff(pause time.Duration) backoff {
	end := time.Now().Add(pause)
	return backoff{until: end, ifAccepted: end}
}

// exponential is the pause after so many failures. It doubles up to the limit, with jitter.
func exponential(failures int, limit time.Duration) time.Duration {
	pause := min(minBackoff<<min(max(failures-1, 0), 20), limit*4/5)
	return pause*3/4 + rand.N(pause/2)
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
