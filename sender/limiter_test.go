package sender

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

var (
	accepted    = response{status: 202}
	refused     = response{status: 400, failure: &Failure{}}
	unavailable = response{status: 503, failure: &Failure{Transient: true}}
)

// A waiter is a request whose Acquire runs in the background.
type waiter struct {
	*request
	ctx  context.Context
	err  error
	done chan struct{}
}

func (w *waiter) isAdmitted() bool {
	synctest.Wait()
	select {
	case <-w.done:
		return w.err == nil
	default:
		return false
	}
}

type limiterRig struct {
	*limiter
	t *testing.T
}

func withLimiter(t *testing.T, maxInFlight int, test func(l limiterRig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		test(limiterRig{newLimiter(func() int { return maxInFlight }, 30*time.Second), t})
	})
}

func (l limiterRig) ask(r request) *waiter {
	r.size = max(r.size, 1000)
	w := &waiter{request: &r, done: make(chan struct{})}
	go func() {
		defer close(w.done)
		w.ctx, w.err = l.Acquire(l.t.Context(), l.t.Context(), w.request)
	}()
	synctest.Wait()
	return w
}

// exchange is a request that is admitted at once.
func (l limiterRig) exchange(r request, result response) health {
	l.t.Helper()
	w := l.ask(r)
	if !w.isAdmitted() {
		l.t.Fatalf("%+v was not admitted: %v", r, w.err)
	}
	time.Sleep(100 * time.Millisecond)
	return l.Release(w.request, result)
}

func (l limiterRig) expect(admitted bool, what string, w *waiter) {
	l.t.Helper()
	if w.isAdmitted() != admitted {
		l.t.Errorf("%s: admitted is not %v", what, admitted)
	}
}

func TestLimiterAdmitsFreshThenByRankThenSuspects(t *testing.T) {
	withLimiter(t, 1, func(l limiterRig) {
		current := l.ask(request{})
		waiters := []*waiter{
			l.ask(request{queue: suspectQueue}), l.ask(request{queue: backlogQueue, rank: 2}), l.ask(request{queue: backlogQueue}),
			l.ask(request{queue: backlogQueue}), l.ask(request{queue: backlogQueue, rank: -1}), l.ask(request{}),
		}
		for _, want := range []int{5, 4, 2, 3, 1, 0} {
			l.Release(current.request, accepted)
			current = waiters[want]
			l.expect(true, "the next in order", current)
		}
	})
}

func TestLimiterLetsAFewFreshRequestsPassAFullWindow(t *testing.T) {
	withLimiter(t, 160, func(l limiterRig) {
		for range initialRequests {
			l.expect(true, "within the window", l.ask(request{queue: backlogQueue}))
		}
		l.expect(false, "more of the backlog", l.ask(request{queue: backlogQueue}))
		for range minRequests {
			l.expect(true, "fresh", l.ask(request{}))
		}
		l.expect(false, "more fresh ones", l.ask(request{}))
	})
}

func TestLimiterLeavesHalfOfThePlacesToFirstAttempts(t *testing.T) {
	withLimiter(t, 4, func(l limiterRig) {
		for i := range 3 {
			l.expect(i < 2, "a retry", l.ask(request{queue: backlogQueue, isRetry: true}))
		}
		l.expect(true, "a first attempt", l.ask(request{queue: backlogQueue}))
	})
}

func TestLimiterProbesAnOutageAndEndsItAtTheFirstAcceptance(t *testing.T) {
	withLimiter(t, 160, func(l limiterRig) {
		for i := range failuresToOpen {
			if down := l.exchange(request{}, unavailable).down; down != (i == failuresToOpen-1) {
				l.t.Errorf("after %d failures, down is %v", i+1, down)
			}
		}
		first, second, third := l.ask(request{}), l.ask(request{}), l.ask(request{})
		l.expect(false, "before the pause has passed", first)
		time.Sleep(2 * minBackoff)
		l.expect(true, "a probe", first)
		l.expect(false, "beside a probe", second)
		time.Sleep(maxProbeGap)
		l.expect(true, "beside a probe that hangs", second)
		l.Release(second.request, accepted)
		l.expect(true, "after an acceptance", third)
		if !first.isProbe || third.isProbe || l.Health().down {
			l.t.Error("the probes are marked wrongly, or the outage lasts")
		}
	})
}

