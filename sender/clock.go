package sender

import (
	"math/rand/v2"
	"time"
)

// A clock serves one pass of the scheduler. It remembers the earliest time that
// the pass has found not yet reached, which is when the next pass is due.
type clock struct{ now, next time.Time }

func (c *clock) reached(t time.Time) bool {
	if !t.After(c.now) {
		return true
	}
	if c.next.IsZero() || t.Before(c.next) {
		c.next = t
	}
	return false
}

const (
	firstPause   = 100 * time.Millisecond
	longestPause = 8 * time.Second

	// exitPause is the longest pause while the process exits.
	exitPause = 250 * time.Millisecond
)

// backoff is the pause after so many failures. It doubles up to the longest, with jitter.
func backoff(failures int, longest time.Duration) time.Duration {
	pause := min(firstPause<<min(max(failures-1, 0), 20), longest*4/5)
	return pause*3/4 + rand.N(pause/2)
}

// after returns the end of a pause that begins now.
func (s *Sender) after(pause time.Duration) time.Time {
	if s.exiting {
		pause = min(pause, exitPause)
	}
	return time.Now().Add(pause)
}
