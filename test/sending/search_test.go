package sending

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"datadoglogs/batcher"
	"datadoglogs/sender"
	"datadoglogs/test/intake"
)

// timeToProve is enough, at one acceptance a second, for the evidence against an entry.
const timeToProve = 90 * time.Second

const refusalBudget = 64

func TestRefusedEntriesAloneAreRejected(t *testing.T) {
	for _, bad := range [][]int{{0}, {999}, {500}, {3, 4, 700}} {
		run(t, setup{}, func(r *rig) {
			r.SetFault(refusing(400, oneOf(bad...)))
			r.send(1000)
			r.arrive(1000-len(bad), 12*oneTrip)
			r.stream(1, time.Second, timeToProve)
			r.expectAllBut(oneOf(bad...))
			if r.dropped(sender.ReasonRefused) != len(bad) || r.lastDrop.Tag != "app" || r.longest > oneTrip || r.wasDown || len(r.advice) > 0 {
				t.Errorf("%v: drops %v, a chunk waited %s, down: %v, advice %q", bad, r.drops, r.longest, r.wasDown, r.advice)
			}
		})
	}
}

func TestRefusedEntryOnAQuietStreamDelaysNothing(t *testing.T) {
	for _, code := range []int{400, 413, 403, 500} {
		t.Run(fmt.Sprint(code), func(t *testing.T) {
			run(t, setup{}, func(r *rig) {
				r.SetFault(refusing(code, oneOf(0)))
				r.send(1)
				for good := range 3 {
					time.Sleep(time.Minute)
					if good == 0 && r.dropped(sender.ReasonRefused) > 0 {
						t.Error("the entry was rejected with nothing to compare it to")
					}
					r.send(1)
					r.arrive(good+1, oneTrip)
				}
			})
		})
	}
}

func TestManyRefusedEntriesCostNoGoodOne(t *testing.T) {
	for name, s := range map[string]setup{
		"retry_timeout":         {sender: retryTimeout(time.Minute)},
		"a short retry_timeout": {sender: retryTimeout(time.Second)},
		"blocking":              {expiry: 30 * time.Second},
		"no spool":              {noSpool: true},
	} {
		for _, every := range []int{20, 100} {
			t.Run(fmt.Sprint(name, " ", every), func(t *testing.T) {
				run(t, s, func(r *rig) {
					bad := func(n int) bool { return n < 1000 && n%every == 7 }
					r.SetFault(refusing(400, bad))
					r.send(1000)
					r.arrive(1000-1000/every, 10*time.Second)
					r.stream(1, time.Second, 2*timeToProve)
					r.expectAllBut(bad)
				})
			})
		}
	}
}

func TestEachStrikeNeedsAnAcceptanceOfItsOwn(t *testing.T) {
	for _, acceptances := range []int{3, 15, 20} {
		run(t, setup{}, func(r *rig) {
			r.SetFault(refusing(400, oneOf(0, 1, 2)))
			r.send(3)
			time.Sleep(time.Minute)
			r.stream(1, time.Minute, time.Duration(acceptances)*time.Minute)
			if dropped, want := r.dropped(sender.ReasonRefused), acceptances/20*3; dropped != want {
				t.Errorf("%d entries were rejected after %d acceptances", dropped, acceptances)
			}
		})
	}
}

func TestIntakeThatRefusesAllButOneRequestLosesNothing(t *testing.T) {
	for accepted := range int32(12) {
		run(t, setup{}, func(r *rig) {
			var requests atomic.Int32
			r.SetFault(func(*intake.Request) intake.Reply {
				if requests.Add(1) == accepted+1 {
					return intake.Reply{}
				}
				return intake.Reply{Status: 400}
			})
			r.send(3)
			time.Sleep(2 * time.Minute)
			r.SetFault(nil)
			r.expectEachOnce()
		})
	}
}

func TestRefusalOfEverythingDuringASearchCostsNoGoodEntry(t *testing.T) {
	for trips := range 10 {
		run(t, setup{}, func(r *rig) {
			r.SetFault(refusing(400, oneOf(37)))
			r.send(64)
			time.Sleep(time.Duration(trips) * roundTrip)
			r.SetFault(status(400))
			time.Sleep(time.Minute)
			r.SetFault(refusing(400, oneOf(37)))
			r.send(1)
			r.expectAllBut(oneOf(37))
		})
	}
}

