package batcher

import (
	"iter"
	"sync"
	"time"
)

// A batch is a run of entries, and the chunks that they came from.
type batch struct {
	json  *[]byte // "[entry,entry," until the batch is packed
	sizes []int32
	spans []span
	held  int // bytes taken from the budget
	due   time.Time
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
	return &batch{json: json, held: held, due: due}
}

// fits counts the entry's comma, which for the last is the closing bracket.
func (b *batch) fits(entry []byte) bool { return len(*b.json)+len(entry)+1 <= b.held }

func (b *batch) add(entry []byte) {
	*b.json = append(append(*b.json, entry...), ',')
	b.sizes = append(b.sizes, int32(len(entry)))
}

// owners yields the chunks of the entries in [from, to), each with its number of them.
func (b *batch) owners(from, to int) iter.Seq2[*chunk, int] {
	return func(yield func(*chunk, int) bool) {
		start := 0
		for _, s := range b.spans {
			count := min(to, start+s.entries) - max(from, start)
			if count > 0 && !yield(s.chunk, count) {
				return
			}
			start += s.entries
		}
	}
}