func TestLimiterTakesSuspectedFailuresForNoOutage(t *testing.T) {
	withLimiter(t, 160, func(l limiterRig) {
		l.exchange(request{}, accepted)
		for i := range refusalBudget {
			if after := l.exchange(request{queue: backlogQueue, suspected: true}, unavailable); after.down || after.probing != (i == refusalBudget-1) {
				l.t.Fatalf("after %d failures: %+v", i+1, after)
			}
		}
		waiting := l.ask(request{queue: backlogQueue})
		l.expect(false, "with the budget used up", waiting)
		l.exchange(request{}, accepted)
		l.expect(true, "with a new budget", waiting)
	})
}

func TestLimiterHoldsAllForTheRetryAfterOfA429Only(t *testing.T) {
	for status, holds := range map[int]bool{429: true, 503: false} {
		withLimiter(t, 160, func(l limiterRig) {
			l.exchange(request{}, response{status: status, retryAfter: time.Minute, failure: &Failure{Transient: true}})
			next := l.ask(request{})
			time.Sleep(59 * time.Second)
			l.expect(!holds, "meanwhile", next)
			time.Sleep(time.Second)
			l.expect(true, "afterwards", next)
		})
	}
}

func TestLimiterEndsABackoffEarlyAfterAnAcceptanceOrAtAnExit(t *testing.T) {
	withLimiter(t, 160, func(l limiterRig) {
		now := time.Now()
		early := l.ask(request{queue: suspectQueue, backoff: backoff{until: now.Add(time.Hour), ifAccepted: now.Add(time.Second)}})
		late := l.ask(request{queue: backlogQueue, backoff: fixedBackoff(time.Hour)})
		time.Sleep(time.Minute)
		l.expect(false, "before an acceptance", early)
		l.exchange(request{}, accepted)
		l.expect(true, "after an acceptance", early)
		l.expect(false, "with a fixed backoff", late)
		l.BeginExit(exitPlan{began: time.Now()})
		l.expect(true, "at an exit", late)
	})
}

func TestLimiterTurnsAwayTheLastOfAFullQueue(t *testing.T) {
	withLimiter(t, 1, func(l limiterRig) {
		l.ask(request{})
		var waiters []*waiter
		for i := range maxQueued + 1 {
			waiters = append(waiters, l.ask(request{queue: backlogQueue, rank: map[int]int{7: 1}[i]}))
		}
		ended := slices.IndexFunc(waiters, func(w *waiter) bool { return w.err != nil })
		if ended != 7 || !errors.Is(waiters[7].err, errCrowdedOut) || !l.Health().crowded {
			l.t.Errorf("request %d was turned away", ended)
		}
	})
}

func TestLimiterAbortsARequestThatHangsAtItsTimeout(t *testing.T) {
	withLimiter(t, 160, func(l limiterRig) {
		hung := l.ask(request{})
		time.Sleep(time.Second)
		l.exchange(request{}, accepted)
		synctest.Sleep(28 * time.Second)
		early := hung.ctx.Err()
		synctest.Sleep(time.Second)
		if early != nil || !errors.Is(context.Cause(hung.ctx), context.DeadlineExceeded) {
			l.t.Errorf("before the timeout: %v; after it: %v", early, context.Cause(hung.ctx))
		}
	})
}

func TestLimiterCountsOnlyControlsAsEvidence(t *testing.T) {
	withLimiter(t, 160, func(l limiterRig) {
		l.exchange(request{}, accepted)
		l.exchange(request{queue: backlogQueue, suspected: true, rank: -1}, refused)
		l.exchange(request{queue: backlogQueue, suspected: true, rank: 3}, refused)
		l.exchange(request{queue: suspectQueue}, refused)
		after := l.exchange(request{}, response{status: 429, failure: &Failure{}})
		if after.controls != (controls{accepted: 1, failed: 1}) {
			l.t.Errorf("%+v", after.controls)
		}
	})
}

func TestEvidenceNeedsMoreStrikesWhereOthersFailToo(t *testing.T) {
	for failedForEachAccepted, want := range map[int][2]int{0: {16, 17}, 1: {40, 70}, 9: {200, 300}} {
		var e evidence
		var seen controls
		for !e.conclusive() {
			e.add(seen, false)
			seen.accepted++
			seen.failed += failedForEachAccepted
		}
		if e.strikes < want[0] || e.strikes > want[1] {
			t.Errorf("with %d failures for each acceptance: %d strikes", failedForEachAccepted, e.strikes)
		}
	}
}
