package sender

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"datadoglogs/sender/spool"
)

const (
	// A spooled batch keeps its place ahead of the backlog for so long, within so many bytes.
	freshFor       = 5 * time.Second
	mostFreshBytes = 4 << 20

	// So many spooled batches are searched at once. The backlog is not read while
	// half of that is in use, as its refused batches would only go back.
	mostSearches    = 64
	mostSearchBytes = 16 << 20
	// mostSampled are kept while the intake refuses everything.
	mostSampled = 8

	// mostPausing batches of the backlog wait for a retry in memory. That also paces an intake that limits the rate.
	mostPausing = 8

	// rewindPause is the longest that a batch which found no room in the search is skipped.
	rewindPause = time.Minute

	// smallBatch is the most entries of a batch that is merged with others. Larger
	// ones go out as they are, which costs no compression.
	smallBatch = MaxEntries / 4
)

// backlog is the state of the reads from the spool.
type backlog struct {
	reading  bool
	readAt   time.Time
	rewindAt time.Time // zero unless batches are skipped
	hopeless bool      // those are all entries that have long been failing alone
}

// releasable reports whether the spool holds exactly what is left of a delivery, and nothing uses it.
func (d *delivery) releasable() bool {
	return len(d.items) > 0 && !d.storing && d.idle() && d.stored == d.unsettled()
}

// release takes a delivery out of memory. End is the spool's Release or Skip.
func (d *delivery) release(end func(spool.Item)) {
	for _, item := range d.items {
		end(item)
	}
	d.parts, d.items, d.stored = nil, nil, 0
}

// trim leaves the spooled batches that will not be sent soon to the spool, so
// that memory does not grow with an outage.
func (s *Sender) trim(c *clock) {
	var plain, searched []*delivery
	for _, d := range s.deliveries {
		switch {
		case !d.releasable():
		case s.retired:
			d.release(s.spool.Release)
		case d.searching:
			searched = append(searched, d)
		default:
			plain = append(plain, d)
		}
	}
	slices.SortFunc(plain, func(a, b *delivery) int { return a.sealed.Compare(b.sealed) })
	down, freshBytes := s.breaker.down(c.now), 0
	oldestRead := slices.IndexFunc(plain, func(d *delivery) bool { return !d.fresh })
	for i, d := range slices.Backward(plain) {
		if d.fresh {
			freshBytes += len(d.Body)
		}
		isStale := d.fresh && d.parts[0].failures == 0 && c.reached(d.sealed.Add(freshFor))
		// An outage needs the newest batch and the backlog's first, as probes.
		if down && i != oldestRead && i < len(plain)-1 || !down && (isStale || d.fresh && freshBytes > mostFreshBytes) {
			d.release(s.spool.Release)
		}
	}
	s.trimSearch(searched, c.now)
}

// trimSearch gives up the searches that have the least to find, or else have
// done the least. The newest stays, as it shows best what the intake accepts now.
func (s *Sender) trimSearch(searched []*delivery, now time.Time) {
	most, bytes := mostSearches, 0
	if s.search.exhausted() {
		most = mostSampled
	}
	for _, d := range searched {
		bytes += len(d.Body)
	}
	for len(searched) > 1 && (len(searched) > most || bytes > mostSearchBytes) {
		older := searched[:len(searched)-1]
		at := slices.IndexFunc(older, (*delivery).stuck)
		end := s.spool.Skip
		if at < 0 || s.search.exhausted() {
			at = slices.Index(older, slices.MinFunc(older, func(a, b *delivery) int { return len(a.parts) - len(b.parts) }))
			if !s.search.exhausted() {
				end = s.spool.Release
			}
		}
		bytes -= len(searched[at].Body)
		if hopeless := searched[at].kept(); s.rewindAt.IsZero() || s.hopeless && !hopeless {
			if s.hopeless, s.rewindAt = hopeless, now.Add(rewindPause); hopeless {
				s.rewindAt = now.Add(longestLonePause)
			}
		}
		searched[at].release(end)
		searched = slices.Delete(searched, at, at+1)
	}
}

