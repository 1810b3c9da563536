package sender

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// maxQueued bounds the backlog's queue, and that of suspects, and so the number of goroutines.
const maxQueued = 1024

var (
	errCrowdedOut   = errors.New("too many requests wait")
	errRetryTimeout = errors.New("the outage has outlasted retry_timeout")
)

// A limiter says when a request may start. It has the sender's only scheduling
// lock, and knows nothing of batches or the spool.
type limiter struct {
	maxInFlight func() int

	mu          sync.Mutex
	timer       *time.Timer
	waiting     [queues][]*request
	window      window
	breaker     breaker
	acceptances int
	controls    controls
	exit        exitPlan
}

// An exitPlan is the zero value until the process exits.
type exitPlan struct {
	began time.Time
	// finishBy holds back a request that the exit would cut off, as its batch would arrive twice. Zero for none.
	finishBy time.Time
	// From retryHungFrom on, requests are aborted sooner than the window would, as what hangs at the end is lost. Zero for never.
	retryHungFrom time.Time
}

func (p exitPlan) retriesHung(now time.Time) bool {
	return !p.retryHungFrom.IsZero() && !now.Before(p.retryHungFrom)
}

// controls count the responses to the requests for which isControl holds.
type controls struct{ accepted, failed int }

// health is what the limiter knows of the intake.
type health struct {
	down      bool
	downSince time.Time
	probing   bool // it is down, or has refused the whole budget
	controls  controls
	suspects  int  // in their queue
	crowded   bool // a queue is half full

	windowRequests, windowBytes int
}

func newLimiter(maxInFlight func() int, timeout time.Duration) *limiter {
	l := &limiter{maxInFlight: maxInFlight, window: newWindow(maxInFlight(), timeout), breaker: breaker{budget: initialRefusalBudget}}
	l.timer = time.AfterFunc(time.Hour, func() { l.update(func() {}) })
	l.timer.Stop()
	return l
}

// Acquire blocks until the request may start, or until waiting ends. The context that it
// returns ends with sending, or when the request has timed out. Release or Cancel must follow.
func (l *limiter) Acquire(waiting, sending context.Context, r *request) (context.Context, error) {
	if waiting.Err() != nil {
		return nil, context.Cause(waiting)
	}
	ctx, cancel := context.WithCancelCause(sending)
	r.cancel = cancel
	r.admitted = make(chan error, 1)
	l.update(func() { l.enqueue(r) })

	var err error
	select {
	case err = <-r.admitted:
	case <-waiting.Done():
		err = context.Cause(waiting)
	}
	if err != nil {
		l.Cancel(r)
		return nil, err
	}
	return ctx, nil
}

// Resize corrects the size of a request that has been admitted.
func (l *limiter) Resize(r *request, size int) {
	l.update(func() { l.window.resize(r, size) })
}

// Release reports a request's response, and returns what is known after it.
func (l *limiter) Release(r *request, result response) (after health) {
	r.cancel(nil)
	l.update(func() {
		now := time.Now()
		l.window.leave(r)
		l.record(r, result, now)
		after = l.health(now)
	})
	return after
}

// Cancel is Release for a request that was not sent, or was withdrawn. It says nothing of the intake.
func (l *limiter) Cancel(r *request) {
	r.cancel(nil)
	l.update(func() {
		l.dequeue(r)
		wasInFlight := l.window.leave(r)
		if wasInFlight && r.isProbe {
			l.breaker.probeAt = time.Now().Add(minBackoff)
		}
	})
}

// BeginExit cuts every pause short. Only the first call counts.
func (l *limiter) BeginExit(plan exitPlan) {
	l.update(func() {
		if l.exit.began.IsZero() {
			l.exit = plan
			l.breaker.probeAt = time.Time{}
		}
	})
}

// Health is what is known now.
func (l *limiter) Health() health {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.health(time.Now())
}

