package sender

import "time"

const (
	// failuresToOpen in a row are an outage, unless the intake has responded within minSilenceToOpen.
	// With three requests in ten failing, such a run is rare.
	failuresToOpen   = 5
	minSilenceToOpen = time.Second

	// So many requests may fail between two acceptances. That is enough to bisect a
	// batch in which one entry in twenty is refused. An intake that has never accepted anything gets fewer.
	refusalBudget        = 64
	initialRefusalBudget = 16
	// While batches are being split, acceptances add up to this, as they may come all at once.
	maxRefusalBudget = 8 * refusalBudget
	// throttleCost makes two 429s use the budget up, as they ask for fewer requests.
	throttleCost = refusalBudget / 2

	// maxProbeGap keeps a probe that hangs from hiding a recovery.
	maxProbeGap = 10 * time.Second
)

// A breaker is a circuit breaker with a budget for refusals. While it is open, or the
// budget is used up, only single probes are sent. A 400 or a 413 closes it just as an
// acceptance does, since an intake that refuses a batch is up.
type breaker struct {
	open          bool
	failures      int // in a row, not counting those of suspected requests
	freshFailures int // among those
	failingSince  time.Time
	respondedAt   time.Time
	budget        int

	// lastFailureMayBePayload is set if the latest failure could have been its payload's fault.
	lastFailureMayBePayload bool

	probes    int // since the last acceptance
	probeAt   time.Time
	heldUntil time.Time // by a 429 with Retry-After
}

// down reports whether the intake takes nothing now.
func (b *breaker) down(now time.Time) bool { return b.open || now.Before(b.heldUntil) }

func (b *breaker) probing() bool { return b.open || b.budget == 0 }

// admitsFresh lets fresh logs pass an open breaker while the failures come from
// only a few of them, as other batches may be the cause.
func (b *breaker) admitsFresh(freshInFlight int) bool {
	return !b.open || b.freshFailures+freshInFlight < failuresToOpen
}

// startProbe asks every other probe for a single entry, as what looks like an outage may be a refused
// entry in each batch. Where the intake is up, that is the likely cause, so it asks every probe.
func (b *breaker) startProbe(r *request, now time.Time) {
	b.probes++
	b.probeAt = now.Add(maxProbeGap)
	r.isProbe = true
	r.wantsSample = (b.probes%2 == 0 || !b.open) && b.lastFailureMayBePayload && r.queue != freshQueue
}

// record takes in how a request ended. isSplitting says that halves of a batch wait or are in flight.
func (b *breaker) record(r *request, result response, isSplitting bool, now time.Time) {
	wasProbing := b.probing()
	switch {
	case result.accepted():
		b.close(now)
		if r.suspected || isSplitting {
			b.budget += refusalBudget
		}
		b.budget = min(max(b.budget, refusalBudget), maxRefusalBudget)
		b.probes = 0
		return
	case result.refused():
		b.close(now)
	case !r.suspected || !result.mayBlamePayload():
		b.countFailure(r, now)
	}

	b.lastFailureMayBePayload = result.mayBlamePayload()
	b.budget--
	if result.throttled() {
		b.budget = min(b.budget, refusalBudget) - throttleCost
		b.heldUntil = later(b.heldUntil, now.Add(result.retryAfter))
	}
	b.budget = max(b.budget, 0)

	// Requests that were already in flight say nothing new, and lengthen no pause.
	if r.isProbe || !wasProbing {
		b.probeAt = now.Add(max(exponential(b.probes+1, maxBackoff), result.retryAfter))
	}
}

func (b *breaker) close(now time.Time) {
	b.open = false
	b.failures = 0
	b.freshFailures = 0
	b.respondedAt = now
}

func (b *breaker) countFailure(r *request, now time.Time) {
	if b.failures == 0 && !b.down(now) {
		b.failingSince = r.began
	}
	b.failures++
	if r.queue == freshQueue {
		b.freshFailures++
	}
	// A silence that no slow link explains is an outage by itself.
	if r.metSilence || b.failures >= failuresToOpen && now.Sub(b.respondedAt) >= minSilenceToOpen {
		b.open = true
	}
}
