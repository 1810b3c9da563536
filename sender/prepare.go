package sender

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"slices"
	"time"

	"datadoglogs/sender/spool"
)

// redateAfter is the wait from which a batch's times are checked again. Entries
// are made with a margin of twice that.
const redateAfter = 30 * time.Minute

// maxUnpacking batches may have their JSON in memory at once.
const maxUnpacking = 2

// mayBeLate also holds where the clock has been set back.
func (s *Sender) mayBeLate(b *batch) bool {
	// The time of sealing has no monotonic reading, which would stand still while a machine sleeps.
	return s.config.Redate != nil && time.Since(b.sealed).Abs() > redateAfter
}

// prepare makes the body for one request: of the whole batch, or of the entry at one
// position. The batch keeps its true times and whole entries, so each attempt starts anew.
func (s *Sender) prepare(b *batch, sample int) (payload Payload, redated int, err error) {
	if sample == noSample && b.Entries > 1 && b.JSONSize > s.sizeLimit.get() {
		return payload, 0, errTooLarge
	}
	parts, err := s.read(b)
	if err != nil {
		return payload, 0, err
	}
	isReady := len(parts) == 1 && parts[0].Codec == s.config.Compression.Codec && sample == noSample && b.shortenTo == 0
	if isReady && !s.mayBeLate(b) {
		return parts[0], 0, nil
	}

	array, release, err := s.unpack(b, parts)
	if err != nil {
		return payload, 0, err
	}
	defer release()
	count := b.Entries
	if sample != noSample {
		entries, err := splitArray(array, b.Entries)
		if err != nil {
			return payload, 0, err
		}
		array = arrayOf(entries[sample])
		count = 1
	}
	if b.shortenTo > 0 {
		array = arrayOf(s.config.Shorten(array[1:len(array)-1], b.shortenTo))
	}
	if s.mayBeLate(b) {
		array, redated = s.config.Redate(array)
	}
	switch {
	case len(array) > MaxBatchBytes && count > 1:
		return payload, 0, errTooLarge
	case isReady && redated == 0:
		return parts[0], 0, nil
	default:
		return s.config.Compression.Pack(array, count), redated, nil
	}
}

// readEntries returns each entry's JSON.
func (s *Sender) readEntries(b *batch) ([][]byte, error) {
	parts, err := s.read(b)
	if err != nil {
		return nil, err
	}
	array, release, err := s.unpack(b, parts)
	if err != nil {
		return nil, err
	}
	defer release()
	return splitArray(array, b.Entries)
}

// read returns the batch's body, or that of each of its files. A file that is damaged or
// cannot be read leaves the batch, and the error is then errRequeue.
func (s *Sender) read(b *batch) (parts []Payload, err error) {
	if !b.spooled() {
		return []Payload{b.Payload}, nil
	}
	for i, lease := range b.leases {
		stored, err := lease.Read()
		if err == nil && stored.Entries > MaxEntries {
			err = lease.Quarantine()
		}
		if err != nil {
			return nil, s.leaveOut(b, i, err)
		}
		parts = append(parts, Payload{Codec: Codec(stored.Encoding), Body: stored.Body, JSONSize: stored.JSONSize, Entries: stored.Entries})
	}
	return parts, nil
}

func (s *Sender) leaveOut(b *batch, file int, cause error) error {
	lease := b.leases[file]
	if errors.Is(cause, spool.ErrDamaged) {
		s.observer.Dropped(Drop{Reason: ReasonDamaged, Entries: lease.Entries(), Err: cause})
	} else {
		s.observer.SpoolFailed(cause)
		lease.Postpone()
	}
	b.setLeases(slices.Delete(b.leases, file, file+1))
	return errRequeue
}

// unpack joins the parts into one array. JSON is many times as large as a body, so only a few
// batches have theirs at once. Unless there is an error, the caller calls release when it is done.
func (s *Sender) unpack(b *batch, parts []Payload) (array []byte, release func(), err error) {
	s.unpacking <- struct{}{}
	release = func() { <-s.unpacking }
	array = make([]byte, 0, b.JSONSize+1)
	for i, part := range parts {
		// Each part's opening bracket takes the place of the closing one before it.
		start := max(len(array)-1, 0)
		array = array[:start+part.JSONSize]
		err = part.unpackInto(array[start:])
		if err != nil || part.JSONSize < len("[{}]") {
			release()
			if !b.spooled() {
				return nil, nil, errCorrupt
			}
			return nil, nil, s.leaveOut(b, i, b.leases[i].Quarantine())
		}
		if i > 0 {
			array[start] = ','
		}
	}
	return array, release, nil
}

// splitArray returns the elements of a JSON array that should have so many.
func splitArray(array []byte, count int) (entries [][]byte, err error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(array), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	token, err := decoder.ReadToken()
	if err != nil || token.Kind() != jsontext.KindBeginArray {
		return nil, errCorrupt
	}
	for decoder.PeekKind() != jsontext.KindEndArray {
		value, err := decoder.ReadValue()
		if err != nil {
			return nil, errCorrupt
		}
		// The decoder spoils the value that it has returned at its next call.
		entries = append(entries, value.Clone())
	}
	if len(entries) != count {
		return nil, errCorrupt
	}
	return entries, nil
}
