package sender

import (
	"errors"
	"slices"
	"time"

	"datadoglogs/sender/spool"
)

const (
	// patience is how long a chunk waits for the intake before its batch is
	// spooled. It ends before Fluent Bit's next flush, which by default is 1 s later.
	patience = 800 * time.Millisecond

	// mostWrites at once share the disk's syncs.
	mostWrites = 8

	// rewritePause spaces the writes that take settled entries out of a spooled batch.
	rewritePause = 250 * time.Millisecond

	// spoolPause follows a failed read or write.
	spoolPause = time.Second
)

// storage is the state of the writes to the spool.
type storage struct {
	writes  int
	writeAt time.Time

	// behind is set from when a chunk has waited out its patience until the intake
	// is prompt again. Meanwhile chunks do not wait at all, as a second's chunks
	// can be all that Fluent Bit has room for.
	behind bool
}

// overdue reports whether a parked delivery should be in the spool by now.
func (s *Sender) overdue(d *delivery, c *clock) bool {
	if s.behind || d.searching || d.parts[0].failures > 0 || s.breaker.down(c.now) {
		return true
	}
	s.behind = c.reached(d.sealed.Add(patience))
	return s.behind
}

// pushesBack keeps a chunk open while the link is slow but works, and the spool is
// in memory. To take all would defeat Mem_Buf_Limit: an input would read ahead what is
// safe in its file, and more than an exit could send. A spool_limit asks for just that.
func (s *Sender) pushesBack(d *delivery, c *clock) bool {
	stats := s.spool.Stats()
	if stats.Limited || s.reloading || s.exiting || d.searching || d.parts[0].failures > 0 || s.breaker.down(c.now) ||
		float64(stats.Bytes) < s.window.bytes || len(s.window.inFlight) == 0 {
		return false
	}
	return !c.reached(later(s.window.inFlight[0].began, s.window.answeredAt).Add(s.config.RequestTimeout / 2))
}

// store makes the spool hold the unsettled entries of each delivery that is
// overdue or spooled, and no settled ones.
func (s *Sender) store(c *clock) {
	for _, d := range s.deliveries {
		unsettled := d.unsettled()
		switch {
		case d.storing || d.stored == unsettled:
		case unsettled == 0:
			s.remove(d)
		case d.parked() && !s.overdue(d, c), s.spool == nil, s.writes == mostWrites, d.parked() && s.pushesBack(d, c):
		case d.parked() && c.reached(s.writeAt), !d.parked() && (s.retired || c.reached(d.storeAt)):
			s.write(d)
		}
	}
}

func (s *Sender) write(d *delivery) {
	entries, old, overdraw := entriesOf(d.parts), d.items, s.exiting || s.reloading
	var item spool.Item
	var dropped int
	err := errPanicked
	d.storing = true
	s.writes++
	s.spawn(func() {
		payload, packErr := s.payload(d, entries, 0)
		b := spool.Batch{Body: payload.Body, Encoding: string(payload.Codec), Entries: payload.Entries, JSONSize: payload.JSONSize, Sealed: d.sealed}
		switch {
		case packErr != nil:
			err = packErr
		case len(old) == 0:
			item, dropped, err = s.spool.Put(b, overdraw)
		default:
			item, err = s.spool.Replace(old, b)
		}
	}, func() {
		d.storing = false
		s.writes--
		if dropped > 0 {
			s.observer.Dropped(Drop{Reason: ReasonOverflow, Entries: dropped})
		}
		if err != nil {
			s.observer.SpoolFailed(err)
			s.writeAt, d.storeAt = s.after(spoolPause), s.after(spoolPause)
			if s.retired {
				// There is no later try, so what was settled is sent again.
				d.stored = d.unsettled()
			}
			return
		}
		d.items, d.stored, d.storeAt = []spool.Item{item}, len(entries), s.after(rewritePause)
		d.tell(Spooled, entriesOf(d.parts))
		d.letChunksGo()
	})
}

func (s *Sender) remove(d *delivery) {
	items := slices.Clone(d.items)
	var err error
	d.storing = true
	s.spawn(func() {
		for _, item := range items {
			err = errors.Join(err, s.spool.Remove(item))
		}
	}, func() {
		d.storing, d.items, d.stored = false, nil, 0
		// There may be room again.
		s.writeAt = time.Time{}
		if err != nil {
			s.observer.SpoolFailed(err)
		}
	})
}