func TestRefusalOfEverythingCostsFewRequests(t *testing.T) {
	afterwards := map[int]int{}
	for _, code := range []int{503, 413, 400} {
		run(t, setup{}, func(r *rig) {
			r.stream(200, 200*time.Millisecond, 5*time.Second)
			r.SetFault(status(code))
			r.stream(200, 200*time.Millisecond, 30*time.Second)
			during := r.Stats().Requests
			r.SetFault(nil)
			r.send(200)
			r.expectEachOnce()
			afterwards[code] = r.Stats().Requests - during
			// A fresh batch is always tried once, and the bisection has its budget.
			if during > 175+refusalBudget+20 || len(r.advice) == 0 || r.wasDown != (code == 503) || r.longest > 2*oneTrip {
				t.Errorf("%d: %d requests meanwhile, %d failures, down: %v, a chunk waited %s", code, during, len(r.advice), r.wasDown, r.longest)
			}
		})
	}
	// Each refusal of the budget may have left one more piece.
	if max(afterwards[413], afterwards[400]) > afterwards[503]+refusalBudget+5 {
		t.Errorf("requests afterwards, by status: %v", afterwards)
	}
}

func TestSteadyRefusalsDoNotHoldUpGoodEntries(t *testing.T) {
	for _, code := range []int{400, 403} {
		t.Run(fmt.Sprint(code), func(t *testing.T) {
			run(t, setup{}, func(r *rig) {
				bad := func(n int) bool { return n%220 < 20 }
				r.SetFault(refusing(code, bad))
				for second := range 40 {
					r.stream(220, time.Second, time.Second)
					if late := (second+1)*200 - r.Stats().Entries; late > 12*200 {
						t.Fatalf("after %d s, %d good entries wait", second+1, late)
					}
				}
				r.arrive(40*200, time.Minute)
			})
		})
	}
}

func TestGoodEntriesBehindThousandsOfRefusedOnes(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.SetFault(refusing(400, func(n int) bool { return n < 6300 }))
		r.send(21_300)
		r.arrive(15_000, 15*time.Second)
	})
}

func TestEveryBatchHoldsARefusedEntryAfterAllWereRefused(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.SetFault(refusing(400, func(n int) bool { return n < 3000 || n%100 == 0 }))
		r.stream(100, time.Second, 70*time.Second)
		r.arrive(40*99, time.Minute)
	})
}

func TestSearchIsCappedAndNeverAheadOfFreshLogs(t *testing.T) {
	run(t, setup{sender: maxInFlight(8)}, func(r *rig) {
		r.SetFault(refusing(400, func(n int) bool { return n < 4000 && n%5 == 0 }))
		r.send(4000)
		time.Sleep(3 * time.Second)
		for range 20 {
			time.Sleep(337 * time.Millisecond)
			if inFlight := r.Stats().InFlight; inFlight > 4 {
				t.Fatalf("the search has %d requests in flight", inFlight)
			}
			r.send(1)
			r.within(oneTrip, "a fresh entry", func() bool { return !slices.Contains(r.tally().Missing, r.sent-1) })
		}
	})
}

func TestEntriesThatAlwaysDrawAnErrorAreKeptAndHoldUpNoOther(t *testing.T) {
	for _, code := range []int{403, 500} {
		for _, traffic := range []time.Duration{0, 30 * time.Second} {
			t.Run(fmt.Sprint(code, " ", traffic), func(t *testing.T) {
				run(t, setup{}, func(r *rig) {
					bad := oneOf(5, 1500, 2999, 3000)
					r.SetFault(refusing(code, bad))
					r.send(4000)
					r.stream(100, time.Second, traffic)
					r.arrive(r.sent-4, 40*time.Second)
					r.stream(1, time.Minute, time.Hour)
					if status := read(r, &r.status); status.Entries != 4 || status.Down || len(r.drops) > 0 || r.Stats().Requests > 600 {
						t.Errorf("status %+v, drops %v, %d requests", status, r.drops, r.Stats().Requests)
					}
					r.SetFault(nil)
					time.Sleep(10 * time.Minute)
					r.expectEachOnce()
				})
			})
		}
	}
}

func TestWithoutASpoolARejectedEntryFailsNoChunkOfItsBatch(t *testing.T) {
	run(t, setup{noSpool: true}, func(r *rig) {
		r.SetFault(refusing(400, oneOf(4)))
		r.send(3)
		r.send(2)
		r.send(2)
		r.stream(1, time.Second, timeToProve)
		if results := read(r, &r.results); r.open > 0 || results[batcher.Delivered] != 93 || r.dropped(sender.ReasonRefused) != 1 {
			t.Errorf("%v; drops %v", results, r.drops)
		}
	})
}

