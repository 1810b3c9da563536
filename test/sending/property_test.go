package sending

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"datadoglogs/batcher"
	"datadoglogs/sender"
	"datadoglogs/sender/spool"
	"datadoglogs/test/intake"
)

// For any mix of answers, delays and link rates, each good entry is accepted,
// twice only where an answer was lost, and the number of requests is bounded.
func TestAnyWeather(t *testing.T) {
	replies := slices.Concat(intake.Transient, []intake.Reply{
		{Status: 403}, {Status: 404}, {Hang: true}, {Lost: true}, {Delay: 3 * time.Second},
		{Status: 429, Header: http.Header{"Retry-After": {"7"}}},
	})
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			inFlight := rapid.SampledFrom([]int{1, 4, 160}).Draw(t, "max_in_flight")
			s := setup{sender: maxInFlight(inFlight)}
			kind := rapid.IntRange(0, 2).Draw(t, "spool")
			s.limits = []spool.Limits{roomy, {}, {}}[kind]
			s.noSpool = kind == 2
			r := newRig(t, s)
			defer r.close()
			r.SetRate(rapid.SampledFrom([]int{0, 30_000, 1_000_000}).Draw(t, "rate"))
			bad := rapid.SliceOfN(rapid.IntRange(0, 3000), 0, 5).Draw(t, "bad")
			refusal := refusing(rapid.SampledFrom([]int{400, 403, 413, 500}).Draw(t, "refusal"), oneOf(bad...))

			var mu sync.Mutex
			var lost []int
			random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
			weather := func(share float64, mix []intake.Reply) intake.Fault {
				return func(request *intake.Request) intake.Reply {
					mu.Lock()
					defer mu.Unlock()
					if reply := refusal(request); reply.Status != 0 || random.Float64() >= share {
						return reply
					}
					reply := mix[random.IntN(len(mix))]
					if reply.Lost {
						lost = append(lost, request.Numbers...)
					}
					return reply
				}
			}

			began, batches := time.Now(), 0
			for range rapid.IntRange(1, 4).Draw(t, "spells") {
				if code := rapid.SampledFrom([]int{0, 0, 0, 400, 413}).Draw(t, "blanket"); code != 0 {
					r.SetFault(status(code))
				} else {
					r.SetFault(weather(rapid.SampledFrom([]float64{0, 0.3, 1}).Draw(t, "share"), rapid.SliceOfN(rapid.SampledFrom(replies), 1, 3).Draw(t, "mix")))
				}
				for range rapid.IntRange(1, 4).Draw(t, "chunks") {
					entries := rapid.IntRange(1, 1500).Draw(t, "entries")
					r.send(entries)
					batches += entries/sender.MaxEntries + 1
					time.Sleep(rapid.SampledFrom([]time.Duration{0, 300 * time.Millisecond, 20 * time.Second}).Draw(t, "pause"))
				}
			}
			trouble := time.Since(began)
			r.SetFault(refusal)
			r.stream(1, time.Minute, 15*time.Minute)

			tally := r.tally()
			if missing := slices.DeleteFunc(slices.Clone(tally.Missing), oneOf(bad...)); len(missing) > 0 || len(tally.Unexpected) > 0 {
				t.Fatalf("%v", tally.Err())
			}
			mu.Lock()
			defer mu.Unlock()
			slices.Sort(lost)
			for _, n := range tally.Twice {
				if _, found := slices.BinarySearch(lost, n); !found {
					t.Fatalf("%d arrived twice, and no answer for it was lost", n)
				}
			}
			if results := read(r, &r.results); results[batcher.HandedBack] > 0 || kind == 0 && r.longest > time.Second {
				t.Fatalf("results %v; a chunk waited %s", results, r.longest)
			}
			// The search has its credit for each spell, and ten levels for each bad entry.
			if requests, most := r.Stats().Requests, 20*batches+4*512+80*len(bad)+int(trouble.Seconds()); requests > most {
				t.Fatalf("%d requests, of at most %d", requests, most)
			}
		})
	})
}
