package sender

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"
)

// A request is one attempt at some parts of a delivery.
type request struct {
	delivery *delivery
	parts    []*part
	entries  []int
	limit    int // to which a lone entry is shortened; 0 for none
	size     int // on the link, roughly

	number         int // counts up
	began          time.Time
	newestAccepted int // the number of the newest request that had been accepted by then
	isRetry        bool
	isProbe        bool // of the circuit breaker

	cancel  context.CancelCauseFunc
	aborted bool

	// The window sets these.
	deadline       time.Time
	expected       time.Time // when it should have been answered, judging by later requests
	answeredBefore totals
	round          int
	stalled        bool // it was in flight when a timeout passed with no answer to any request
	metSilence     bool // it was aborted for that
}

func newRequest(d *delivery, parts ...*part) *request {
	r := &request{delivery: d, parts: parts, entries: entriesOf(parts)}
	r.size = requestOverhead + len(d.Body)*len(r.entries)/d.Entries
	if len(parts) == 1 {
		r.limit, r.isRetry = parts[0].shortenTo, parts[0].owesRetry
	}
	return r
}

func (r *request) abort(cause error) {
	r.aborted = true
	r.cancel(cause)
}

func (r *request) timeOut() { r.abort(context.DeadlineExceeded) }

// errWithdrawn aborts a request that is no longer wanted. It says nothing of the intake.
var errWithdrawn = errors.New("the request was withdrawn")

var errPanicked = errors.New("the plugin failed while handling a batch")

// nextRequest says what is sent when the window has room: fresh logs, then the
// search, then the backlog.
func (s *Sender) nextRequest(c *clock) *request {
	if s.breaker.open {
		if s.breaker.admitsNew(len(s.window.inFlight)) {
			if d := s.find(func(d *delivery) bool { return d.fresh && !d.searching && d.parts[0].lastTry == 0 }); d != nil {
				return d.whole()
			}
		}
		return s.probe(c)
	}
	if !s.window.hasRoom(c.now) {
		return nil
	}
	ready := func(fresh bool) *request {
		if d := s.find(func(d *delivery) bool { return d.fresh == fresh && !d.searching && c.reached(d.parts[0].retryAt) }); d != nil {
			return s.wholeOrSplit(d)
		}
		return nil
	}
	if r := ready(true); r != nil {
		return r
	}
	if r := s.nextOfSearch(c); r != nil || s.search.exhausted() {
		return r
	}
	return ready(false)
}

// find returns the first idle delivery that is wanted.
func (s *Sender) find(wanted func(*delivery) bool) *delivery {
	for _, d := range s.deliveries {
		if len(d.parts) > 0 && d.idle() && wanted(d) {
			return d
		}
	}
	return nil
}

// idleDeliveries lists those that could be sent, oldest first.
func (s *Sender) idleDeliveries() []*delivery {
	idle := slices.DeleteFunc(slices.Clone(s.deliveries), func(d *delivery) bool { return len(d.parts) == 0 || !d.idle() })
	slices.SortFunc(idle, func(a, b *delivery) int { return a.sealed.Compare(b.sealed) })
	return idle
}

func (s *Sender) startRequests(c *clock) {
	for s.maySend(c) && len(s.window.inFlight) < s.config.MaxInFlight && c.reached(s.breaker.heldUntil) {
		r := s.nextRequest(c)
		if r == nil {
			return
		}
		s.start(r, c.now)
	}
}

