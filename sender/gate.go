package sender

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	// downAfter failures in a row are an outage. With three requests in ten
	// failing, such a run is rare, and the next success ends it.
	downAfter = 5

	// longestProbeGap keeps a probe that hangs from hiding a recovery.
	longestProbeGap = 10 * time.Second

	// leastWindow keeps one request that hangs from stopping all others.
	leastWindow = 4

	// A request hangs, and is no load on the intake, once one that began this
	// much later has been accepted. It then takes no place in the window.
	overtakenAfter = time.Second
)

// A gate decides when a request may start. Its window halves once for each
// round of requests that has a failure, and grows by one with each success.
// While the intake is down, it lets single probes through.
type gate struct {
	mu       sync.Mutex
	ceiling  int
	window   int
	flying   []time.Time // when each request began, the oldest first
	hung     time.Time   // those that began before this were overtaken
	round    int
	failures int // in a row
	waiting  []*waiter

	probes  int
	probeAt time.Time
	pauses  *backoff.ExponentialBackOff
	alarm   *time.Timer
}

type waiter struct {
	size     int
	untried  bool
	admitted chan pass
}

type pass struct {
	began   time.Time
	round   int
	isProbe bool
}

func newGate(ceiling int) *gate {
	g := &gate{ceiling: ceiling, window: ceiling, pauses: newPauses()}
	g.alarm = time.AfterFunc(time.Hour, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.admit()
	})
	g.alarm.Stop()
	return g
}

func (g *gate) close() { g.alarm.Stop() }

func (g *gate) enter(ctx context.Context, size int, untried bool) (pass, error) {
	if err := ctx.Err(); err != nil {
		return pass{}, err
	}
	w := &waiter{size: size, untried: untried, admitted: make(chan pass, 1)}
	g.mu.Lock()
	g.waiting = append(g.waiting, w)
	g.admit()
	g.mu.Unlock()

	select {
	case p := <-w.admitted:
		return p, nil
	case <-ctx.Done():
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if i := slices.Index(g.waiting, w); i >= 0 {
		g.waiting = slices.Delete(g.waiting, i, i+1)
	} else {
		g.land(<-w.admitted) // admitted in the same instant
		g.admit()
	}
	return pass{}, ctx.Err()
}

// leave ends a request, and reports whether the intake is down.
func (g *gate) leave(p pass, verdict Verdict) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.land(p)
	if verdict == Accepted {
		g.failures = 0
		if hung := p.began.Add(-overtakenAfter); hung.After(g.hung) {
			g.hung = hung
		}
		g.window = min(g.window+1, g.ceiling)
	} else {
		g.fail(p, verdict)
	}
	g.admit()
	return g.failures >= downAfter
}

func (g *gate) land(p pass) {
	at := slices.IndexFunc(g.flying, p.began.Equal)
	g.flying = slices.Delete(g.flying, at, at+1)
}

func (g *gate) fail(p pass, verdict Verdict) {
	if verdict == noVerdict && p.round == g.round {
		g.round++
		g.window = max(g.window/2, leastWindow)
	}
	// Requests that were already flying say nothing new, and lengthen no pause.
	if g.failures++; g.failures == downAfter {
		g.pauses.Reset()
		g.probeAt = time.Now().Add(g.pauses.NextBackOff())
	} else if p.isProbe {
		if next := time.Now().Add(g.pauses.NextBackOff()); next.Before(g.probeAt) {
			g.probeAt = next
		}
	}
}

func (g *gate) admit() {
	for len(g.waiting) > 0 && len(g.flying) < g.ceiling {
		overtaken, _ := slices.BinarySearchFunc(g.flying, g.hung, time.Time.Compare)
		next, down := 0, g.failures >= downAfter
		if down {
			if wait := time.Until(g.probeAt); wait > 0 {
				g.alarm.Reset(wait)
				return
			}
			g.probeAt = time.Now().Add(longestProbeGap)
			next = g.chooseProbe()
		} else if len(g.flying)-overtaken >= g.window {
			return
		}
		p := pass{began: time.Now(), round: g.round, isProbe: down}
		g.flying = append(g.flying, p.began)
		g.waiting[next].admitted <- p
		g.waiting = slices.Delete(g.waiting, next, next+1)
	}
}

// chooseProbe takes turns, since the fault may lie in the batches: the smallest
// request and the newest untried one are the likeliest to pass, and the oldest
// must not starve.
func (g *gate) chooseProbe() int {
	switch g.probes++; g.probes % 3 {
	case 1:
		return slices.Index(g.waiting, slices.MinFunc(g.waiting, func(a, b *waiter) int { return a.size - b.size }))
	case 2:
		for i, w := range slices.Backward(g.waiting) {
			if w.untried {
				return i
			}
		}
	}
	return 0
}
