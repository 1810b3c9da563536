package sender

import (
	"net/http"
	"slices"
	"time"

	"datadoglogs/sender/spool"
)

const (
	// strikesToReject guards a good entry against an intake that refuses at random.
	strikesToReject = 3

	// An ambiguous answer mostly passes, so it must recur before it leads to bisecting.
	failuresToSuspect = 3
	failuresToBisect  = 2

	// The search may draw so many refusals at first, and so many more for each acceptance.
	initialCredit, creditEarned, mostCredit = 16, 64, 512

	// longestLonePause is between the tries of a refused entry that is kept.
	longestLonePause = 10 * time.Minute

	// shorteningPause follows a 413 for an entry too short to be shortened, unless
	// something is accepted. An intake that calls everything too large could
	// recover just as a shortened entry arrives, and that entry would stay cut.
	shorteningPause = 10 * time.Minute
)

// A search finds the entries for which batches are refused, by bisecting.
//
// It makes sense only while the intake accepts something, so acceptances earn
// the credit that refusals spend. With none left, the intake seems to refuse
// everything, and single samples go out at growing pauses. Fresh logs never wait
// for any of this.
type search struct {
	credit       int
	samples      int // since the credit ran out
	sampleAt     time.Time
	shorteningAt time.Time
}

func (s *search) exhausted() bool { return s.credit == 0 }

// A suspect is what the search knows of a part.
type suspect struct {
	depth     int // refusals since a neighbour was accepted; the least goes first
	tooLarge  int // the size of the request that it is a half of, if that drew 413
	shortenTo int
	hurry     bool // it is to be tried at that size at once
	refused   bool // alone, with 400 or 413
	strikes   int
	struckBy  int  // the number of the request that gave the last strike, or the first refusal
	tried     bool // alone
}

// singledOut reports whether a batch keeps failing although the intake accepted
// another between its tries.
func (r *request) singledOut() bool {
	p := r.parts[0]
	return p.failures+1 >= failuresToSuspect && r.newestAccepted > p.lastTry
}

// stuck reports whether each entry of a delivery has been tried alone.
func (d *delivery) stuck() bool {
	return !slices.ContainsFunc(d.parts, func(p *part) bool { return len(p.entries) > 1 || p.failures == 0 })
}

// kept reports whether each entry of a delivery has drawn an ambiguous answer alone.
func (d *delivery) kept() bool {
	return d.stuck() && !slices.ContainsFunc(d.parts, func(p *part) bool { return p.refused || !p.tried })
}

// split replaces a part with so many even ones, and returns them.
func (d *delivery) split(p *part, count int) []*part {
	pieces := make([]*part, count)
	for i := range pieces {
		entries := p.entries[i*len(p.entries)/count : (i+1)*len(p.entries)/count]
		pieces[i] = &part{entries: entries, depth: p.depth + 1}
	}
	at := slices.Index(d.parts, p)
	d.parts = slices.Replace(d.parts, at, at+1, pieces...)
	return pieces
}

// nextOfSearch keeps to half of the window, so that fresh logs and the backlog find room.
func (s *Sender) nextOfSearch(c *clock) *request {
	inFlight := 0
	for _, r := range s.window.inFlight {
		if r.delivery.searching {
			inFlight++
		}
	}
	if inFlight >= max(s.window.size()/2, 1) {
		return nil
	}
	funded := inFlight < s.search.credit

	var best *part
	var owner *delivery
	for _, d := range s.deliveries {
		if !d.searching || len(d.parts) == 0 {
			continue
		}
		if funded && d.retest && d.idle() {
			d.retest = false
			return d.whole()
		}
		for _, p := range d.parts {
			// A strike needs an acceptance, so each one makes the refused entries due.
			if !p.inFlight && (funded || p.hurry) && (best == nil || p.precedes(best)) &&
				(p.refused && s.newestAccepted > p.struckBy || c.reached(p.retryAt)) {
				best, owner = p, d
			}
		}
	}
	if best != nil {
		return newRequest(owner, best)
	}
	if s.search.exhausted() && inFlight == 0 {
		return s.nextSample(c)
	}
	return nil
}

// precedes puts the parts first that most likely hold good entries.
func (p *part) precedes(other *part) bool {
	if p.refused != other.refused {
		return other.refused
	}
	return p.depth < other.depth
}

// nextSample looks for anything that the intake accepts, in the newest batch and
// in each of the others by turns.
func (s *Sender) nextSample(c *clock) *request {
	idle := slices.DeleteFunc(s.idleDeliveries(), func(d *delivery) bool {
		return d.stuck() && !slices.ContainsFunc(d.parts, func(p *part) bool { return c.reached(p.retryAt) })
	})
	if len(idle) == 0 || !c.reached(s.search.sampleAt) {
		return nil
	}
	s.search.samples++
	s.search.sampleAt = s.after(backoff(s.search.samples, longestPause))
	d := idle[len(idle)-1]
	if s.search.samples%2 == 0 {
		d = idle[s.search.samples/2%len(idle)]
	}
	if d.searching {
		return d.sample()
	}
	return d.whole()
}

