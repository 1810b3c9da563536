package batcher

import (
	"context"
	"errors"
	"slices"
	"time"

	"datadoglogs/sender"
)

var errRetryTimeout = errors.New("retry_timeout has passed")

// A delivery is the goroutine that settles one batch. It has one request out at
// a time, even after halving, so a refused batch cannot crowd out the others.
type delivery struct {
	*Batcher
	batch  *batch
	pieces []piece // unsettled; the first is being sent

	placeFreed bool
}

// A piece is the entries in [from, to) of the batch.
type piece struct {
	from, to int
	payload  sender.Payload

	suspectedAt time.Time // when the intake refused the smallest group that it was in
	strikes     int
}

func (d *delivery) run() {
	ctx, cancel := d.deadline()
	defer cancel()
	d.pieces = []piece{{to: len(d.batch.sizes)}}
	d.survive(func() {
		d.packWhole()
		for len(d.pieces) > 0 && d.advance(ctx) == nil {
			d.account()
		}
	})

	for len(d.pieces) > 0 {
		if errors.Is(context.Cause(ctx), errRetryTimeout) {
			d.drop(ReasonTimedOut)
			continue
		}
		if d.ctx.Err() != nil {
			d.countUndelivered(d.pieces[0].to - d.pieces[0].from)
		}
		d.finish(HandedBack)
	}
	d.resize(0)
	d.freePlace()
}

func (d *delivery) freePlace() {
	if !d.placeFreed {
		d.placeFreed = true
		d.share.endBatch()
	}
}

func (d *delivery) deadline() (context.Context, context.CancelFunc) {
	// Chunks expire in their order, so the last one's time serves them all.
	expires := d.batch.spans[len(d.batch.spans)-1].chunk.expires
	timeout := d.config.RetryTimeout
	switch {
	case timeout > 0 && (expires.IsZero() || timeout < time.Until(expires)):
		return context.WithTimeoutCause(d.ctx, timeout, errRetryTimeout)
	case !expires.IsZero():
		return context.WithDeadline(d.ctx, expires)
	default:
		return d.ctx, func() {}
	}
}

// packWhole gives back the packer that the filler took.
func (d *delivery) packWhole() {
	defer func() { <-d.config.Budget.packers }()
	json := *d.batch.json
	json[len(json)-1] = ']'
	d.pieces[0].payload = d.sender.Pack(json, len(d.batch.sizes))
	jsonBuffers.Put(d.batch.json)
	d.batch.json = nil
	d.account()
}

// advance sends the first piece once, and acts on the verdict.
func (d *delivery) advance(ctx context.Context) error {
	p := &d.pieces[0]
	alone := p.to-p.from == 1
	if !alone && p.payload.JSONSize > d.currentSizeLimit() {
		return d.halve()
	}
	earlier := d.lastAcceptance()
	answer, err := d.send(ctx, p.payload)
	switch {
	case err != nil:
		return err
	case answer.Verdict == sender.Accepted:
		d.finish(Delivered)
	case answer.Verdict == sender.TooLarge && alone:
		return d.shortenUntilAccepted(ctx)
	case answer.Verdict == sender.TooLarge:
		d.shrinkSizeLimit(p.payload.JSONSize)
		return d.halve()
	case alone:
		d.judgeRefused(answer, earlier)
	default:
		d.suspect()
		return d.halve()
	}
	return nil
}

func (d *delivery) send(ctx context.Context, payload sender.Payload) (sender.Answer, error) {
	limit := d.currentSizeLimit()
	answer, err := d.sender.Send(ctx, payload)
	if err == nil && answer.Verdict == sender.Accepted {
		d.noteAccepted(answer.Asked, payload.JSONSize, limit)
	}
	return answer, err
}

func (d *delivery) drop(reason Reason) {
	for c, count := range d.batch.owners(d.pieces[0].from, d.pieces[0].to) {
		d.observer.Dropped(Drop{Reason: reason, Entries: count, Tag: c.tag})
	}
	d.finish(Dropped)
}

// finish settles the first piece.
func (d *delivery) finish(result Result) {
	from, to := d.pieces[0].from, d.pieces[0].to
	d.pieces = slices.Delete(d.pieces, 0, 1)
	for c, count := range d.batch.owners(from, to) {
		d.settle(c, count, result)
	}
}

func (d *delivery) account() {
	size := 0
	for i := range d.pieces {
		size += cap(d.pieces[i].payload.Body)
	}
	d.resize(size)
}

func (d *delivery) resize(held int) {
	d.share.adjust(held - d.batch.held)
	d.batch.held = held
}