func TestBatchesShrinkAfter413AndGrowBack(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.SetFault(acceptingUpTo(100_000))
		for range 60 {
			r.sendSized(1000, 700)
			time.Sleep(time.Second)
		}
		if statuses := r.Stats().Statuses; statuses[413] > 60 || statuses[202] > 60*10 {
			t.Errorf("answers for 60 chunks of 700 KB: %v", statuses)
		}
		r.SetFault(nil)
		for range 70 {
			r.sendSized(1000, 700)
			time.Sleep(time.Second)
		}
		if accepted := r.Accepted(); len(accepted[len(accepted)-1].Numbers) != sender.MaxEntries {
			t.Errorf("batches have grown back only to %d entries", len(accepted[len(accepted)-1].Numbers))
		}
		r.expectEachOnce()
	})
}

func TestBacklogIsSplitForAKnownLimitWithoutAsking(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.SetFault(status(503))
		r.sendSized(100_000, 200)
		time.Sleep(time.Minute)
		r.SetFault(acceptingUpTo(40_000))
		r.expectEachOnce()
		// Bisecting each batch would draw 700.
		if refused := r.Stats().Statuses[413]; refused > 400 {
			t.Errorf("%d requests drew 413", refused)
		}
	})
}

func TestLoneEntryIsShortenedUntilAccepted(t *testing.T) {
	for _, c := range []struct{ large, small int }{{1, 0}, {1, 999}, {40, 0}} {
		run(t, setup{}, func(r *rig) {
			r.SetFault(acceptingUpTo(100_000))
			r.sendSized(c.large, 200_000)
			r.send(c.small)
			if c.large > 1 {
				// With nothing else to send, they would take turns as probes, for an hour.
				r.stream(1, time.Second, timeToProve)
			}
			r.expectEachOnce()
			if t.Failed() {
				t.Fatalf("%+v", c)
			}
			first := r.Accepted()[slices.IndexFunc(r.Accepted(), func(request *intake.Request) bool { return request.Numbers[0] == 0 })]
			if r.truncated != c.large || first.JSONSize < 50_000 {
				t.Errorf("%+v: %d truncated, the first to %d bytes", c, r.truncated, first.JSONSize)
			}
		})
	}
}

func TestNothingIsShortenedForAnIntakeThatCallsEverythingTooLarge(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.stream(1, time.Second, time.Second)
		r.SetFault(status(413))
		r.sendSized(41, 5000)
		time.Sleep(2 * time.Minute)
		r.SetFault(nil)
		r.expectEachOnce()
		if r.truncated > 0 {
			t.Errorf("%d entries were shortened", r.truncated)
		}
	})
}

func TestEntryThatIsTooLargeAndThenRefusedIsSettled(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		tooLarge := acceptingUpTo(100_000)
		r.SetFault(func(request *intake.Request) intake.Reply {
			if reply := tooLarge(request); reply.Status != 0 {
				return reply
			}
			return refusing(400, oneOf(0))(request)
		})
		r.sendSized(1, 900_000)
		time.Sleep(time.Hour)
		if requests := r.Stats().Requests; requests > 100 || read(r, &r.open) > 0 {
			t.Errorf("%d requests in an hour; %d chunks are open", requests, r.open)
		}
		r.stream(1, time.Second, 2*timeToProve)
		if r.dropped(sender.ReasonRefused) != 1 || read(r, &r.status).Entries > 0 {
			t.Errorf("drops %v, status %+v", r.drops, r.status)
		}
	})
}

func TestEntryThatBreaksTheConnectionHoldsUpNoOther(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.SetFault(intake.Refusing(intake.Reply{Reset: true}, oneOf(7)))
		r.send(1000)
		r.stream(1, time.Second, 30*time.Second)
		r.arrive(r.sent-1, oneTrip)
	})
}

func TestManyKeptEntriesDrawFewRequests(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.SetFault(refusing(403, func(n int) bool { return n < 400 && n%4 == 0 }))
		r.stream(1, 250*time.Millisecond, 100*time.Second)
		r.stream(1, time.Second, 20*time.Minute)
		before := r.Stats().Statuses[403]
		r.stream(1, time.Second, 20*time.Minute)
		if failed := r.Stats().Statuses[403] - before; failed > 20*60 {
			t.Errorf("%d requests failed in 20 minutes", failed)
		}
		r.SetFault(nil)
		time.Sleep(10 * time.Minute)
		r.expectEachOnce()
	})
}

