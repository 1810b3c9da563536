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

func (s *source) Next() (Entry, error) {
	if len(s.entries) == 0 {
		return Entry{}, s.end()
	}
	entry := s.entries[0]
	s.entries = s.entries[1:]
	return Entry{JSON: entry}, nil
}

func (s *source) Remaining() int { return len(s.entries) }
func (s *source) Tag() string    { return "tag" }

type request struct {
	numbers []int
	size    int
}

// A rig is a Batcher between a scripted intake and an observer. It runs in a synctest bubble.
type rig struct {
	*Batcher
	sender.Compression

	mu        sync.Mutex
	judge     func(request) sender.Verdict // 0 keeps a request retrying
	requests  []request
	accepted  []request
	drops     []Drop
	truncated int
	panics    int
}

func newRig(changes ...func(*Config)) *rig {
	config := Config{
		Wait: 25 * time.Millisecond, MaxBatches: 256, Budget: NewBudget(32<<20, 512),
		Shorten: func(entry []byte, limit int) []byte { return append(bytes.Clone(entry[:limit-2]), `"}`...) },
	}
	for _, change := range changes {
		change(&config)
	}
	r := &rig{Compression: sender.Compression{Codec: sender.None}}
	r.answer(func(request) sender.Verdict { return sender.Accepted })
	r.Batcher = New(config, r, r)
	return r
}

func (r *rig) locked(work func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	work()
}

func (r *rig) answer(judge func(request) sender.Verdict) { r.locked(func() { r.judge = judge }) }

func always(verdict sender.Verdict) func(request) sender.Verdict {
	return func(request) sender.Verdict { return verdict }
}

func (r *rig) Send(ctx context.Context, payload sender.Payload) (sender.Answer, error) {
	var entries []struct{ N int }
	if err := json.Unmarshal(payload.Body, &entries); err != nil || len(entries) != payload.Entries {
		panic(fmt.Sprintf("a bad batch of %d entries: %v", payload.Entries, err))
	}
	sent := request{size: len(payload.Body)}
	for _, entry := range entries {
		sent.numbers = append(sent.numbers, entry.N)
	}
	for answer := (sender.Answer{}); ; {
		answer.Asked = time.Now()
		r.locked(func() {
			r.requests = append(r.requests, sent)
			answer.Verdict = r.judge(sent)
		})
		select {
		case <-time.After(roundTrip):
		case <-ctx.Done():
			return sender.Answer{}, ctx.Err()
		}
		r.locked(func() {
			if answer.Verdict == sender.Accepted {
				r.accepted = append(r.accepted, sent)
			}
		})
		if answer.Verdict != 0 {
			return answer, nil
		}
	}
}

func (r *rig) Truncated(string)  { r.locked(func() { r.truncated++ }) }
func (r *rig) Dropped(drop Drop) { r.locked(func() { r.drops = append(r.drops, drop) }) }
func (r *rig) Panicked(error)    { r.locked(func() { r.panics++ }) }

func (r *rig) submit(s Source) <-chan Result {
	result := make(chan Result, 1)
	r.Submit(s, time.Time{}, func(outcome Result) { result <- outcome })
	return result
}

// arrived lists the accepted entries' numbers.
func (r *rig) arrived() (numbers []int) {
	r.locked(func() {
		for _, request := range r.accepted {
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