func (s *Sender) searchAccepted(r *request, jsonSize int, now time.Time) {
	if s.search.exhausted() {
		// Whatever was refused meanwhile may pass now, in one request and not in its pieces.
		for _, d := range s.deliveries {
			d.retest = d.searching
		}
	} else if tooLarge := r.parts[0].tooLarge; tooLarge > 0 && len(r.parts) == 1 {
		s.sizeLimit.shrink(tooLarge, now)
	}
	s.sizeLimit.accepted(jsonSize, now)
	s.search = search{credit: min(s.search.credit+creditEarned, mostCredit)}

	// Refused entries mostly come in runs, so good ones lie beside good ones.
	first, last := r.entries[0], r.entries[len(r.entries)-1]
	for _, p := range r.delivery.parts {
		if r.isProbe && !r.delivery.searching {
			// One entry has passed where whole batches failed. If the rest fails again, the cause lies in it.
			p.failures = max(p.failures, failuresToSuspect-1)
		}
		if p.entries[0] == last+1 || p.entries[len(p.entries)-1] == first-1 {
			p.depth = 0
		}
	}
}

// searchRefused acts on 400, on 413, and on an ambiguous answer to a suspected batch.
func (s *Sender) searchRefused(a answer, r *request, jsonSize int, now time.Time) (failure *Failure) {
	d, p := r.delivery, r.parts[0]
	d.searching = true
	if s.search.credit = max(s.search.credit-1, 0); s.search.exhausted() {
		failure = a.failure
	}
	if len(r.parts) > 1 {
		return failure // they go on apart
	}
	p.owesRetry, p.hurry = a.ambiguous(), false
	switch {
	case len(p.entries) == 1:
		if alone := s.refusedAlone(a, r, jsonSize, now); failure == nil {
			failure = alone
		}
	case a.ambiguous() && p.failures+1 < failuresToBisect:
		s.pause(p, r, longestPause)
	default:
		halves := d.split(p, 2)
		halves[0].owesRetry = p.owesRetry
		if a.status == http.StatusRequestEntityTooLarge {
			halves[0].tooLarge, halves[1].tooLarge = jsonSize, jsonSize
		}
	}
	return failure
}

// refusedAlone decides on an entry that stands alone. One that draws an ambiguous
// answer may yet be accepted, so it is never rejected.
func (s *Sender) refusedAlone(a answer, r *request, jsonSize int, now time.Time) *Failure {
	p := r.parts[0]
	if a.status == http.StatusRequestEntityTooLarge {
		// The whole entry is kept until a shorter one is accepted.
		p.shortenTo, p.tooLarge = 0, 0
		switch {
		case jsonSize/2 < MinEntryBytes:
			s.search.shorteningAt = now.Add(shorteningPause)
		case now.Before(s.search.shorteningAt):
			s.pause(p, r, longestLonePause)
			return nil
		default:
			p.shortenTo, p.hurry, p.retryAt = jsonSize/2, true, time.Time{}
			return nil
		}
	}
	if !p.refused {
		p.struckBy = r.number
	} else if a.refused() && r.newestAccepted > p.struckBy {
		p.strikes, p.struckBy = p.strikes+1, r.number
	}
	if !p.tried {
		p.tried, p.failingSince = true, r.began
	}
	p.refused = a.refused()
	s.pause(p, r, longestLonePause)
	if p.strikes == strikesToReject {
		s.reject(r.delivery, p, a)
	} else if a.ambiguous() && p.failures > failuresToOpen {
		return keptFailure(a.failure.Detail)
	}
	return nil
}

// reject gives an entry up, after it has been written to the file of rejected entries.
func (s *Sender) reject(d *delivery, p *part, a answer) {
	drop, store := Drop{Reason: ReasonRefused}, s.spool
	rejection := spool.Rejection{Time: time.Now().UTC(), Status: a.status, Reason: a.reason, Tag: d.tagOf(p.entries[0])}
	p.inFlight = true
	s.spawn(func() {
		if store == nil || store.Path() == "" {
			return
		}
		s.unpacking <- struct{}{}
		defer func() { <-s.unpacking }()
		var array []byte
		if array, drop.Err = d.json(p.entries); drop.Err == nil {
			rejection.Entry = array[1 : len(array)-1]
			drop.File, drop.Err = store.Reject(rejection)
		}
	}, func() {
		if p.inFlight = false; len(d.parts) > 0 {
			s.drop(d, drop, p)
		}
	})
}