// read keeps the backlog's next batch ready in memory.
func (s *Sender) read(c *clock) {
	if s.spool == nil || s.reading || !s.maySend(c) {
		return
	}
	var searches totals
	pausing := 0
	for _, d := range s.deliveries {
		switch {
		case len(d.parts) == 0:
		case !d.searching && !d.fresh && d.idle() && (s.breaker.down(c.now) || !d.parts[0].retryAt.After(c.now)):
			return
		case !d.searching && !d.fresh && d.idle():
			pausing++
		case d.searching && !s.search.exhausted() && !d.stuck():
			searches.requests, searches.bytes = searches.requests+1, searches.bytes+len(d.Body)
		}
	}
	if s.spool.Stats().Skipped && (searches.requests == 0 && !s.search.exhausted() && !s.hopeless && c.reached(s.rewindAt.Add(time.Second-rewindPause)) || c.reached(s.rewindAt)) {
		s.spool.Rewind()
		s.rewindAt = time.Time{}
	}
	if pausing >= mostPausing || searches.requests >= mostSearches/2 || searches.bytes >= mostSearchBytes/2 || !s.spool.Stats().Takeable || !c.reached(s.readAt) {
		return
	}

	var d *delivery
	limit, err := s.sizeLimit.bytes, errPanicked
	s.reading = true
	s.spawn(func() { d, err = s.load(limit) }, func() {
		if s.reading = false; d != nil {
			s.deliveries = append(s.deliveries, d)
		}
		if err != nil {
			s.observer.SpoolFailed(err)
			s.readAt, s.rewindAt = s.after(spoolPause), s.after(rewindPause)
		}
	})
}

// load takes the oldest batch from the spool, merged with those that follow it
// if they are small. It returns nil if there is none.
func (s *Sender) load(sizeLimit int) (*delivery, error) {
	var items []spool.Item
	var merged Payload
	var array []byte
	var err error
	for {
		var item spool.Item
		var found bool
		item, found, err = s.spool.Take(func(next spool.Item) bool {
			return len(items) == 0 || next.Entries() <= min(smallBatch, MaxEntries-merged.Entries) && len(array)+next.JSONSize() <= sizeLimit
		})
		if !found {
			break
		}
		var payload Payload
		var json []byte
		if payload, json, err = s.readItem(item); errors.Is(err, spool.ErrDamaged) {
			s.observer.Dropped(Drop{Reason: ReasonDamaged, Entries: item.Entries(), Err: err})
			continue
		} else if err != nil {
			s.spool.Skip(item)
			break
		}
		items = append(items, item)
		if len(items) == 1 {
			merged, array = payload, json
		} else {
			array[len(array)-1] = ','
			array = append(array, json[1:]...)
			merged.Entries += payload.Entries
		}
		if item.Entries() > smallBatch {
			break
		}
	}
	if len(items) == 0 {
		return nil, err
	}
	if len(items) > 1 || merged.Codec != s.config.Compression.Codec {
		merged = s.Pack(array, merged.Entries)
	}
	d := newDelivery(Batch{Payload: merged}, items[0].Sealed())
	d.items, d.stored = items, merged.Entries
	return d, err
}

// readItem also returns the JSON of a batch that may have to be packed anew.
func (s *Sender) readItem(item spool.Item) (payload Payload, json []byte, err error) {
	b, err := s.spool.Read(item)
	if err != nil {
		return payload, nil, err
	}
	payload = Payload{Codec: Codec(b.Encoding), Body: b.Body, JSONSize: b.JSONSize, Entries: b.Entries}
	if b.Entries > MaxEntries {
		err = fmt.Errorf("%d entries", b.Entries)
	} else if b.Entries <= smallBatch || payload.Codec != s.config.Compression.Codec {
		json, err = payload.unpack()
	}
	if err != nil {
		return payload, nil, s.spool.Quarantine(item)
	}
	return payload, json, nil
}
