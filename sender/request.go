package sender

import (
	"context"
	"time"
)

// A queue is where a request waits. An earlier queue goes first.
type queue int

const (
	freshQueue   queue = iota // first attempts at new batches
	backlogQueue              // batches from the spool, retries and halves
	suspectQueue              // single entries that fail while others are accepted
	queues
)

// A request is all that the limiter knows of one attempt.
type request struct {
	queue   queue
	size    int // on the link, roughly
	backoff backoff
	// rank orders the backlog's queue. It is 0 for most. Those that are less likely to be accepted have a higher one.
	rank int
	// suspected says that the payload is the likely cause of a failure, so that one is no sign of an outage.
	suspected bool
	// hungBefore says that it is suspected for getting no response, so it is not waited for past its deadline.
	hungBefore bool
	isRetry    bool
	// With a retryTimeout, the request gives up once it has waited that long in an outage, counted from no earlier than created.
	retryTimeout time.Duration
	created      time.Time

	// The limiter sets the rest.
	queued      time.Time
	acceptances int        // when it was queued
	admitted    chan error // gets one value
	isProbe     bool
	wantsSample bool // the probe should hold one entry
	began       time.Time
	cancel      context.CancelCauseFunc

	// The window sets these.
	deadline        time.Time
	slowLinkTime    time.Duration // of all that was in flight at the deadline
	expected        time.Time     // when it should have had its response, judging by later requests
	respondedBefore totals
	sendingFor      time.Duration // from the start of the last request that had its response before this one began
	round           int
	aborted         bool
	stalled         bool // it was in flight when a timeout passed with no response to any request
	metSilence      bool // it was aborted for that
}

// inTrouble reports whether the request is more likely to fail than a first attempt.
func (r *request) inTrouble() bool { return r.suspected || r.isRetry }

// isControl reports whether the request shows how often any payload fails. Those that
// most likely hold a refused entry are left out. That is decided before the response, so it adds no bias.
func (r *request) isControl() bool { return r.queue != suspectQueue && (r.rank < 0 || !r.suspected) }

func (r *request) isPromising() bool { return r.queue != suspectQueue && r.rank <= 0 }

// overtaken reports whether a later request has had its response at a speed at
// which this one would have had its own twice over.
func (r *request) overtaken(now time.Time) bool {
	return !r.expected.IsZero() && !now.Before(r.expected)
}

func (r *request) timeOut() {
	r.aborted = true
	r.cancel(context.DeadlineExceeded)
}
