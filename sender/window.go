package sender

import (
	"slices"
	"time"
)

const (
	// The first window takes a usual flush in one round trip, and a link of 50 KB/s in 10 s.
	initialRequests = 16
	initialBytes    = 512 << 10

	// leastRequests keep a link busy while one answer is on its way.
	leastRequests = 2
	mostBytes     = 16 << 20

	// leastAIMD keeps one request that hangs from stopping all others.
	leastAIMD = 4

	// requestOverhead stands for a request's headers.
	requestOverhead = 500

	// A request behind a queue is waited for so many request timeouts, or for as
	// long as the queue takes at so many bytes a second.
	longestExtension, slowestFall = 4, 32_000
)

// A window decides how many requests may be in flight.
//
// Each answer shows how many bytes and requests were answered while its own
// request was out, and so a rate that the link and the intake have proved. The
// window is what that rate carries in the target latency. A fast link thus opens
// it in one round trip, and a slow one never holds a long queue. Only answers
// count, as socket buffers take a write long before its bytes leave.
//
// Failures say nothing of a rate, so a second limit follows them by AIMD.
type window struct {
	ceiling int // max_in_flight
	timeout time.Duration

	inFlight        []*request // oldest first
	bytes, requests float64
	answered        totals
	answeredAt      time.Time     // or when silence was last acted on
	latency         time.Duration // of the last answer
	leastLatency    time.Duration
	unloadedLatency time.Duration // seen at the least window, where the queue cannot be ours

	aimd      float64
	round     int
	throttled bool // the last failure was a 429
}

type totals struct{ bytes, requests int }

func newWindow(ceiling int, timeout time.Duration) window {
	return window{ceiling: ceiling, timeout: timeout, bytes: initialBytes, requests: initialRequests, leastLatency: timeout, aimd: float64(ceiling)}
}

// target is the latency to aim at: a round trip, and a queue that is short beside the timeout.
func (w *window) target() time.Duration {
	queue := w.timeout / 15
	return min(max(queue+min(w.leastLatency, queue), 2*w.unloadedLatency), w.timeout/2)
}

// size is the most requests at once.
func (w *window) size() int { return min(max(int(w.requests), leastRequests), int(w.aimd), w.ceiling) }

// hasRoom does not count the requests that hang, as they are no load on the link.
func (w *window) hasRoom(now time.Time) bool {
	var load totals
	for _, r := range w.inFlight {
		if !r.stalled && !r.overtaken(now) {
			load.bytes, load.requests = load.bytes+r.size, load.requests+1
		}
	}
	return len(w.inFlight) < w.ceiling && load.requests < w.size() && (load.requests < leastRequests || float64(load.bytes) < w.bytes)
}

func (w *window) enter(r *request) {
	r.answeredBefore, r.round = w.answered, w.round
	// A body gets the time that it needs at half the proved rate, so that even
	// the largest can cross a slow link.
	carriedIn := w.target()
	if w.latency == 0 {
		carriedIn = w.timeout / 2
	}
	needed := 2 * float64(r.size) / max(w.bytes, initialBytes/8) * float64(carriedIn)
	r.deadline = r.began.Add(max(w.timeout, time.Duration(needed)))
	w.inFlight = append(w.inFlight, r)
}

func (w *window) leave(r *request) {
	w.inFlight = slices.DeleteFunc(w.inFlight, func(other *request) bool { return other == r })
}

// measure takes in a request that was accepted or refused.
func (w *window) measure(r *request, accepted bool, now time.Time) {
	latency := max(now.Sub(r.began), time.Microsecond)
	w.answeredAt, w.latency = now, latency
	w.leastLatency, w.unloadedLatency = min(w.leastLatency, latency), min(w.unloadedLatency, latency)
	w.answered.requests++
	if accepted {
		// A refusal may come before the body has been read.
		w.answered.bytes += r.size
		w.increase()
	}
	requests, bytes := w.answered.requests-r.answeredBefore.requests, w.answered.bytes-r.answeredBefore.bytes
	if requests+len(w.inFlight) <= 2*leastRequests {
		w.unloadedLatency = latency
	}

	scale := float64(w.target()) / float64(latency)
	follow := func(size *float64, answered int, most float64) {
		// A prompt answer may come from a link with room to spare, so it never shrinks the window.
		if proved := min(float64(answered)*scale, most); scale < 1 || proved > *size {
			*size = proved
		}
	}
	follow(&w.requests, requests, float64(w.ceiling))
	if accepted {
		follow(&w.bytes, bytes, mostBytes)
	}

	for _, other := range w.inFlight {
		if other.number < r.number {
			expected := other.began.Add(2 * latency * time.Duration(max(other.size/r.size, 1)))
			// An intake that has stalled answers all at once, in any order.
			expected = later(expected, now.Add(min(latency, w.timeout/30)))
			if other.expected.IsZero() || expected.Before(other.expected) {
				other.expected = expected
			}
		}
	}
}

// overtaken reports whether a later request has been answered at a speed at
// which this one would have been answered twice over.
func (r *request) overtaken(now time.Time) bool {
	return !r.expected.IsZero() && !now.Before(r.expected)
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
		w.aimd, w.throttled = max(min(w.aimd, float64(len(w.inFlight)+1))/2, leastAIMD), throttled
	}
}

// restore forgets the failures of an outage that is over.
func (w *window) restore() {
	w.round++
	w.aimd = float64(w.ceiling)
}

// timeOut aborts the requests that hang.
//
// When a link slows down, all that is in flight passes its deadline together,
// although it is still moving. To abort it all would waste what the link has
// carried, and repeat what has arrived. So a late request is aborted once it has
// been overtaken. Where nothing is answered at all, one is aborted for each
// timeout, and its retry shows whether the others hang.
func (w *window) timeOut(c *clock) {
	extension := max((longestExtension-1)*w.timeout, time.Duration(w.bytesInFlight())*time.Second/slowestFall)
	for _, r := range w.inFlight {
		switch {
		case r.aborted || !c.reached(r.deadline):
		case !r.expected.IsZero() && c.reached(r.expected), c.reached(r.deadline.Add(extension)):
			r.timeOut()
		case c.reached(w.answeredAt.Add(w.timeout)) && c.reached(r.began.Add(w.firstSilence())):
			r.metSilence = true
			r.timeOut()
			w.answeredAt, w.bytes, w.requests = c.now, min(w.bytes, initialBytes), min(w.requests, initialRequests)
			w.latency = 0
			for _, other := range w.inFlight {
				other.stalled = true
			}
		}
	}
}

// firstSilence is how long the first window may go unanswered. Nothing is known
// of the link yet, so a full one gets three timeouts, which is enough at 6 KB/s.
func (w *window) firstSilence() time.Duration {
	if !w.answeredAt.IsZero() {
		return 0
	}
	return time.Duration(3 * float64(w.timeout) * min(float64(w.bytesInFlight())/initialBytes, 1))
}

func (w *window) bytesInFlight() (bytes int) {
	for _, r := range w.inFlight {
		bytes += r.size
	}
	return bytes
}
