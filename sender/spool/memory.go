package spool

import (
	"maps"
	"slices"
	"sync"
)

// A Budget is a store's share of memory that others use too.
type Budget interface {
	// Size is that of the whole budget.
	Size() int
	// Limit is the most that the store may hold now.
	Limit() int
	// Hold says how much it holds.
	Hold(bytes int)
	// Leave gives the share up.
	Leave()
}

// A memory holds bodies for as long as the process lasts.
type memory struct {
	identity Identity
	budget   Budget

	mu     sync.Mutex
	bodies map[Item][]byte
	bytes  int
	exempt bool // from the budget, as the section has a limit of its own
}

func newMemoryStore(identity Identity, budget Budget) *store {
	m := &memory{identity: identity, budget: budget, bodies: map[Item][]byte{}}
	s := newStore(m)
	s.memory = m
	return s
}

func (m *memory) setExempt(exempt bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.exempt = exempt
	m.charge(0)
}

func (m *memory) charge(bytes int64) {
	m.bytes += int(bytes)
	if m.exempt {
		m.budget.Hold(0)
	} else {
		m.budget.Hold(m.bytes)
	}
}

func (m *memory) write(item Item, body []byte, _ bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.bodies[item] = body
	m.charge(m.cost(item))
	return nil
}

func (m *memory) read(item Item) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.bodies[item], nil
}

func (m *memory) remove(item Item) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.bodies, item)
	m.charge(-m.cost(item))
	return nil
}

func (m *memory) quarantine(item Item) string {
	_ = m.remove(item)
	return "it was in memory"
}

func (m *memory) list(each func(Item)) error {
	m.mu.Lock()
	items := slices.Collect(maps.Keys(m.bodies))
	m.mu.Unlock()
	for _, item := range items {
		each(item)
	}
	return nil
}

func (m *memory) cost(item Item) int64 {
	const bookkeeping = 128
	return int64(item.size) + bookkeeping
}