func TestFreshLogsPassASearchThatFillsTheWindow(t *testing.T) {
	run(t, setup{sender: maxInFlight(1)}, func(r *rig) {
		r.SetFault(refusing(400, func(n int) bool { return n < 1000 && n%20 == 0 }))
		r.send(1000)
		time.Sleep(time.Second)
		r.send(1)
		r.within(roundTrip+oneTrip, "a fresh entry", func() bool { return !slices.Contains(r.tally().Missing, 1000) })
	})
}

func TestGoodEntriesGoBeforeRefusedOnesAreTriedAgain(t *testing.T) {
	run(t, setup{sender: maxInFlight(1)}, func(r *rig) {
		r.SetFault(refusing(400, func(n int) bool { return n%8 == 0 }))
		r.send(32)
		// Bisecting takes 7 requests down to runs of 8, and 6 more for each run.
		r.arrive(28, (7+4*6)*roundTrip+batchWait)
	})
}

func TestRetryTimeoutDoesNotCountAWaitInTheSearch(t *testing.T) {
	// A part that has failed waits for the next one's request, which outlasts the timeout.
	run(t, setup{sender: func(c *sender.Config) { c.MaxInFlight, c.RetryTimeout = 1, roundTrip*3/2 }}, func(r *rig) {
		bad := func(n int) bool { return n%8 == 0 }
		var requests atomic.Int32
		r.SetFault(func(request *intake.Request) intake.Reply {
			if requests.Add(1)%3 == 0 {
				return intake.Reply{Status: 429}
			}
			return refusing(400, bad)(request)
		})
		r.send(128)
		r.expectAllBut(bad)
	})
}

func TestShortestEntryThatIsTooLargeStopsTheShortening(t *testing.T) {
	// The first three requests take the entry from 5,000 bytes down to 1,250.
	for refusals := int32(3); refusals < 9; refusals++ {
		run(t, setup{}, func(r *rig) {
			var requests atomic.Int32
			r.SetFault(func(*intake.Request) intake.Reply {
				if requests.Add(1) <= refusals {
					return intake.Reply{Status: 413}
				}
				return intake.Reply{}
			})
			r.sendSized(1, 5000)
			r.expectEachOnce()
			if size := r.Stats().JSONBytes; size < 5000 {
				t.Errorf("after %d refusals, the entry arrived with %d bytes", refusals, size)
			}
		})
	}
}

func TestSearchBeginsOnceALoneProbePasses(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		// Each batch fails, so this looks like an outage until a probe takes one entry alone.
		r.SetFault(refusing(403, func(n int) bool { return n%1000 == 50 }))
		r.send(20_000)
		r.arrive(1, time.Minute)
		r.arrive(400, 4*oneTrip)
	})
}

func TestKeptEntriesDoNotDelayTheRecoveryFromRefusals(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		// These are more than the search holds, so some wait in the spool for 10 minutes.
		kept := func(n int) bool { return n < 400 && n%4 == 0 }
		r.SetFault(refusing(403, kept))
		r.stream(1, 250*time.Millisecond, 110*time.Second)
		r.SetFault(status(400))
		r.stream(100, time.Second, 30*time.Second)
		r.SetFault(refusing(403, kept))
		r.stream(1, time.Second, time.Minute)
		r.arrive(r.sent-100, oneTrip)
	})
}

func TestRefusalOfTheOnlyEntryIsReported(t *testing.T) {
	for _, code := range []int{400, 413} {
		run(t, setup{}, func(r *rig) {
			r.SetFault(refusing(code, oneOf(0)))
			r.send(1)
			time.Sleep(30 * time.Second)
			r.locked(func() {
				if len(r.advice) == 0 || !strings.Contains(r.advice[0], "refuses the only entry") {
					t.Errorf("%d: %q", code, r.advice)
				}
			})
		})
	}
}

func TestFewGoodEntriesBesideARunOfRefusedOnes(t *testing.T) {
	const total = 21_000
	// All in one chunk, the good batches renew the budget only once, and probes have to find the rest.
	for chunk, limit := range map[int]time.Duration{3000: 10 * time.Second, total: 5 * time.Minute} {
		for _, refused := range []struct{ from, to int }{{0, 5999}, {0, 5964}, {0, 5496}, {0, 5110}, {1004, 7000}} {
			t.Run(fmt.Sprint(chunk, refused), func(t *testing.T) {
				run(t, setup{}, func(r *rig) {
					r.SetFault(refusing(400, func(n int) bool { return refused.from <= n && n < refused.to }))
					r.stream(chunk, time.Second, total/time.Duration(chunk)*time.Second)
					r.arrive(total-(refused.to-refused.from), limit)
				})
			})
		}
	}
}