func (l *limiter) health(now time.Time) health {
	return health{
		down:           l.breaker.down(now),
		downSince:      l.breaker.failingSince,
		probing:        l.breaker.probing(),
		controls:       l.controls,
		suspects:       len(l.waiting[suspectQueue]),
		crowded:        max(len(l.waiting[backlogQueue]), len(l.waiting[suspectQueue])) >= maxQueued/2,
		windowRequests: l.window.size(),
		windowBytes:    int(l.window.bytes),
	}
}

// update makes a change, starts whatever is due after it, and sets the timer.
func (l *limiter) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	now := time.Now()
	if !l.exit.began.IsZero() {
		l.breaker.probeAt = earlier(l.breaker.probeAt, now.Add(exitBackoff))
		l.breaker.heldUntil = earlier(l.breaker.heldUntil, now.Add(exitBackoff))
	}
	l.window.abortLate(l.maxInFlight(), now)
	if l.exit.retriesHung(now) {
		l.window.abortHung(l.exit.retryHungFrom, now)
	}
	l.expire(now)
	for {
		r, isProbe := l.next(now)
		if r == nil {
			break
		}
		l.admit(r, isProbe, now)
	}
	if wake := l.nextWake(now); wake.IsZero() {
		l.timer.Stop()
	} else {
		l.timer.Reset(wake.Sub(now))
	}
}

// enqueue keeps the backlog's queue in the order of rank. A full queue turns its last request away.
func (l *limiter) enqueue(r *request) {
	r.queued = time.Now()
	r.acceptances = l.acceptances
	waiting := l.waiting[r.queue]
	at := len(waiting)
	for r.queue == backlogQueue && at > 0 && waiting[at-1].rank > r.rank {
		at--
	}
	waiting = slices.Insert(waiting, at, r)
	l.waiting[r.queue] = waiting
	if r.queue != freshQueue && len(waiting) > maxQueued {
		l.turnAway(waiting[len(waiting)-1], errCrowdedOut)
	}
}

func (l *limiter) dequeue(r *request) {
	if at := slices.Index(l.waiting[r.queue], r); at >= 0 {
		l.waiting[r.queue] = slices.Delete(l.waiting[r.queue], at, at+1)
	}
}

func (l *limiter) turnAway(r *request, cause error) {
	l.dequeue(r)
	r.admitted <- cause
}

func (l *limiter) admit(r *request, isProbe bool, now time.Time) {
	l.dequeue(r)
	if isProbe {
		l.breaker.startProbe(r, now)
	}
	r.began = now
	l.window.enter(r)
	r.admitted <- nil
}

// next chooses the request to start now, if any.
func (l *limiter) next(now time.Time) (r *request, isProbe bool) {
	fresh := l.firstDue(freshQueue, now, anyRequest)
	other := l.firstDueBehindFresh(now, anyRequest)
	if fresh == nil && other == nil || !l.mayStart(now) {
		return nil, false
	}
	if fresh != nil && l.breaker.admitsFresh(l.window.count(isFresh)) && l.window.hasRoom(freshQueue, now) {
		return fresh, false
	}

	if l.breaker.probing() {
		if now.Before(l.breaker.probeAt) {
			return nil, false
		}
		return l.nextProbe(fresh, other, now), true
	}

	if !l.window.hasRoom(backlogQueue, now) {
		return nil, false
	}
	troubled := l.window.count((*request).inTrouble)
	return l.firstDueBehindFresh(now, func(r *request) bool { return !r.inTrouble() || troubled < l.maxRetriesInFlight(r) }), false
}

// nextProbe lets fresh batches, untried ones from the spool and failed ones take turns, as the cause may lie in any of them.
func (l *limiter) nextProbe(fresh, other *request, now time.Time) *request {
	if !l.breaker.open {
		// It only waits for room.
		fresh = nil
	}
	untried := l.firstDue(backlogQueue, now, func(r *request) bool { return !r.inTrouble() })
	turns := []*request{fresh, untried, other}
	return cmp.Or(turns[l.breaker.probes%len(turns)], untried, other, fresh)
}

// maxRetriesInFlight leaves half of max_in_flight to first attempts, as requests in trouble
// may hang. It also leaves half of the budget to those that are likely to renew it.
func (l *limiter) maxRetriesInFlight(r *request) int {
	places := l.breaker.budget
	if !r.isPromising() {
		places /= 2
	}
	return max(min(places, l.window.ceiling/2), 1)
}

