package sender

import "time"

const (
	// failuresToOpen in a row are an outage, unless the intake has just answered.
	// With three requests in ten failing, such a run is rare.
	failuresToOpen = 5
	answerLasts    = time.Second

	// longestProbeGap keeps a probe that hangs from hiding a recovery.
	longestProbeGap = 10 * time.Second
)

// A breaker is a circuit breaker: the one record of whether the intake is down.
// While it is open, only single probes are sent. A refusal closes it just as an
// acceptance does, since an intake that refuses a batch is up.
type breaker struct {
	open         bool
	failures     int // in a row
	firstTries   int // among those failures
	failingSince time.Time
	answeredAt   time.Time

	probes    int // in this outage
	probeAt   time.Time
	heldUntil time.Time // by Retry-After
}

// down reports whether the intake takes nothing now.
func (b *breaker) down(now time.Time) bool { return b.open || now.Before(b.heldUntil) }

// hold follows a Retry-After.
func (b *breaker) hold(now, until time.Time) {
	if !b.down(now) && b.failures == 0 {
		b.failingSince = now
	}
	b.heldUntil = later(b.heldUntil, until)
}

// answered reports whether this ends an outage.
func (b *breaker) answered(now time.Time) (recovered bool) {
	recovered = b.open
	b.open, b.failures, b.firstTries, b.answeredAt = false, 0, 0, now
	return recovered
}

// failed counts a failure. A whole request timeout with no answer to any request
// is an outage by itself.
func (b *breaker) failed(r *request, now time.Time, after func(time.Duration) time.Time) {
	if b.failures++; b.failures == 1 && !b.down(now) {
		b.failingSince = r.began
	}
	if !r.isRetry {
		b.firstTries++
	}
	switch {
	case !b.open && (r.metSilence || b.failures >= failuresToOpen && now.Sub(b.answeredAt) >= answerLasts):
		b.open, b.probes, b.probeAt = true, 0, after(backoff(1, longestPause))
	case r.isProbe:
		// Requests that were already in flight say nothing new, and lengthen no pause.
		b.probeAt = earlier(b.probeAt, after(backoff(b.probes+1, longestPause)))
	}
}

// admitsNew lets a new batch pass an open breaker while the failures come from
// only a few batches, as those may be the cause.
func (b *breaker) admitsNew(inFlight int) bool { return b.firstTries+inFlight < failuresToOpen }

func (b *breaker) cutPauses() { b.probeAt, b.heldUntil = time.Time{}, time.Time{} }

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

// probe returns the next request of an outage. The cause may lie in the batches,
// so probes take turns: the newest batch, the oldest, and one entry alone.
func (s *Sender) probe(c *clock) *request {
	idle := s.idleDeliveries()
	if len(idle) == 0 || !c.reached(s.breaker.probeAt) {
		return nil
	}
	s.breaker.probes++
	s.breaker.probeAt = s.after(longestProbeGap)
	var r *request
	switch newest := idle[len(idle)-1]; s.breaker.probes % 3 {
	case 1:
		r = newest.whole()
	case 2:
		r = idle[0].whole()
	default:
		r = newest.sample()
	}
	r.isProbe, r.isRetry = true, true
	return r
}
