package entry

import (
	"slices"
	"time"

	"datadoglogs/batcher"
)

const (
	// holdTime lets an entry wait for the next flush, which usually comes after a second.
	holdTime = 1400 * time.Millisecond
	// Entries that are due within so long of each other go together, in one request.
	dueTogether = 100 * time.Millisecond

	maxOpenBytes   = 16 << 20
	maxOpenEntries = maxStreams / 2
)

// HoldLimits keep waiting chunks from filling Fluent Bit's buffer.
type HoldLimits struct {
	Chunks int // 0 if no chunk may wait
	Bytes  int // of the chunks that wait for no more than a line which may be an entry's first
}

// A hold is an entry's wait for more lines. Its chunks are not acknowledged until it is sent.
type hold struct {
	chunks   []*Chunk
	deadline time.Time // zero unless it waits
	bytes    int
}

// holds decides which chunks wait, and for how long.
type holds struct {
	limits HoldLimits

	queue              []*stream // in the order of their deadlines
	chunks, chunkBytes int
	openBytes          int
}

// admit has a chunk wait for a stream's entry, and reports whether it could.
func (h *holds) admit(st *stream, c *Chunk, immediate bool) bool {
	bytes := st.Footprint() + cap(st.pieces)
	for _, r := range [...]*lineRecord{st.first, st.piece} {
		if r != nil {
			bytes += len(r.raw) + r.buffered()
		}
	}
	if immediate || c.done == nil || h.openBytes-st.bytes+bytes > maxOpenBytes || len(h.queue) >= maxOpenEntries || !h.hasRoom(st, c) {
		return false
	}
	if c.openEntries == 0 {
		h.chunks++
		h.chunkBytes += c.size
	}
	c.openEntries++
	c.unsettled.Add(1)
	st.chunks = append(st.chunks, c)
	h.openBytes += bytes - st.bytes
	st.bytes = bytes
	if st.deadline.IsZero() {
		st.deadline = time.Now().Add(holdTime)
		h.queue = append(h.queue, st)
	}
	return true
}

// hasRoom keeps half of the places for the entries that it would hurt most to split.
func (h *holds) hasRoom(st *stream, c *Chunk) bool {
	switch {
	case h.limits.Chunks == 0:
		return false
	case c.openEntries > 0, st.piece != nil:
		return true
	case st.IsUnfinished(), st.processor.HasMask():
		return h.chunks < h.limits.Chunks
	default:
		return h.chunks < h.limits.Chunks/2 && h.chunkBytes+c.size <= h.limits.Bytes
	}
}

// end returns the chunks that waited for a stream's entry.
func (h *holds) end(st *stream) []*Chunk {
	if st.deadline.IsZero() {
		return nil
	}
	chunks := st.chunks
	for _, c := range chunks {
		c.openEntries--
		if c.openEntries == 0 {
			h.chunks--
			h.chunkBytes -= c.size
		}
	}
	h.openBytes -= st.bytes
	h.queue = slices.DeleteFunc(h.queue, func(other *stream) bool { return other == st })
	st.hold = hold{}
	return chunks
}

// transfer has the chunks of an entry wait for the one that sends it.
func (h *holds) transfer(st *stream, sender *Chunk) {
	sender.adopted = append(sender.adopted, h.end(st)...)
}

// share is transfer for chunks that also began the stream's next entry, and so wait on.
func (h *holds) share(st *stream, sender *Chunk) {
	for _, c := range st.chunks {
		c.unsettled.Add(1)
		sender.adopted = append(sender.adopted, c)
	}
}

func (h *holds) handBack(st *stream) {
	for _, c := range h.end(st) {
		c.release(batcher.HandedBack)
	}
}

// nextDeadline is zero if nothing waits.
func (h *holds) nextDeadline() time.Time {
	if len(h.queue) == 0 {
		return time.Time{}
	}
	return h.queue[0].deadline
}

// closeDue passes on the entries whose wait is over, or all of them.
func (s *stage) closeDue(all bool) {
	for len(s.holds.queue) > 0 && (all || time.Until(s.holds.nextDeadline()) <= dueTogether) {
		s.close(s.holds.queue[0])
	}
}