func (s *Sender) start(r *request, now time.Time) {
	s.requests++
	r.number, r.began, r.newestAccepted = s.requests, now, s.newestAccepted
	for _, p := range r.parts {
		p.inFlight = true
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	r.cancel = cancel
	s.window.enter(r)
	s.observer.RequestStarted()

	var payload Payload
	var redated int
	var unreadable error
	a := answer{failure: &Failure{Advice: errPanicked.Error()}}
	s.spawn(func() {
		if payload, redated, unreadable = s.body(r); unreadable == nil {
			a = s.client.post(ctx, payload.Body, r.isRetry)
		}
	}, func() {
		s.window.leave(r)
		for _, p := range r.parts {
			p.inFlight = false
		}
		attempt := Attempt{Payload: payload, Status: a.status, Took: time.Since(r.began), IsRetry: r.isRetry, Redated: redated}
		if a.accepted() {
			// The host publishes metrics when a chunk is settled, so these come first.
			s.observer.RequestEnded(attempt)
		}
		switch {
		case len(r.delivery.parts) == 0:
		case errors.Is(unreadable, errOutgrown):
			if r.delivery.searching = true; len(r.parts) == 1 {
				r.delivery.split(r.parts[0], 2)
			}
		case unreadable != nil:
			s.drop(r.delivery, Drop{Reason: ReasonCorrupt, Err: unreadable}, r.parts...)
		case !a.accepted() && errors.Is(context.Cause(ctx), errWithdrawn):
		default:
			attempt.Failure = s.actOn(a, r, payload.JSONSize)
		}
		if cancel(nil); !a.accepted() {
			s.observer.RequestEnded(attempt)
		}
	})
}

// actOn holds all that an answer leads to. It returns what the user should hear of.
func (s *Sender) actOn(a answer, r *request, jsonSize int) *Failure {
	now, d := time.Now(), r.delivery
	if a.retryAfter > 0 {
		s.breaker.hold(now, s.after(a.retryAfter))
	}
	if a.accepted() || a.refused() {
		s.window.measure(r, a.accepted(), now)
		if s.breaker.answered(now) {
			s.resume()
		}
	}
	switch {
	case a.accepted():
		s.newestAccepted = max(s.newestAccepted, r.number)
		s.searchAccepted(r, jsonSize, now)
		if r.limit > 0 {
			s.observer.Truncated(d.tagOf(r.entries[0]))
		}
		if d.fresh && now.Sub(d.sealed) < patience {
			s.behind = false
		}
		d.finish(Accepted, r.parts...)
		return nil
	case a.refused(), a.ambiguous() && !r.isProbe && (d.searching || r.singledOut()):
		return s.searchRefused(a, r, jsonSize, now)
	}

	s.breaker.failed(r, now, s.after)
	if a.failure.Transient {
		s.window.backOff(r, a.status == http.StatusTooManyRequests)
	}
	for _, p := range r.parts {
		s.pause(p, r, longestPause)
		p.owesRetry = true
		if p.failingSince.IsZero() && !d.searching {
			p.failingSince = r.began
		}
	}
	return a.failure
}

// pause counts a part's failure, and has it wait for its next turn.
func (s *Sender) pause(p *part, r *request, longest time.Duration) {
	p.failures++
	p.lastTry, p.retryAt = r.number, s.after(backoff(p.failures, longest))
}

// resume lets all that has waited for an outage go.
func (s *Sender) resume() {
	s.window.restore()
	for _, d := range s.deliveries {
		d.retest = d.searching
		if !d.searching && len(d.parts) > 0 {
			d.parts[0].retryAt = time.Time{}
		}
	}
}

// drop gives parts up, and reports each tag's share of them.
func (s *Sender) drop(d *delivery, drop Drop, parts ...*part) {
	entries := entriesOf(parts)
	for i, entry := range entries {
		drop.Tag = d.tagOf(entry)
		if drop.Entries++; i+1 == len(entries) || d.tagOf(entries[i+1]) != drop.Tag {
			s.observer.Dropped(drop)
			drop.Entries = 0
		}
	}
	d.finish(Dropped, parts...)
}

// expire applies retry_timeout. It counts a batch's own failures and the time
// that it waits in an outage, but not its wait for a healthy link, nor a search.
func (s *Sender) expire(c *clock) {
	if s.config.RetryTimeout == 0 {
		return
	}
	for _, d := range s.deliveries {
		expired := slices.DeleteFunc(slices.Clone(d.parts), func(p *part) bool {
			since := p.failingSince
			if waiting := later(d.sealed, s.breaker.failingSince); s.breaker.down(c.now) && (since.IsZero() || waiting.Before(since)) {
				since = waiting
			}
			return p.inFlight || since.IsZero() || !c.reached(since.Add(s.config.RetryTimeout))
		})
		if len(expired) > 0 {
			s.drop(d, Drop{Reason: ReasonTimedOut}, expired...)
		}
	}
}
