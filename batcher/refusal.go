package batcher

import (
	"context"
	"slices"
	"time"

	"datadoglogs/sender"
)

const (
	// strikesToDrop guards a good entry against an intake that refuses at random.
	strikesToDrop = 3

	// evidenceLasts keeps one acceptance from counting against entries all through a later outage.
	evidenceLasts = 10 * time.Second

	// shorteningPause is how long no entry is shortened after the shortest was
	// too large, unless something is accepted. A shortened entry that met the end
	// of such a spell would be cut for nothing.
	shorteningPause = 10 * time.Minute

	// leastSizeLimit keeps an intake that calls everything too large from
	// leaving batches of one entry behind.
	leastSizeLimit = 8 << 10
)

// halve replaces the first piece with its halves.
func (d *delivery) halve() error {
	return d.repack(func(json []byte) {
		left, right := d.pieces[0], d.pieces[0]
		left.to = (left.from + left.to) / 2
		right.from = left.to
		comma := 0
		for _, size := range d.batch.sizes[left.from:left.to] {
			comma += int(size) + 1
		}
		json[comma] = ']'
		left.payload = d.sender.Pack(json[:comma+1], left.to-left.from)
		json[comma] = '['
		right.payload = d.sender.Pack(json[comma:], right.to-right.from)
		left.payload.Suspect, right.payload.Suspect = true, true
		d.pieces = slices.Replace(d.pieces, 0, 1, left, right)
	})
}

// repack lends out the first piece's JSON, as one of the few batches that may be unpacked at once.
func (d *delivery) repack(use func(json []byte)) error {
	d.config.Budget.packers <- struct{}{}
	defer func() { <-d.config.Budget.packers }()
	json, err := d.sender.Unpack(d.pieces[0].payload)
	if err == nil {
		use(json)
	}
	return err
}

// An acceptance is the evidence that the intake does not refuse everything.
type acceptance struct{ asked, answered time.Time }

// frames reports whether the intake accepted a request made after the piece came
// under suspicion, and did so shortly before the piece was sent again.
func (a acceptance) frames(p *piece, resent time.Time) bool {
	since := resent.Sub(a.answered)
	return !a.asked.Before(p.suspectedAt) && since >= 0 && since < evidenceLasts
}

// suspect notes a 400 for the first piece. Its batch may now wait on others being
// accepted, so it gives up its place among those that are allowed at once.
func (d *delivery) suspect() {
	d.pieces[0].suspectedAt = time.Now()
	d.pieces[0].payload.Suspect = true
	d.freePlace()
}

// judgeRefused handles a 400 for a lone entry. Earlier is the last acceptance
// from before it was queued.
func (d *delivery) judgeRefused(answer sender.Answer, earlier acceptance) {
	p := &d.pieces[0]
	if p.suspectedAt.IsZero() {
		d.suspect()
	} else if earlier.frames(p, answer.Asked) || d.lastAcceptance().frames(p, answer.Asked) {
		p.strikes++
	}
	if p.strikes == strikesToDrop {
		d.drop(ReasonRefused)
		return
	}
	d.postpone()
}

// postpone lets the batch's other pieces go first.
func (d *delivery) postpone() {
	first := d.pieces[0]
	d.pieces = append(slices.Delete(d.pieces, 0, 1), first)
}

// shortenUntilAccepted handles a 413 for a lone entry. The whole entry is kept
// until a shorter one is accepted, in case the intake calls everything too large.
func (d *delivery) shortenUntilAccepted(ctx context.Context) error {
	p := &d.pieces[0]
	p.payload.Suspect = true
	for size := p.payload.JSONSize / 2; !d.callsEverythingTooLarge(); size /= 2 {
		if size < MinEntryBytes {
			d.noteSmallestRefused()
			break
		}
		var shorter sender.Payload
		err := d.repack(func(json []byte) {
			entry := d.config.Shorten(json[1:len(json)-1], size)
			shorter = d.sender.Pack(slices.Concat([]byte("["), entry, []byte("]")), 1)
		})
		if err != nil {
			return err
		}
		answer, err := d.send(ctx, shorter)
		if err != nil {
			return err
		}
		if answer.Verdict == sender.Accepted {
			for c := range d.batch.owners(p.from, p.to) {
				d.observer.Truncated(c.tag)
			}
			d.finish(Delivered)
			return nil
		}
	}
	d.postpone()
	return nil
}

func (b *Batcher) currentSizeLimit() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.sizeLimit
}

func (b *Batcher) shrinkSizeLimit(refusedSize int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.sizeLimit = min(b.sizeLimit, max(refusedSize/2, leastSizeLimit))
}

// noteAccepted grows the size limit from what it was when the request was made,
// so it grows by a step for each round trip, not for each request. A small
// request says nothing of larger ones.
func (b *Batcher) noteAccepted(asked time.Time, size, limitThen int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !asked.Before(b.accepted.asked) {
		b.accepted = acceptance{asked, time.Now()}
	}
	if size > limitThen/2 && b.sizeLimit >= limitThen {
		b.sizeLimit = max(b.sizeLimit, min(limitThen+limitThen/32, MaxBatchBytes))
	}
}

func (b *Batcher) lastAcceptance() acceptance {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.accepted
}

func (b *Batcher) noteSmallestRefused() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.smallestRefused = time.Now()
}

func (b *Batcher) callsEverythingTooLarge() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.smallestRefused.After(b.accepted.answered) && time.Since(b.smallestRefused) < shorteningPause
}
