package sender

import (
	"context"
	"slices"
	"time"
)

// A side says which half of a batch a piece is.
type side int

const (
	firstHalf side = iota
	secondHalf
)

func (s side) other() side { return secondHalf - s }

// A bisection is what the two halves of a failing batch share.
type bisection struct {
	parent   *bisection
	side     side // of the batch that was split, in the parent
	at       time.Time
	tooLarge int // the batch's size, if it drew 413

	untilAccepted context.Context // ends when one of the two halves, or a sample of one, is accepted
	noteAccepted  context.CancelFunc
}

func newBisection(parent *bisection, half side) *bisection {
	b := &bisection{parent: parent, side: half, at: time.Now()}
	b.untilAccepted, b.noteAccepted = context.WithCancel(context.Background())
	return b
}

func (b *bisection) hasAccepted() bool { return b.untilAccepted.Err() != nil }

// untilRankChanges returns a context that ends with errRequeue when a related half is accepted.
// That may be known only after the other half has been refused and split.
func (b *bisection) untilRankChanges(parent context.Context) (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(parent)
	var stops []func() bool
	for ; b != nil && !b.hasAccepted(); b = b.parent {
		stops = append(stops, context.AfterFunc(b.untilAccepted, func() { cancel(errRequeue) }))
	}
	return ctx, func() {
		for _, stop := range stops {
			stop()
		}
		cancel(nil)
	}
}

// rank places a half among the batches of the backlog, which have 0. Refused entries mostly
// come in runs, and a run that does not fill a batch leaves a good entry at one end. So the
// halves at the ends keep their place, and each turn towards the middle falls back by one:
// the path first, first, first has no turn, and first, second, first has two.
// It counts from the last split of which a half was accepted.
func (b *bisection) rank(half side) int {
	// The first split's halves go before the backlog, as one of them is mostly good.
	const headStart = 2
	rank := -headStart
	var path []side
	for ; b != nil && !b.hasAccepted(); b = b.parent {
		if b.tooLarge > 0 {
			// The smallest go first, as they show the limit for all others.
			rank--
		} else {
			path = append(path, half)
		}
		half = b.side
	}
	if b != nil && !slices.Contains(path, half) {
		// It borders on the accepted half, so the run may end in it.
		return rank + min(len(path), 1)
	}
	rank += min(len(path), headStart)
	turns := max(len(slices.Compact(path))-1, 0)
	return rank + turns
}
