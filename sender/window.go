package sender

import (
	"slices"
	"time"
)

const (
	// The first window takes a usual flush in one round trip. It keeps a link of 2 MB/s
	// busy until the first responses come, and crosses one of 50 KB/s in 16 s.
	initialRequests = 16
	initialBytes    = 768 << 10

	// minRequests keep a link busy while one response is on its way.
	minRequests = 2
	// maxWindowBytes bounds the memory that requests hold.
	maxWindowBytes = 16 << 20

	// minAIMD keeps one request that hangs from stopping all others.
	minAIMD = 4

	// requestOverhead stands for a request's headers.
	requestOverhead = 500

	// A request behind a queue is waited for so many request timeouts, as it may still be moving.
	maxTimeoutFactor = 4
	// It is waited for longer still if the queue takes that long on a link that has fallen to this rate.
	minLinkBytesPerSecond = 32_000
	// Before the first response nothing is known of the link, so it may be as slow as this.
	minFirstBytesPerSecond = 6000
)

// A window decides how many requests may be in flight.
//
// Each response shows how many bytes and requests got theirs while its own
// request was out, and so a rate that the link and the intake have proved. The
// window is what that rate carries in the target latency. A fast link thus opens
// it in one round trip, and a slow one never holds a long queue. Only responses
// count, as socket buffers take a write long before its bytes leave.
//
// Failures say nothing of a rate, so a second limit follows them by AIMD.
type window struct {
	ceiling int // max_in_flight
	timeout time.Duration

	inFlight        []*request // oldest first
	bytes, requests float64
	backlogBytes    float64 // as bytes, but proved since the last outage
	responded       totals
	respondedAt     time.Time     // or when silence was last acted on
	respondedBegan  time.Time     // the latest start of a request that has had its response
	latency         time.Duration // of the last response
	minLatency      time.Duration
	unloadedLatency time.Duration // seen at the smallest window, where the queue cannot be ours

	aimd      float64
	round     int
	throttled bool // the last failure was a 429
}

type totals struct{ bytes, requests int }

func newWindow(ceiling int, timeout time.Duration) window {
	return window{ceiling: ceiling, timeout: timeout, bytes: initialBytes, backlogBytes: initialBytes, requests: initialRequests, minLatency: timeout, aimd: float64(ceiling)}
}

// target is the latency to aim at: a round trip, and a queue that is short beside the timeout.
func (w *window) target() time.Duration {
	queue := w.timeout / 15
	return min(max(queue+min(w.minLatency, queue), 2*w.unloadedLatency), w.timeout/2)
}

// size is the most requests at once.
func (w *window) size() int { return min(max(int(w.requests), minRequests), int(w.aimd), w.ceiling) }

// hasRoom does not count the requests that hang, as they are no load on the link.
// A few fresh requests always find room, so they never wait for the backlog's responses.
func (w *window) hasRoom(q queue, now time.Time) bool {
	var load totals
	fresh := 0
	for _, r := range w.inFlight {
		if r.stalled || r.overtaken(now) {
			continue
		}
		load.bytes += r.size
		load.requests++
		if r.queue == freshQueue {
			fresh++
		}
	}
	bytes := w.bytes
	if q != freshQueue {
		bytes = min(bytes, w.backlogBytes)
	}
	isOpen := load.requests < w.size() && (load.requests < minRequests || float64(load.bytes) < bytes)
	return isOpen || q == freshQueue && fresh < minRequests
}

func (w *window) count(wanted func(*request) bool) (requests int) {
	for _, r := range w.inFlight {
		if wanted(r) {
			requests++
		}
	}
	return requests
}

func (w *window) enter(r *request) {
	r.respondedBefore = w.responded
	if len(w.inFlight) == 0 {
		w.respondedBegan = r.began
	}
	r.sendingFor = r.began.Sub(w.respondedBegan)
	r.round = w.round
	w.resize(r, r.size)
	w.inFlight = append(w.inFlight, r)
}

// resize gives a body the time that it needs at half the proved rate, so that even
// the largest can cross a slow link.
func (w *window) resize(r *request, size int) {
	r.size = size
	carriedIn := w.target()
	if w.latency == 0 {
		carriedIn = w.timeout / 2
	}
	needed := 2 * float64(size) / max(w.bytes, initialBytes/8) * float64(carriedIn)
	r.deadline = r.began.Add(max(w.timeout, time.Duration(needed)))
}

// leave reports whether the request was in flight.
func (w *window) leave(r *request) bool {
	at := slices.Index(w.inFlight, r)
	if at >= 0 {
		w.inFlight = slices.Delete(w.inFlight, at, at+1)
	}
	return at >= 0
}

