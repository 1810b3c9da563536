package spool

import (
	"math"
	"slices"
)

// indexSize bounds the spool's memory, whatever is stored. A larger spool is
// listed again each time that its index has been handed out.
const indexSize = 4096

// An index holds the oldest items that wait to be taken. Each item up to the
// horizon is in it, leased or postponed; newer ones are only in the medium.
type index struct {
	items   []Item // oldest first
	horizon Item
}

var (
	beforeAll = Item{sealed: math.MinInt64}
	afterAll  = Item{sealed: math.MaxInt64}
)

func (x *index) insert(item Item) {
	if item.compare(x.horizon) > 0 {
		return
	}
	if at, found := slices.BinarySearchFunc(x.items, item, Item.compare); !found {
		x.items = slices.Insert(x.items, at, item)
	}
	if len(x.items) > indexSize {
		x.items = x.items[:indexSize]
		x.horizon = x.items[indexSize-1]
	}
}

// needsScan reports whether the next item can only be found in the medium.
func (x *index) needsScan() bool { return len(x.items) == 0 && x.horizon != afterAll }
