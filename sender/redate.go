package sender

import (
	"errors"
	"time"
)

// redateAfter is the wait from which a batch's times are checked again. Entries
// are made with a margin of twice that.
const redateAfter = 30 * time.Minute

var errOutgrown = errors.New("re-dating has made the batch too large")

// mayBeLate also holds where the clock has been set back.
func (s *Sender) mayBeLate(d *delivery) bool {
	// Round drops the monotonic reading, which stands still while a machine sleeps.
	return s.config.Redate != nil && time.Since(d.sealed.Round(0)).Abs() > redateAfter
}

// body is payload for a request. The spool keeps the true times, so each attempt re-dates anew.
func (s *Sender) body(r *request) (payload Payload, redated int, err error) {
	if payload, err = s.payload(r.delivery, r.entries, r.limit); err != nil || !s.mayBeLate(r.delivery) {
		return payload, 0, err
	}
	s.unpacking <- struct{}{}
	defer func() { <-s.unpacking }()
	array, err := payload.unpack()
	if err != nil {
		return payload, 0, err
	}
	if array, redated = s.config.Redate(array); len(array) > MaxBatchBytes && payload.Entries > 1 {
		return payload, 0, errOutgrown
	} else if redated > 0 {
		payload = s.Pack(array, payload.Entries)
	}
	return payload, redated, nil
}
