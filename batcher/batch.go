package batcher

import (
	"context"
	"sync"
	"time"

	"datadoglogs/sender"
)

// batchOverhead is charged to the budget for each sealed batch, which bounds the number of tiny ones.
const batchOverhead = 16 << 10

// A batch is a run of entries, and the chunks that they came from.
type batch struct {
	json          *[]byte // "[entry,entry," until the batch is packed
	entries       int
	spans         []span
	held          int // bytes taken from the budget
	due, lullEnds time.Time
}

// A span is a run of entries from one chunk.
type span struct {
	chunk   *chunk
	entries int
}

var jsonBuffers = sync.Pool{New: func() any { return new([]byte) }}

func newBatch(held int, due time.Time) *batch {
	json := jsonBuffers.Get().(*[]byte)
	*json = append((*json)[:0], '[')
	return &batch{json: json, held: held, due: due, lullEnds: due}
}

func (b *batch) waitLeft() time.Duration { return min(time.Until(b.due), time.Until(b.lullEnds)) }

// fits counts the entry's comma, which for the last is the closing bracket.
func (b *batch) fits(entry []byte) bool { return len(*b.json)+len(entry)+1 <= b.held }

func (b *batch) add(entry []byte) {
	json := *b.json
	if end := len(json) + len(entry); end <= cap(json) && &json[:end][len(json)] == &entry[0] {
		json = json[:end] // it was built in place
	} else {
		json = append(json, entry...)
	}
	json = append(json, ',')
	*b.json = json
	b.entries++
}

// deliver packs a sealed batch, and hands it to the sender. It runs in the filler,
// whose core has the JSON in its cache, and so wakes no other thread.
func (b *Batcher) deliver(sealed *batch) {
	packed := sender.Batch{Read: sealed.spans[0].chunk.begun}
	b.survive(func() {
		b.config.Budget.packers <- struct{}{}
		defer func() { <-b.config.Budget.packers }()
		json := *sealed.json
		json[len(json)-1] = ']'
		packed.Payload = b.sender.Pack(json, sealed.entries)
		jsonBuffers.Put(sealed.json)
		sealed.json = nil
	})
	b.resize(sealed, len(packed.Body)+batchOverhead)
	for _, s := range sealed.spans {
		packed.Tags = append(packed.Tags, sender.TagRun{Tag: s.chunk.tag, Entries: s.entries})
	}

	ctx, cancel := b.ctx, func() {}
	// Chunks expire in their order, so the last one's time serves them all.
	if expires := sealed.spans[len(sealed.spans)-1].chunk.expires; !expires.IsZero() {
		ctx, cancel = context.WithDeadline(b.ctx, expires)
	}
	settle := func(outcome sender.Outcome) {
		if outcome == sender.HandedBack && b.ctx.Err() != nil {
			b.countUndelivered(sealed.entries)
		}
		for _, s := range sealed.spans {
			b.settle(s.chunk, s.entries, results[outcome])
		}
		cancel()
		b.resize(sealed, 0)
		b.running.Done()
	}
	if packed.Entries == 0 {
		settle(sender.HandedBack)
		return
	}
	b.sender.Deliver(ctx, packed, settle)
}

func (b *Batcher) resize(sealed *batch, held int) {
	b.share.adjust(held - sealed.held)
	sealed.held = held
}
