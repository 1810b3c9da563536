package batcher

import (
	"errors"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"datadoglogs/sender"
	"datadoglogs/test/intake"
)

func sizes(count, size int) []int { return slices.Repeat([]int{size}, count) }

func expectEachOnce(t *testing.T, r *rig, sent int) {
	t.Helper()
	if err := intake.Count(sent, r.arrived()).Err(); err != nil {
		t.Error(err)
	}
}

func TestRequestsAreAsFewAsTheLimitsAllow(t *testing.T) {
	// Five entries need two brackets and four commas.
	exact := append(sizes(4, sender.MaxEntryBytes), sender.MaxEntryBytes-6)
	over := append(sizes(4, sender.MaxEntryBytes), sender.MaxEntryBytes-5)
	for name, c := range map[string]struct {
		sizes    []int
		requests int
	}{
		"no entry": {nil, 0}, "one entry": {sizes(1, 50), 1},
		"1,000 entries": {sizes(1000, 50), 1}, "1,001 entries": {sizes(1001, 50), 2}, "5,000 entries": {sizes(5000, 50), 5},
		"exactly the byte limit": {exact, 1}, "one byte more": {over, 2},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, r *rig) {
				began := time.Now()
				await(t, r.submit(sourceOf(0, c.sizes...)), Delivered)
				if len(r.requests) != c.requests || r.truncated != 0 || time.Since(began) >= 2*roundTrip {
					t.Errorf("%d requests in %s of the fake clock, %d entries truncated", len(r.requests), time.Since(began), r.truncated)
				}
				expectEachOnce(t, r, len(c.sizes))
			})
		})
	}
}

func TestOversizeEntryIsShortenedAndCounted(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		await(t, r.submit(sourceOf(0, sender.MaxEntryBytes+1)), Delivered)
		if r.requests[0].size != sender.MaxEntryBytes+2 || r.truncated != 1 {
			t.Errorf("%d bytes, %d truncated", r.requests[0].size, r.truncated)
		}
	})
}

func TestChunksShareBatches(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		var results []<-chan Result
		for i := range 200 {
			results = append(results, r.submit(sourceOf(10*i, sizes(10, 50)...)))
			time.Sleep(100 * time.Microsecond)
		}
		for _, result := range results {
			await(t, result, Delivered)
		}
		if len(r.requests) != 2 {
			t.Errorf("%d requests", len(r.requests))
		}
	})
}

func TestHurryEndsTheWait(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		result := r.submit(sourceOf(0, 50))
		synctest.Wait()
		r.SetImmediate(true)
		await(t, result, Delivered)
	}, func(c *Config) { c.Wait = 24 * time.Hour })
}

func TestDamageAndPanicsCostOnlyTheRestOfTheirChunk(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		damaged, panicking := sourceOf(0, 50, 50), sourceOf(2, 50)
		damaged.end = func() error { return errors.New("damaged") }
		panicking.end = func() error { panic("fault") }
		first, second, third := r.submit(damaged), r.submit(panicking), r.submit(sourceOf(3, 50))
		await(t, first, Dropped)
		await(t, second, Dropped)
		await(t, third, Delivered)
		expectEachOnce(t, r, 4)
		if len(r.drops) != 2 || r.drops[0].Reason != sender.ReasonCorrupt || r.panics != 1 {
			t.Errorf("drops %v, %d panics", r.drops, r.panics)
		}
	})
}

func TestCloseHandsBackAndCounts(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.stick()
		sending, queued := r.submit(sourceOf(0, sizes(3500, 50)...)), r.submit(sourceOf(3500, sizes(20, 50)...))
		time.Sleep(time.Second)
		r.Close()
		await(t, sending, HandedBack)
		await(t, queued, HandedBack)
		await(t, r.submit(sourceOf(3520, 50)), HandedBack)
		if r.Undelivered() != 3520 {
			t.Errorf("%d undelivered", r.Undelivered())
		}
	}, func(c *Config) { c.Budget = NewBudget(200_000) })
}

func TestStuckBatcherLeavesAnotherItsShare(t *testing.T) {
	const size = 8 << 20
	inBubble(t, func(t *testing.T, stuck *rig) {
		healthy := newRig(func(c *Config) { c.Budget = stuck.config.Budget })
		defer healthy.Close()
		stuck.stick()
		stuck.submit(sourceOf(0, sizes(30_000, 500)...))
		time.Sleep(time.Second)
		if held := stuck.held(); held > size*3/4 || held < size/2 {
			t.Errorf("the stuck one holds %d bytes", held)
		}
		await(t, healthy.submit(sourceOf(0, sizes(10_000, 500)...)), Delivered)
		if len(healthy.requests) != 10 {
			t.Errorf("the healthy one made %d requests", len(healthy.requests))
		}
	}, func(c *Config) { c.Budget = NewBudget(size) })
}

