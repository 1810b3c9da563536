package batcher

import (
	"errors"
	"slices"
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
	exact := append(sizes(4, MaxEntryBytes), MaxEntryBytes-6)
	over := append(sizes(4, MaxEntryBytes), MaxEntryBytes-5)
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
		await(t, r.submit(sourceOf(0, MaxEntryBytes+1)), Delivered)
		if r.accepted[0].size != MaxEntryBytes+2 || r.truncated != 1 {
			t.Errorf("%d bytes, %d truncated", r.accepted[0].size, r.truncated)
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
		r.Hurry()
		await(t, result, Delivered)
	}, func(c *Config) { c.Wait = 24 * time.Hour })
}

func TestAChunkWaitsForItsLastBatchAndRepeatsNoOther(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		recovery := time.Now().Add(time.Minute)
		r.answer(func(sent request) sender.Verdict {
			if sent.numbers[0] == 1000 && time.Now().Before(recovery) {
				return 0
			}
			return sender.Accepted
		})
		await(t, r.submit(sourceOf(0, sizes(3000, 50)...)), Delivered)
		if time.Now().Before(recovery) {
			t.Error("the chunk was acknowledged early")
		}
		expectEachOnce(t, r, 3000)
	})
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
		if len(r.drops) != 2 || r.drops[0].Reason != ReasonCorrupt || r.panics != 1 {
			t.Errorf("drops %v, %d panics", r.drops, r.panics)
		}
	})
}

func TestRetryTimeoutDropsAndCounts(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.answer(always(0))
		await(t, r.submit(sourceOf(0, sizes(7, 50)...)), Dropped)
		if want := []Drop{{Reason: ReasonTimedOut, Entries: 7, Tag: "tag"}}; !slices.Equal(r.drops, want) {
			t.Errorf("drops %v", r.drops)
		}
	}, func(c *Config) { c.RetryTimeout = time.Minute })
}

func TestExpiredChunkIsHandedBackAndNoLongerSent(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.answer(always(0))
		result := make(chan Result, 1)
		r.Submit(sourceOf(0, sizes(5000, 50)...), time.Now().Add(30*time.Second), func(outcome Result) { result <- outcome })
		await(t, result, HandedBack)
		r.answer(always(sender.Accepted))
		time.Sleep(time.Minute)
		if len(r.arrived()) != 0 || len(r.drops) != 0 {
			t.Errorf("%d entries arrived, drops %v", len(r.arrived()), r.drops)
		}
	}, func(c *Config) { c.MaxBatches = 2 })
}

func TestCloseHandsBackAndCounts(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.answer(always(0))
		sending, queued := r.submit(sourceOf(0, sizes(3500, 50)...)), r.submit(sourceOf(3500, sizes(20, 50)...))
		time.Sleep(time.Second)
		r.Close()
		await(t, sending, HandedBack)
		await(t, queued, HandedBack)
		await(t, r.submit(sourceOf(3520, 50)), HandedBack)
		if r.Undelivered() != 3520 {
			t.Errorf("%d undelivered", r.Undelivered())
		}
	}, func(c *Config) { c.MaxBatches = 2 })
}

func TestStuckBatcherLeavesAnotherItsShare(t *testing.T) {
	const size = 8 << 20
	inBubble(t, func(t *testing.T, stuck *rig) {
		healthy := newRig(func(c *Config) { c.Budget = stuck.config.Budget })
		defer healthy.Close()
		stuck.answer(always(0))
		stuck.submit(sourceOf(0, sizes(30_000, 500)...))
		time.Sleep(time.Second)
		if held := stuck.held(); held > size*3/4 || held < size/2 {
			t.Errorf("the stuck one holds %d bytes", held)
		}
		await(t, healthy.submit(sourceOf(0, sizes(10_000, 500)...)), Delivered)
		if len(healthy.requests) != 10 {
			t.Errorf("the healthy one made %d requests", len(healthy.requests))
		}
	}, func(c *Config) { c.Budget = NewBudget(size, 512) })
}

func TestBatchersShareTheNumberOfBatches(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		other := newRig(func(c *Config) { c.Budget = r.config.Budget })
		defer other.Close()
		r.submit(sourceOf(0, sizes(10_000, 50)...))
		time.Sleep(roundTrip / 2)
		r.locked(func() {
			if len(r.requests) != 3 {
				t.Errorf("%d requests at once", len(r.requests))
			}
		})
	}, func(c *Config) { c.Budget = NewBudget(32<<20, 6) })
}

func TestLimitsOrderAndSettlement(t *testing.T) {
	entrySizes := rapid.OneOf(rapid.IntRange(20, 300), rapid.IntRange(20, 300), rapid.IntRange(500_000, MaxEntryBytes+10))
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			r := newRig(func(c *Config) { c.MaxBatches = rapid.IntRange(1, 8).Draw(t, "batches") })
			defer r.Close()
			attempts, failEvery := 0, rapid.IntRange(2, 5).Draw(t, "failEvery")
			r.answer(func(request) sender.Verdict {
				if attempts++; attempts%failEvery == 0 {
					return 0
				}
				return sender.Accepted
			})

			sent, chunks := 0, rapid.IntRange(1, 5).Draw(t, "chunks")
			faults := make(chan bool, 2*chunks)
			for range chunks {
				chunk := append(sizes(rapid.IntRange(0, 1200).Draw(t, "small"), 30), rapid.SliceOfN(entrySizes, 0, 4).Draw(t, "sizes")...)
				first, end := sent, sent+len(chunk)
				sent = end
				r.Submit(sourceOf(first, chunk...), time.Time{}, func(result Result) {
					own := slices.DeleteFunc(r.arrived(), func(n int) bool { return n < first || n >= end })
					faults <- result != Delivered || len(own) != end-first
				})
				time.Sleep(time.Duration(rapid.IntRange(0, 40).Draw(t, "pause")) * time.Millisecond)
			}
			for range chunks {
				if <-faults {
					t.Fatal("a chunk was settled before its entries were accepted")
				}
			}
			time.Sleep(time.Minute)
			if err := intake.Count(sent, r.arrived()).Err(); err != nil || len(faults) > 0 {
				t.Fatalf("%v; %d chunks were settled twice", err, len(faults))
			}
			for _, request := range r.requests {
				count := len(request.numbers)
				inOrder := slices.IsSorted(request.numbers) && request.numbers[count-1]-request.numbers[0] == count-1
				if count > MaxEntries || request.size > MaxBatchBytes || !inOrder {
					t.Fatalf("a request of %d entries and %d bytes, in order: %v", count, request.size, inOrder)
				}
			}
		})
	})
}
