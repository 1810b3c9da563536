package batcher

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"datadoglogs/sender"
	"datadoglogs/test/intake"
)

func refusing(poison ...int) func(request) sender.Verdict {
	return func(sent request) sender.Verdict {
		if slices.ContainsFunc(sent.numbers, func(n int) bool { return slices.Contains(poison, n) }) {
			return sender.Refused
		}
		return sender.Accepted
	}
}

func acceptingUpTo(size int) func(request) sender.Verdict {
	return func(sent request) sender.Verdict {
		if sent.size > size {
			return sender.TooLarge
		}
		return sender.Accepted
	}
}

func TestRefusedEntriesAloneAreDropped(t *testing.T) {
	for _, poison := range [][]int{{0}, {999}, {500}, {3, 4, 700}} {
		inBubble(t, func(t *testing.T, r *rig) {
			r.answer(refusing(poison...))
			await(t, r.submit(sourceOf(0, sizes(1000, 50)...)), Dropped)
			if tally := intake.Count(1000, r.arrived()); !slices.Equal(tally.Missing, poison) || len(tally.Twice) > 0 || len(r.drops) != len(poison) {
				t.Errorf("poison %v: %v, %d drops", poison, tally.Err(), len(r.drops))
			}
		})
	}
}

func TestOnlyTheChunkOfARefusedEntryEndsAsDropped(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.answer(refusing(4))
		before, own, after := r.submit(sourceOf(0, 50, 50, 50)), r.submit(sourceOf(3, 50, 50)), r.submit(sourceOf(5, 50, 50))
		await(t, before, Delivered)
		await(t, own, Dropped)
		await(t, after, Delivered)
	})
}

func TestLoneRefusedEntryIsKeptUntilAnotherIsAccepted(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.answer(refusing(0))
		lone := r.submit(sourceOf(0, 50))
		time.Sleep(time.Minute)
		if len(lone) > 0 {
			t.Fatal("it was settled with nothing to compare it to")
		}
		await(t, r.submit(sourceOf(1, 50)), Delivered)
		await(t, lone, Dropped)
	})
}

func TestRefusedBatchesLeaveRoomForOthers(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.answer(refusing(0, 1, 2, 3, 4))
		var refused []<-chan Result
		for n := range 5 {
			refused = append(refused, r.submit(sourceOf(n, 50)))
			time.Sleep(time.Second)
		}
		await(t, r.submit(sourceOf(5, 50)), Delivered)
		for _, result := range refused {
			await(t, result, Dropped)
		}
	}, func(c *Config) { c.MaxBatches = 2 })
}

func TestOnlyARecentAcceptanceCountsAgainstAnEntry(t *testing.T) {
	start := time.Now()
	p, evidence := &piece{suspectedAt: start}, acceptance{asked: start.Add(time.Second), answered: start.Add(2 * time.Second)}
	for after, want := range map[time.Duration]bool{time.Second: false, 3 * time.Second: true, time.Minute: false} {
		if evidence.frames(p, start.Add(after)) != want {
			t.Errorf("sent again after %s: want %v", after, want)
		}
	}
	if p.suspectedAt = evidence.answered; evidence.frames(p, start.Add(3*time.Second)) {
		t.Error("a request from before the suspicion counts")
	}
}

func TestIntakeThatRefusesEverythingForAWhileLosesNothing(t *testing.T) {
	for _, verdict := range []sender.Verdict{sender.Refused, sender.TooLarge} {
		t.Run(strconv.Itoa(int(verdict)), func(t *testing.T) {
			inBubble(t, func(t *testing.T, r *rig) {
				await(t, r.submit(sourceOf(0, 50)), Delivered)
				r.answer(always(verdict))
				many, lone := r.submit(sourceOf(1, sizes(40, 5000)...)), r.submit(sourceOf(41, 5000))
				time.Sleep(2 * time.Minute)
				r.answer(always(sender.Accepted))
				await(t, many, Delivered)
				await(t, lone, Delivered)
				expectEachOnce(t, r, 42)
				if r.truncated > 0 {
					t.Errorf("%d entries were shortened", r.truncated)
				}
			})
		})
	}
}

func TestOutageDuringTheSearchCostsNoGoodEntry(t *testing.T) {
	for delay := range 14 {
		inBubble(t, func(t *testing.T, r *rig) {
			r.answer(refusing(37))
			result := r.submit(sourceOf(0, sizes(64, 50)...))
			time.Sleep(time.Duration(delay) * roundTrip)
			r.answer(always(sender.Refused))
			time.Sleep(time.Minute)
			r.answer(refusing(37))
			await(t, r.submit(sourceOf(64, 50)), Delivered)
			await(t, result, Dropped)
			if tally := intake.Count(65, r.arrived()); !slices.Equal(tally.Missing, []int{37}) {
				t.Errorf("after %d round trips: %v", delay, tally.Err())
			}
		})
	}
}

func TestBatchesShrinkAfter413AndGrowBack(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		sent := 0
		refusedOfNext := func() int {
			requests, accepted := len(r.requests), len(r.accepted)
			await(t, r.submit(sourceOf(sent, sizes(1000, 700)...)), Delivered)
			sent += 1000
			return len(r.requests) - requests - (len(r.accepted) - accepted)
		}
		r.answer(acceptingUpTo(100_000))
		if refused := refusedOfNext(); refused == 0 || refused > 6 {
			t.Errorf("%d requests of the first chunk were refused", refused)
		}
		if limit := r.currentSizeLimit(); limit >= 175_000 {
			t.Errorf("batches start at %d bytes, though a quarter of the first was refused", limit)
		}

		r.answer(always(sender.Accepted))
		for range 100 {
			refusedOfNext()
		}
		if last := r.accepted[len(r.accepted)-1]; len(last.numbers) != MaxEntries {
			t.Errorf("batches have grown back only to %d entries", len(last.numbers))
		}
		expectEachOnce(t, r, sent)
	})
}

func TestLoneEntryIsShortenedUntilAccepted(t *testing.T) {
	for _, chunk := range [][]int{{900_000}, append([]int{900_000}, sizes(999, 50)...)} {
		inBubble(t, func(t *testing.T, r *rig) {
			r.answer(acceptingUpTo(100_000))
			await(t, r.submit(sourceOf(0, chunk...)), Delivered)
			expectEachOnce(t, r, len(chunk))
			at := slices.IndexFunc(r.accepted, func(sent request) bool { return sent.numbers[0] == 0 })
			if r.truncated != 1 || r.accepted[at].size < 50_000 {
				t.Errorf("%d truncated, to %d bytes", r.truncated, r.accepted[at].size)
			}
		})
	}
}