// measure takes in a request that was accepted or refused.
func (w *window) measure(r *request, accepted bool, now time.Time) {
	latency := max(now.Sub(r.began), time.Microsecond)
	w.respondedAt = now
	w.respondedBegan = later(w.respondedBegan, r.began)
	w.latency = latency
	w.minLatency = min(w.minLatency, latency)
	w.unloadedLatency = min(w.unloadedLatency, latency)
	w.responded.requests++
	if accepted {
		// A refusal may come before the body has been read.
		w.responded.bytes += r.size
		w.increase()
	}
	requests := w.responded.requests - r.respondedBefore.requests
	bytes := w.responded.bytes - r.respondedBefore.bytes
	if requests+len(w.inFlight) <= 2*minRequests {
		w.unloadedLatency = latency
	}

	// Responses can come in a bunch, and then prove no more than the rate at which their requests were sent.
	scale := float64(w.target()) / float64(max(latency, r.sendingFor))
	follow := func(size *float64, responded int, limit float64) {
		// A prompt response may come from a link with room to spare, so it never shrinks the window.
		if proved := min(float64(responded)*scale, limit); latency > w.target() || proved > *size {
			*size = proved
		}
	}
	follow(&w.requests, requests, float64(w.ceiling))
	if accepted {
		follow(&w.bytes, bytes, maxWindowBytes)
		follow(&w.backlogBytes, bytes, maxWindowBytes)
	}

	for _, other := range w.inFlight {
		// Requests that begin together arrive in any order.
		if r.began.Sub(other.began) > w.minLatency/4 {
			expected := other.began.Add(2 * latency * time.Duration(max(other.size/r.size, 1)))
			// An intake that has stalled responds to all at once, in any order.
			expected = later(expected, now.Add(min(latency, w.timeout/30)))
			if other.expected.IsZero() || expected.Before(other.expected) {
				other.expected = expected
			}
		}
	}
}

// increase adds one request for each acceptance, as most failures are not caused
// by our load. After a 429 it adds one for each round.
func (w *window) increase() {
	step := 1.0
	if w.throttled {
		step /= w.aimd
	}
	w.aimd = min(w.aimd+step, float64(w.ceiling))
}

// backOff sets the AIMD limit to half of what was in flight, once for each round of requests.
func (w *window) backOff(r *request, throttled bool) {
	if r.round == w.round {
		w.round++
		w.aimd = max(min(w.aimd, float64(len(w.inFlight)+1))/2, minAIMD)
		w.throttled = throttled
	}
}

// restart forgets the failures of an outage that is over. The backlog has to prove
// the link's rate anew, or it might queue up ahead of fresh logs.
func (w *window) restart() {
	w.round++
	w.aimd = float64(w.ceiling)
	w.backlogBytes = 0
}

// abortLate aborts the requests that hang.
//
// When a link slows down, all that is in flight passes its deadline together,
// although it is still moving. To abort it all would waste what the link has
// carried, and repeat what has arrived. So a late request is aborted only on a sign that it hangs.
//
// After each timeout with no response at all, the window makes room for a request
// that shows whether the others hang. It also aborts the oldest one, unless a slow
// link could explain the silence and a new request can start.
func (w *window) abortLate(maxInFlight int, now time.Time) {
	for _, r := range w.inFlight {
		if r.aborted || now.Before(r.deadline) {
			continue
		}
		if r.slowLinkTime == 0 {
			// It is set once, so that neither responses nor later requests move the end.
			r.slowLinkTime = w.slowLinkTime()
		}
		mayBeMoving := now.Sub(r.began) < r.slowLinkTime
		switch {
		case r.overtaken(now), r.hungBefore:
			r.timeOut()
		case mayBeMoving && w.respondedAt.IsZero():
			// More requests would only slow the first ones.
		case now.Sub(w.respondedAt) >= w.timeout:
			if !mayBeMoving || len(w.inFlight) >= maxInFlight {
				r.metSilence = true
				r.timeOut()
			}
			w.noteSilence(now)
		case now.Sub(r.deadline) >= max((maxTimeoutFactor-1)*w.timeout, r.slowLinkTime):
			r.timeOut()
		}
	}
}

func (w *window) noteSilence(now time.Time) {
	w.respondedAt = now
	w.bytes = min(w.bytes, initialBytes)
	w.requests = min(w.requests, initialRequests)
	w.latency = 0
	w.markStalled()
}

func (w *window) markStalled() {
	for _, r := range w.inFlight {
		r.stalled = true
	}
}

// abortHung does not wait for deadlines. It aborts what has been overtaken, and what
// began before a given time and has had twice the target latency.
func (w *window) abortHung(before, now time.Time) {
	for _, r := range w.inFlight {
		isSlow := r.began.Before(before) && now.Sub(later(r.began, w.respondedAt)) >= 2*w.target()
		if r.aborted || !r.overtaken(now) && !isSlow {
			continue
		}
		r.timeOut()
		// Its retry needs room, to show whether the others hang.
		w.markStalled()
	}
}

// slowLinkTime is how long the slowest link that we wait for would take for all that is in flight.
func (w *window) slowLinkTime() time.Duration {
	bytesPerSecond := minLinkBytesPerSecond
	if w.respondedAt.IsZero() {
		bytesPerSecond = minFirstBytesPerSecond
	}
	bytes := 0
	for _, r := range w.inFlight {
		bytes += r.size
	}
	return time.Duration(bytes) * time.Second / time.Duration(bytesPerSecond)
}
