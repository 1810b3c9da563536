package batcher

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"datadoglogs/sender"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	goleak.VerifyTestMain(m)
}

const roundTrip = 230 * time.Millisecond

// entryOf makes a numbered entry of exactly size bytes, or the least that holds the number.
func entryOf(n, size int) []byte {
	head := fmt.Sprintf(`{"n":%d,"p":"`, n)
	return []byte(head + strings.Repeat("x", max(size-len(head)-2, 0)) + `"}`)
}

type source struct {
	entries [][]byte
	end     func() error
}

func sourceOf(first int, sizes ...int) *source {
	s := &source{end: func() error { return io.EOF }}
	for i, size := range sizes {
		s.entries = append(s.entries, entryOf(first+i, size))
	}
	return s
}

func (s *source) Next(room []byte) (Entry, error) {
	if len(s.entries) == 0 {
		return Entry{}, s.end()
	}
	entry := s.entries[0]
	s.entries = s.entries[1:]
	return Entry{JSON: append(room, entry...)}, nil
}

func (s *source) Remaining() int { return len(s.entries) }
func (s *source) Tag() string    { return "tag" }

type request struct {
	numbers []int
	size    int
}

// A rig is a Batcher between a stand-in sender and an observer. It runs in a
// synctest bubble. The tests in test/sending join it to the real sender.
type rig struct {
	*Batcher
	sender.Compression

	mu sync.Mutex
	// judge says how a request ends, after a round trip.
	judge     func(sent request) sender.Outcome
	stuck     bool // batches end only with their context
	requests  []request
	settled   map[int]sender.Outcome // by number
	drops     []sender.Drop
	truncated int
	panics    int
}

func newRig(changes ...func(*Config)) *rig {
	config := Config{
		Wait: 25 * time.Millisecond, Budget: NewBudget(32 << 20),
		Shorten: func(entry []byte, limit int) []byte { return append(bytes.Clone(entry[:limit-2]), `"}`...) },
	}
	for _, change := range changes {
		change(&config)
	}
	r := &rig{Codec: sender.None, settled: map[int]sender.Outcome{}}
	r.judge = func(request) sender.Outcome { return sender.Accepted }
	r.Batcher = New(config, r, r)
	return r
}

func (r *rig) locked(work func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	work()
}

func (r *rig) stick() { r.locked(func() { r.stuck = true }) }

func (r *rig) BatchLimit() int { return sender.MaxBatchBytes }

func (r *rig) Deliver(ctx context.Context, b sender.Batch, settle func(sender.Outcome)) {
	var entries []struct{ N int }
	if err := json.Unmarshal(b.Body, &entries); err != nil || len(entries) != b.Entries {
		panic(fmt.Sprintf("a bad batch of %d entries: %v", b.Entries, err))
	}
	sent, answered := request{size: len(b.Body)}, time.After(roundTrip)
	for _, entry := range entries {
		sent.numbers = append(sent.numbers, entry.N)
	}
	r.locked(func() {
		r.requests = append(r.requests, sent)
		if r.stuck {
			answered = nil
		}
	})
	go func() {
		select {
		case <-ctx.Done():
			settle(sender.HandedBack)
			return
		case <-answered:
		}
		outcome := r.judge(sent)
		r.locked(func() {
			for _, n := range sent.numbers {
				r.settled[n] = outcome
			}
		})
		settle(outcome)
	}()
}

func (r *rig) Truncated(string)         { r.locked(func() { r.truncated++ }) }
func (r *rig) Dropped(drop sender.Drop) { r.locked(func() { r.drops = append(r.drops, drop) }) }
func (r *rig) Panicked(error)           { r.locked(func() { r.panics++ }) }

func (r *rig) submit(s Source) <-chan Result {
	result := make(chan Result, 1)
	r.Submit(s, time.Time{}, func(outcome Result) { result <- outcome })
	return result
}

// arrived lists the numbers of the entries that the sender was given.
func (r *rig) arrived() (numbers []int) {
	r.locked(func() {
		for _, request := range r.requests {
			numbers = append(numbers, request.numbers...)
		}
	})
	return numbers
}

func (r *rig) held() int {
	r.config.Budget.mu.Lock()
	defer r.config.Budget.mu.Unlock()
	return r.share.held
}

// inBubble runs a test on a rig, on a fake clock.
func inBubble(t *testing.T, test func(t *testing.T, r *rig), changes ...func(*Config)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := newRig(changes...)
		test(t, r)
		r.Close()
		if r.held() != 0 {
			t.Errorf("%d bytes of the budget were never given back", r.held())
		}
	})
}

func await(t *testing.T, result <-chan Result, want Result) {
	t.Helper()
	select {
	case got := <-result:
		if got != want {
			t.Errorf("the chunk ended as %d, want %d", got, want)
		}
	case <-time.After(time.Hour):
		t.Error("the chunk was never settled")
	}
}
