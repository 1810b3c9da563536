package entry

import (
	"fmt"
	"io"
	"sync"

	"datadoglogs/batcher"
	"datadoglogs/plugin/internal/entry/mask"
	"datadoglogs/plugin/internal/entry/packed"
)

// A Chunk is a batcher.Source. It reads its bytes in place.
type Chunk struct {
	encoder *Encoder
	tag     string
	size    int
	unread  packed.Value
}

// Chunk prepares to read data, which must stay valid until the last call on the result.
func (e *Encoder) Chunk(data []byte, tag string) *Chunk {
	if e.tagMasker != nil {
		tag = e.tagMasker.mask(tag)
	}
	return &Chunk{encoder: e, tag: tag, size: len(data), unread: data[:len(data):len(data)]}
}

// Tag is the tag that Fluent Bit routed the chunk by, masked.
func (c *Chunk) Tag() string { return c.tag }

// Next returns the next entry, io.EOF after the last, or where the chunk is damaged.
func (c *Chunk) Next(room []byte) (batcher.Entry, error) {
	e := c.encoder
	if len(c.unread) == c.size {
		e.beginChunk(c.tag)
	}
	for len(c.unread) > 0 {
		rest, err := e.read(c.unread)
		if err != nil {
			lost := len(c.unread)
			c.unread = nil
			e.endChunk(c.tag)
			e.dropBuffers()
			return batcher.Entry{}, fmt.Errorf("the last %d of %d bytes are unreadable", lost, c.size)
		}
		c.unread = rest
		if !e.event.isMarker() && e.prepare() {
			return e.assemble(room), nil
		}
	}
	e.endChunk(c.tag)
	// One huge record should not pin its buffers for good, nor a run of them allocate each time.
	keptBytes := min(max(4*c.size, 512<<10), 8<<20)
	if cap(e.entry)+cap(e.json.keyText)+cap(e.rewritten[0])+cap(e.rewritten[1])+e.record.footprint() > keptBytes {
		e.dropBuffers()
	}
	return batcher.Entry{}, io.EOF
}

// Remaining counts the readable records that Next has not come to.
func (c *Chunk) Remaining() (count int) {
	var head event
	for p := c.unread; head.read(p) == nil; {
		var err error
		if p, err = head.body.Skip(); err != nil {
			break
		}
		if !head.isMarker() {
			count++
		}
	}
	return count
}

func (e *Encoder) beginChunk(tag string) {
	// The chunk before may have been given up half-way.
	e.forgetChunk()
	e.window, e.tag = e.format.window(), append(e.tag[:0], tag...)
}

func (e *Encoder) endChunk(tag string) {
	if e.tally != (Tally{}) {
		e.observer.Tallied(tag, e.tally)
	}
	e.forgetChunk()
}

func (e *Encoder) forgetChunk() {
	e.record.forget()
	e.otlp.LeaveGroup()
	e.event, e.tally = event{}, Tally{}
}

// A tagMasker serves the threads that flush, while the encoder's own masker is at work on another.
type tagMasker struct {
	mu     sync.Mutex
	masker *mask.Masker
	text   []byte
}

func (m *tagMasker) mask(tag string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.text = append(m.text[:0], tag...)
	if masked, changed := m.masker.Text(m.text); changed {
		return string(masked)
	}
	return tag
}
