package sender

import (
	"context"
	"errors"
	"time"
)

// These end an attempt without a response, as do the limiter's errors and the end of a context.
var (
	errRequeue  = errors.New("the batch or its rank has changed, so it queues anew at once")
	errTooLarge = errors.New("the batch is known to be too large")
	errCorrupt  = errors.New("the batch is not the JSON array that it should be")
	errPanicked = errors.New("the plugin failed while handling a batch")
)

const noSample = -1

// An attempt is one turn at the limiter, and what came of it.
type attempt struct {
	err error // why there is no response
	response
	payload Payload
	sample  int // the position of the one entry that was sent, or noSample
	began   time.Time
	health  health // after the response
}

func (a attempt) isSample() bool { return a.sample != noSample }

// attempt sends a batch once.
func (s *Sender) attempt(b *batch) attempt {
	if !b.spooled() {
		return s.attemptWithOpenChunks(b)
	}
	waiting := s.running
	if b.queue == freshQueue {
		// It keeps its place ahead of the backlog for as long as its chunks would have.
		var cancel context.CancelFunc
		waiting, cancel = context.WithDeadline(waiting, b.created.Add(spoolAfter))
		defer cancel()
	}
	return s.send(waiting, s.sending, b)
}

// send waits at the limiter until waiting ends, and posts the batch unless sending does.
func (s *Sender) send(waiting, sending context.Context, b *batch) (a attempt) {
	a.err = errPanicked
	Survive(func() {
		p, err := s.acquire(waiting, sending, b)
		if err != nil {
			a.err = err
			return
		}
		defer func() {
			if a.err != nil {
				s.limiter.Cancel(p.request)
			}
		}()
		a = s.post(sending, p, b)
	}, s.observer.Panicked)
	return a
}

func (s *Sender) acquire(waiting, sending context.Context, b *batch) (*permit, error) {
	if p := b.permit; p != nil {
		b.permit = nil
		return p, nil
	}
	if b.queue == backlogQueue && b.bisection != nil {
		var stop func()
		waiting, stop = b.bisection.untilRankChanges(waiting)
		defer stop()
	}
	r := &request{
		queue:        b.queue,
		size:         b.size(),
		backoff:      b.backoff,
		rank:         b.rank(),
		suspected:    b.suspected(),
		hungBefore:   b.suspected() && b.unanswered,
		isRetry:      b.isRetry,
		retryTimeout: s.config.RetryTimeout,
		created:      b.created,
	}
	ctx, err := s.limiter.Acquire(waiting, sending, r)
	return &permit{r, ctx}, err
}

// post releases the permit if it returns a response.
func (s *Sender) post(sending context.Context, p *permit, b *batch) attempt {
	a := attempt{sample: noSample, began: p.began}
	if p.wantsSample && b.Entries > 1 {
		a.sample = b.nextSample()
	}
	var redated int
	a.payload, redated, a.err = s.prepare(b, a.sample)
	if a.err != nil {
		return a
	}
	if size := requestOverhead + len(a.payload.Body); size != b.size() {
		s.limiter.Resize(p.request, size)
	}

	s.observer.RequestStarted()
	isRetry := (b.queue != freshQueue || p.isProbe) && s.takeOwedRetry()
	a.response = s.client.post(p.ctx, a.payload.Body, b.isRetry || p.isProbe)
	if !a.accepted() && !a.refused() {
		s.retriesOwed.Add(1)
	}
	report := Attempt{Payload: a.payload, Status: a.status, Took: time.Since(p.began), IsRetry: isRetry, Redated: redated}
	if !a.accepted() && sending.Err() != nil {
		a.err = context.Cause(sending)
	} else {
		a.health = s.limiter.Release(p.request, a.response)
		s.sizeLimit.record(a.payload.JSONSize, a.response)
		report.Failure = b.failureToReport(a)
	}
	// The host publishes metrics when a chunk is settled, so these come first.
	s.observer.RequestEnded(report)
	a.payload.Body = nil
	return a
}

// takeOwedRetry counts one retry for each failure. A batch cannot tell by itself, as it may
// have been split, or merged with others in the spool.
func (s *Sender) takeOwedRetry() bool {
	if s.retriesOwed.Add(-1) >= 0 {
		return true
	}
	s.retriesOwed.Add(1)
	return false
}

// failureToReport is nil for the failures that a bisection draws on its way.
func (b *batch) failureToReport(a attempt) *Failure {
	switch {
	case a.accepted():
		return nil
	case !a.mayBlamePayload() || a.health.probing && b.queue != suspectQueue:
		return a.failure
	case b.queue == suspectQueue && !a.refused() && b.evidence.tries >= triesToIsolate:
		return keptFailure(a.failure.Detail)
	case a.refused() && b.Entries == 1 && b.evidence.tries >= triesToIsolate && b.evidence.strikes == 0:
		return loneFailure(a.failure.Detail)
	case a.refused() || b.suspected():
		return nil
	default:
		return a.failure
	}
}
