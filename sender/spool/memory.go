package spool

import (
	"maps"
	"slices"
	"sync"
)

// A Budget is a spool's share of memory that others use too.
type Budget interface {
	// Limit is the most that the spool may hold now.
	Limit() int
	// Hold says how much it holds.
	Hold(bytes int)
}

// InMemory makes a spool that lasts as long as the process.
func InMemory(budget Budget) *Spool {
	s := newSpool(&memory{bodies: map[Item][]byte{}})
	s.budget, s.counted, s.index.horizon = budget, true, afterAll
	return s
}

type memory struct {
	mu     sync.Mutex
	bodies map[Item][]byte
}

func (m *memory) write(item Item, body []byte, _ bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.bodies[item] = body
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
