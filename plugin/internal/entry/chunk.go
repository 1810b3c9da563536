package entry

import (
	"fmt"
	"io"

	"datadoglogs/batcher"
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
	return &Chunk{encoder: e, tag: tag, size: len(data), unread: data[:len(data):len(data)]}
}

// Tag is the tag that Fluent Bit routed the chunk by.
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
	// One huge record should not pin its buffers for good.
	const keptBytes = 512 << 10
	if cap(e.entry)+cap(e.json.keyText)+cap(e.rewritten)+e.record.footprint() > keptBytes {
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
	if e.masker != nil {
		masked, _ := e.masker.Text(e.tag)
		e.tag = append(e.tag[:0], masked...)
	}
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