func TestExpiredChunkIsHandedBackAndNoLongerRead(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.stick()
		result := make(chan Result, 1)
		r.Submit(sourceOf(0, sizes(50_000, 50)...), time.Now().Add(30*time.Second), func(outcome Result) { result <- outcome })
		await(t, result, HandedBack)
		if len(r.arrived()) > 10_000 || len(r.drops) != 0 || r.Undelivered() != 0 {
			t.Errorf("%d entries were batched, drops %v, %d undelivered", len(r.arrived()), r.drops, r.Undelivered())
		}
	}, func(c *Config) { c.Budget = NewBudget(200_000) })
}

// Each chunk ends once, after all its entries, with the worst of their outcomes.
func TestLimitsOrderAndSettlement(t *testing.T) {
	entrySizes := rapid.OneOf(rapid.IntRange(20, 300), rapid.IntRange(20, 300), rapid.IntRange(500_000, sender.MaxEntryBytes+10))
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			r := newRig(func(c *Config) { c.Budget = NewBudget(rapid.SampledFrom([]int{1 << 20, 32 << 20}).Draw(t, "budget")) })
			defer r.Close()
			outcomes := rapid.MapOfN(rapid.IntRange(0, 2000), rapid.SampledFrom([]sender.Outcome{sender.Spooled, sender.Dropped, sender.HandedBack}), 0, 4).Draw(t, "outcomes")
			r.judge = func(sent request) sender.Outcome {
				for _, n := range sent.numbers {
					if outcome, found := outcomes[n]; found {
						return outcome
					}
				}
				return sender.Accepted
			}

			sent, chunks := 0, rapid.IntRange(1, 5).Draw(t, "chunks")
			faults := make(chan bool, 2*chunks)
			for range chunks {
				chunk := append(sizes(rapid.IntRange(0, 1200).Draw(t, "small"), 30), rapid.SliceOfN(entrySizes, 0, 4).Draw(t, "sizes")...)
				first, end := sent, sent+len(chunk)
				sent = end
				r.Submit(sourceOf(first, chunk...), time.Time{}, func(result Result) {
					want, early := Delivered, false
					r.locked(func() {
						for n := first; n < end; n++ {
							outcome, settled := r.settled[n]
							early = early || !settled
							want = max(want, map[sender.Outcome]Result{sender.Dropped: Dropped, sender.HandedBack: HandedBack}[outcome])
						}
					})
					faults <- early || result != want
				})
				time.Sleep(time.Duration(rapid.IntRange(0, 40).Draw(t, "pause")) * time.Millisecond)
			}
			for range chunks {
				if <-faults {
					t.Fatal("a chunk ended before its entries, or with a wrong result")
				}
			}
			time.Sleep(time.Minute)
			if err := intake.Count(sent, r.arrived()).Err(); err != nil || len(faults) > 0 {
				t.Fatalf("%v; %d chunks were settled twice", err, len(faults))
			}
			for _, request := range r.requests {
				count := len(request.numbers)
				inOrder := slices.IsSorted(request.numbers) && request.numbers[count-1]-request.numbers[0] == count-1
				if count > sender.MaxEntries || request.size > sender.MaxBatchBytes || !inOrder {
					t.Fatalf("a request of %d entries and %d bytes, in order: %v", count, request.size, inOrder)
				}
			}
		})
	})
}

// A mapped source reads a page of memory, as a chunk in filesystem storage does.
type mapped struct {
	*source
	page []byte
}

func (m mapped) Next([]byte) (Entry, error) {
	entry, err := m.source.Next(nil)
	entry.Truncated = m.page[0] != 0
	return entry, err
}

func (m mapped) Remaining() int { return m.source.Remaining() + int(m.page[0]) }

func TestChunkWhoseMemoryIsGoneIsHandedBack(t *testing.T) {
	page, err := syscall.Mmap(-1, 0, 1, syscall.PROT_NONE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	inBubble(t, func(t *testing.T, r *rig) {
		await(t, r.submit(mapped{sourceOf(0, 50), page}), HandedBack)
		r.stick()
		r.submit(sourceOf(0, sizes(5000, 50)...))
		queued := r.submit(mapped{sourceOf(0, 50), page})
		synctest.Wait()
		r.Close()
		await(t, queued, HandedBack)
		if len(r.drops) > 0 || r.panics > 0 {
			t.Errorf("drops %v, %d panics", r.drops, r.panics)
		}
	}, func(c *Config) { c.Budget = NewBudget(200_000) })
}

func TestLullEndsTheWaitAndASteadyTrickleDoesNot(t *testing.T) {
	const lull, wait = 3 * time.Millisecond, 25 * time.Millisecond
	inBubble(t, func(t *testing.T, r *rig) {
		began := time.Now()
		await(t, r.submit(sourceOf(0, 50)), Delivered)
		if took := time.Since(began); took != roundTrip+lull {
			t.Errorf("a lone chunk took %s of the fake clock", took)
		}
		var last <-chan Result
		for i := range 20 {
			last = r.submit(sourceOf(1+i, 50))
			time.Sleep(2 * time.Millisecond)
		}
		await(t, last, Delivered)
		if len(r.requests) != 3 {
			t.Errorf("%d requests", len(r.requests))
		}
	}, func(c *Config) { c.Wait, c.Lull = wait, lull })
}
