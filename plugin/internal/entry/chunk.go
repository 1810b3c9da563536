package entry

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"datadoglogs/batcher"
	"datadoglogs/plugin/internal/entry/mask"
	"datadoglogs/plugin/internal/entry/packed"
)

// A Chunk is a batcher.Source. It reads its bytes in place.
type Chunk struct {
	encoder     *Encoder
	tag, rawTag string // masked, and as it came
	size        int
	unread      packed.Value

	// isFromTimer is set for the encoder's own chunk, which sends what has waited for a timer.
	isFromTimer     bool
	isBegun, isRead bool
	damage          error
	counted         []countRun // towards the rate limit

	// A chunk is done when the batcher has settled it, and so are those that send its open entries.
	done        func(batcher.Result)
	unsettled   atomic.Int32
	results     atomic.Int32 // a bit for each
	openEntries int
	adopted     []*Chunk // whose entries this one sends
}

// Chunk prepares to read data, which must stay valid until the last call on the result.
// No entry stays open past its end.
func (e *Encoder) Chunk(data []byte, tag string) *Chunk {
	c := &Chunk{encoder: e, tag: tag, rawTag: tag, size: len(data), unread: data[:len(data):len(data)]}
	if e.tagMasker != nil {
		c.tag = e.tagMasker.mask(tag)
	}
	return c
}

// Tag is the tag that Fluent Bit routed the chunk by, masked.
func (c *Chunk) Tag() string { return c.tag }

// Next returns the next entry, io.EOF after the last, or where the chunk is damaged.
func (c *Chunk) Next(room []byte) (batcher.Entry, error) {
	e := c.encoder
	if !c.isBegun {
		c.isBegun = true
		e.beginChunk(c)
	}
	for c.advance() {
		if e.event.isMarker() {
			continue
		}
		e.prepare()
		entry := e.assemble(room)
		if isDropped := e.limitRate(c, entry.JSON); !isDropped {
			e.services.add(e.serviceName(), len(entry.JSON))
			return entry, nil
		}
	}
	e.endChunk(c)
	if c.damage != nil {
		return batcher.Entry{}, c.damage
	}
	return batcher.Entry{}, io.EOF
}

// advance gives the encoder its next record or marker, and reports whether there is one.
func (c *Chunk) advance() bool {
	e := c.encoder
	for {
		if e.stage != nil {
			if r := e.stage.next(); r != nil {
				e.load(r)
				return true
			}
		}
		switch {
		case c.isRead:
			return false
		case len(c.unread) == 0:
			c.isRead = true
			if e.stage != nil {
				e.stage.endChunk()
			}
		case e.stage != nil && !c.isFromTimer:
			c.moveTo(e.stage.take(c.unread))
		default:
			e.setSource(c.tag, nil)
			e.isNotice = c.isFromTimer
			c.moveTo(e.read(c.unread))
			if c.damage == nil {
				return true
			}
		}
	}
}

func (c *Chunk) moveTo(rest packed.Value, err error) {
	if err != nil {
		c.damage = fmt.Errorf("the last %d of %d bytes are unreadable", len(c.unread), c.size)
		rest = nil
	}
	c.unread = rest
}

// Remaining counts the readable records that Next has not come to.
func (c *Chunk) Remaining() (count int) {
	var head event
	for p := c.unread; head.read(p) == nil; {
		var err error
		p, err = head.body.Skip()
		if err != nil {
			break
		}
		if !head.isMarker() {
			count++
		}
	}
	return count
}

func (e *Encoder) beginChunk(c *Chunk) {
	// The chunk before may have been given up half-way.
	e.forgetChunk()
	e.accepted = e.format.acceptedTimes()
	e.rateLimit.applyRefunds()
	if e.stage != nil {
		e.stage.beginChunk(c)
	}
	if c.isFromTimer {
		c.unread = e.takeDue()
	}
}

func (e *Encoder) endChunk(c *Chunk) {
	if e.tally != (Tally{}) {
		e.observer.Tallied(c.tag, e.tally)
	}
	e.services.report(e.observer)
	e.forgetChunk()
	e.setTimer()
	// One huge record should not pin its buffers for good, nor a run of them allocate each time.
	keptBytes := min(max(4*c.size, 512<<10), 8<<20)
	if c.damage != nil || cap(e.entry)+cap(e.json.keyText)+cap(e.rendered)+e.record.footprint() > keptBytes {
		e.dropBuffers()
	}
}

func (e *Encoder) forgetChunk() {
	e.record.forget()
	e.otlp.LeaveGroup()
	e.event = event{}
	e.tally = Tally{}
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
