package sender

import (
	"context"
	"math/rand/v2"
	"time"

	"datadoglogs/sender/spool"
)

// A batch is some entries that are sent together. Only its own goroutine uses it.
//
// It is backed either by open chunks, and then has its body, or by the spool, and
// then has a body only during a request.
type batch struct {
	Payload
	tags    []TagRun  // none if it was read from the spool, which keeps no tags
	sealed  time.Time // of its oldest entries
	created time.Time // of its newest

	chunks *openChunks
	leases []spool.Lease

	// The next request.
	queue     queue
	backoff   backoff
	isRetry   bool
	shortenTo int     // 0 for not at all
	permit    *permit // if the backlog's reader has waited at the limiter already

	failures      int       // not counting those at which the intake took nothing
	failingSince  time.Time // where retry_timeout counts from
	bisection     *bisection
	side          side // in the bisection
	failedSamples int
	unanswered    bool // its last failure, or that of the batch it came from, had no response
	evidence      evidence
	isolated      bool // it is counted in Sender.isolated
}

// A permit is a request that the limiter has admitted.
type permit struct {
	*request
	ctx context.Context
}

func (b *batch) spooled() bool { return b.chunks == nil }

// suspected reports whether the batch is a piece of a failing one, or has failed while others passed.
func (b *batch) suspected() bool {
	return b.bisection != nil || b.evidence.strikes > 0 && b.evidence.tries >= triesToSuspect
}

// rank falls back with each try of a half, so that no half starves those behind it.
func (b *batch) rank() int {
	if b.bisection == nil {
		return 0
	}
	return b.bisection.rank(b.side) + max(b.evidence.tries-1, 0) + b.failedSamples
}

// nextSample is the position of an entry to send alone. A half begins with the end that is likelier to be good.
func (b *batch) nextSample() int {
	if b.bisection == nil || b.failedSamples > 0 {
		return rand.N(b.Entries)
	}
	end := b.side
	if b.bisection.hasAccepted() {
		end = b.side.other()
	}
	if end == firstHalf {
		return 0
	}
	return b.Entries - 1
}

// size is that on the link, roughly.
func (b *batch) size() int {
	size := requestOverhead + len(b.Body)
	for _, lease := range b.leases {
		size += lease.Size()
	}
	return size
}

// setLeases lets the spool back the batch.
func (b *batch) setLeases(leases []spool.Lease) {
	b.leases = leases
	b.Payload = Payload{}
	for _, lease := range leases {
		b.Entries += lease.Entries()
		b.JSONSize += lease.JSONSize()
	}
	// Merged arrays share their brackets.
	b.JSONSize -= max(len(leases)-1, 0)
}

func (b *batch) forSpool() spool.Batch {
	return spool.Batch{Body: b.Body, Encoding: string(b.Codec), Entries: b.Entries, JSONSize: b.JSONSize, Sealed: b.sealed}
}

// tag is that of the first entry, if it is known.
func (b *batch) tag() string {
	if len(b.tags) == 0 {
		return ""
	}
	return b.tags[0].Tag
}

// selectTags returns the tags of the entries at some positions.
func (b *batch) selectTags(selected func(position int) bool) (runs []TagRun) {
	position := 0
	for _, run := range b.tags {
		count := 0
		for range run.Entries {
			if selected(position) {
				count++
			}
			position++
		}
		if count > 0 {
			runs = append(runs, TagRun{Tag: run.Tag, Entries: count})
		}
	}
	return runs
}