func anyRequest(*request) bool { return true }

func isFresh(r *request) bool { return r.queue == freshQueue }

func isHalf(r *request) bool { return r.queue == backlogQueue && r.suspected }

func (l *limiter) mayStart(now time.Time) bool {
	inFlight := len(l.window.inFlight)
	wouldBeCutOff := !l.exit.finishBy.IsZero() && !now.Add(l.window.latency*3/2).Before(l.exit.finishBy)
	return !now.Before(l.breaker.heldUntil) && !wouldBeCutOff && (inFlight == 0 || inFlight < l.maxInFlight())
}

func (l *limiter) firstDue(q queue, now time.Time, wanted func(*request) bool) *request {
	for _, r := range l.waiting[q] {
		if wanted(r) && !now.Before(l.dueAt(r)) {
			return r
		}
	}
	return nil
}

func (l *limiter) firstDueBehindFresh(now time.Time, wanted func(*request) bool) *request {
	if r := l.firstDue(backlogQueue, now, wanted); r != nil {
		return r
	}
	return l.firstDue(suspectQueue, now, wanted)
}

// dueAt is when a request's backoff ends.
func (l *limiter) dueAt(r *request) time.Time {
	due := r.backoff.until
	if l.acceptances > r.acceptances {
		due = r.backoff.ifAccepted
	}
	if !l.exit.began.IsZero() {
		due = earlier(due, r.queued.Add(exitBackoff))
	}
	return due
}

// expiresAt is zero unless the request waits in an outage, and has a retryTimeout.
func (l *limiter) expiresAt(r *request, now time.Time) time.Time {
	if r.retryTimeout == 0 || !l.breaker.down(now) {
		return time.Time{}
	}
	return later(r.created, l.breaker.failingSince).Add(r.retryTimeout)
}

func (l *limiter) expire(now time.Time) {
	if !l.breaker.down(now) {
		return
	}
	for _, r := range slices.Concat(l.waiting[:]...) {
		if expires := l.expiresAt(r, now); !expires.IsZero() && !now.Before(expires) {
			l.turnAway(r, errRetryTimeout)
		}
	}
}

func (l *limiter) record(r *request, result response, now time.Time) {
	wasOpen := l.breaker.open
	isSplitting := slices.ContainsFunc(l.waiting[backlogQueue], isHalf) || slices.ContainsFunc(l.window.inFlight, isHalf)
	l.breaker.record(r, result, isSplitting, now)
	if wasOpen && !l.breaker.open {
		l.window.restart()
	}
	switch {
	case result.accepted() || result.refused():
		l.window.measure(r, result.accepted(), now)
	case result.throttled() || result.failure.Transient && !r.suspected:
		l.window.backOff(r, result.throttled())
	}

	if result.accepted() {
		l.acceptances++
	}
	switch {
	case !r.isControl():
	case result.accepted():
		l.controls.accepted++
	case result.mayBlamePayload():
		l.controls.failed++
	}
}

// nextWake is the next time at which something may change by itself, or zero.
func (l *limiter) nextWake(now time.Time) (wake time.Time) {
	consider := func(t time.Time) {
		if t.After(now) && (wake.IsZero() || t.Before(wake)) {
			wake = t
		}
	}
	for _, waiting := range l.waiting {
		for _, r := range waiting {
			consider(l.dueAt(r))
			consider(l.expiresAt(r, now))
		}
		if len(waiting) > 0 {
			consider(l.breaker.probeAt)
			consider(l.breaker.heldUntil)
		}
	}
	for _, r := range l.window.inFlight {
		consider(r.expected)
		consider(r.deadline)
		consider(l.exit.retryHungFrom)
		// When such a request is aborted depends on all the others, so it is looked at again and again.
		if !r.aborted && (l.exit.retriesHung(now) || !now.Before(r.deadline)) {
			consider(now.Add(minBackoff))
		}
	}
	return wake
}
