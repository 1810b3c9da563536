// Package entry turns Fluent Bit's MessagePack chunks into Datadog's JSON
// entries, in one pass and without allocating.
package entry

import (
	"fmt"
	"io"

	"github.com/tinylib/msgp/msgp"

	"datadoglogs/batcher"
)

// Options say what is added to each record, and under which names.
type Options struct {
	MessageKey string // the record's key that becomes `message`
	DateKey    string
	TagKey     string // the key for Fluent Bit's tag; empty leaves the tag out

	Service, Source, SourceCategory, Hostname Template
	Tags                                      []Template

	Provider        Provider
	DeleteExtracted bool // drop the `kubernetes` and `docker` maps
}

// An Encoder makes the entries of one output. Its chunks share its buffers, so
// they are read one after another.
type Encoder struct {
	format *format
	json   jsonWriter
	record record
	event  event
	otlp   otlpReader
	tags   tagSet

	tag      []byte
	dates    []ownDate
	added    []byte // the members that enrichment adds, in JSON
	rendered []byte
	entry    []byte
}

// NewEncoder compiles the options.
func NewEncoder(options Options) *Encoder {
	e := &Encoder{format: newFormat(options)}
	e.dropBuffers()
	return e
}

func (e *Encoder) dropBuffers() {
	e.json = newJSONWriter()
	e.record = record{json: &e.json, reshaped: true}
	e.otlp = otlpReader{tags: tagSet{json: &e.json}}
	e.tags = tagSet{json: &e.json}
	e.dates, e.added, e.rendered, e.entry = nil, nil, nil, nil
}

// A Chunk is a batcher.Source. It reads its bytes in place.
type Chunk struct {
	encoder *Encoder
	tag     string
	size    int
	unread  packed
}

// Chunk prepares to read data, which must stay valid until the last call on the result.
func (e *Encoder) Chunk(data []byte, tag string) *Chunk {
	return &Chunk{encoder: e, tag: tag, size: len(data), unread: data[:len(data):len(data)]}
}

// Tag is the tag that Fluent Bit routed the chunk by.
func (c *Chunk) Tag() string { return c.tag }

// Next returns the next entry, io.EOF after the last, or where the chunk is damaged.
func (c *Chunk) Next() (batcher.Entry, error) {
	e := c.encoder
	if len(c.unread) == c.size {
		e.forgetChunk()
		e.tag = append(e.tag[:0], c.tag...)
	}
	for len(c.unread) > 0 {
		rest, err := e.read(c.unread)
		if err != nil {
			lost := len(c.unread)
			c.unread = nil
			e.dropBuffers()
			return batcher.Entry{}, fmt.Errorf("the last %d of %d bytes are unreadable", lost, c.size)
		}
		c.unread = rest
		if !e.event.isMarker() {
			return e.assemble(), nil
		}
	}
	e.forgetChunk()
	// One huge record should not pin its buffers for good.
	const keptBytes = 512 << 10
	if cap(e.entry)+cap(e.json.keyText)+e.record.footprint() > keptBytes {
		e.dropBuffers()
	}
	return batcher.Entry{}, io.EOF
}

// Remaining counts the readable records that Next has not returned.
func (c *Chunk) Remaining() (count int) {
	var head event
	for p := c.unread; head.read(p) == nil; {
		var err error
		if p, err = head.body.skip(); err != nil {
			break
		}
		if !head.isMarker() {
			count++
		}
	}
	return count
}

func (e *Encoder) forgetChunk() {
	e.record.forget()
	e.otlp.leaveGroup()
	e.event = event{}
}

var packedMessageKey = msgp.AppendString(nil, "message")

// read takes in one record or group marker, and returns what follows it.
func (e *Encoder) read(p packed) (packed, error) {
	if err := e.event.read(p); err != nil {
		return nil, err
	}
	body := e.event.body
	if e.event.isMarker() {
		rest, err := body.skip()
		e.record.forget()
		e.otlp.leaveGroup()
		if err == nil && e.event.seconds == groupStart {
			e.otlp.enterGroup(body)
		}
		return rest, err
	}
	if len(body) == 0 {
		return nil, errNotAnEvent
	}

	e.record.begin()
	if e.otlp.inGroup || e.event.metadata != nil {
		if err := e.otlp.addFields(&e.record, &e.event); err != nil {
			return nil, err
		}
	}
	if body.kind() != msgp.MapType {
		return e.record.add(packedMessageKey, body, true)
	}
	return e.record.addMembers(body, true)
}

// assemble writes each member after a comma, and turns the first into the brace.
func (e *Encoder) assemble() batcher.Entry {
	if e.record.end() {
		e.enrich()
	}
	out, cut := e.entry[:0], e.record.overflowed
	if !e.keepOwnDate() {
		out = e.json.appendInt(append(out, e.format.date.member...), e.event.millis())
	}
	out = append(out, e.added...)
	for i := range e.record.fields {
		f := &e.record.fields[i]
		switch {
		case f.omitted:
			continue
		case f.rename != nil:
			out = append(append(out, f.rename...), f.member[f.valueAt:]...)
		default:
			out = append(out, f.member...)
		}
		cut = cut || f.cut
	}
	out[0] = '{'
	out = append(out, '}')
	e.entry = out
	return batcher.Entry{JSON: e.entry, Truncated: cut}
}
