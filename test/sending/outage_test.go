package sending

import (
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"datadoglogs/batcher"
	"datadoglogs/sender"
	"datadoglogs/test/intake"
)

// afterProbe waits until a request of an outage has just been answered.
func (r *rig) afterProbe() {
	r.t.Helper()
	before := r.Stats().Requests
	r.within(10*time.Second, "a probe", func() bool { return r.Stats().Requests > before && r.Stats().InFlight == 0 })
}

func TestOutageIsProbedAndItsSmallBatchesGoOutMerged(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.SetFault(status(503))
		r.stream(10, time.Second, 20*time.Second)
		before := r.Stats().Requests
		r.stream(10, time.Second, 280*time.Second)
		status := read(r, &r.status)
		if probes := r.Stats().Requests - before; probes < 280/9 || probes > 280/4 {
			t.Errorf("%d probes", probes)
		}
		if !status.Down || status.Entries != 3000 || status.Bytes < 3000*31 || status.Age < 298*time.Second || read(r, &r.longest) > oneTrip {
			t.Errorf("status %+v; a chunk waited %s", status, r.longest)
		}

		before = r.Stats().Requests
		r.SetFault(nil)
		r.arrive(r.sent, 9*time.Second)
		if requests := r.Stats().Requests - before; requests > 7 || read(r, &r.status).Down {
			t.Errorf("%d requests for 3,000 entries; status %+v", requests, r.status)
		}
		r.expectEachOnce()
	})
}

func TestBacklogDrainsAtOnceAfterAnOutage(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.SetFault(status(503))
		r.send(300_000)
		time.Sleep(time.Minute)
		r.SetFault(nil)
		r.arrive(1, 10*time.Second)
		r.arrive(r.sent, 4*oneTrip)
	})
}

func TestScatteredFailuresAreNoOutage(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.SetFault(intake.Sometimes(0.3, intake.Transient...))
		r.stream(2000, 500*time.Millisecond, time.Minute)
		r.arrive(r.sent, time.Minute)
		if requests := r.Stats().Requests; read(r, &r.wasDown) || requests > 2*240 {
			t.Errorf("down: %v; %d requests for 240 batches", r.wasDown, requests)
		}
		r.expectEachOnce()
	})
}

func TestChunksDoNotWaitForAnIntakeThatHangs(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.SetFault(intake.Always(intake.Reply{Hang: true}))
		r.stream(100, time.Second, time.Second)
		if open := read(r, &r.open); open > 0 {
			t.Error("the first chunk is still open after a second")
		}
		r.locked(func() { r.longest = 0 })
		r.stream(100, time.Second, 35*time.Second)
		if longest := read(r, &r.longest); longest > batchWait || !r.status.Down {
			t.Errorf("a later chunk waited %s; status %+v", longest, r.status)
		}

		r.SetFault(nil)
		r.arrive(r.sent, 10*time.Second)
		r.stream(100, time.Second, 2*time.Second)
		r.locked(func() { r.spooled = false })
		r.stream(100, time.Second, 5*time.Second)
		if read(r, &r.spooled) {
			t.Error("batches are still spooled with a prompt intake")
		}
		r.expectEachOnce()
	})
}

func TestRetryAfterHoldsTheWholeInstance(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.SetFault(intake.Always(intake.Reply{Status: 429, Header: http.Header{"Retry-After": {"60"}}}))
		r.stream(10, time.Second, time.Second)
		r.SetFault(nil)
		r.stream(10, time.Second, 59*time.Second)
		if requests := r.Stats().Requests; requests != 1 || read(r, &r.longest) > oneTrip {
			t.Errorf("%d requests; a chunk waited %s", requests, r.longest)
		}
		r.arrive(r.sent, 2*time.Second)
	})
}

func TestExitCutsEveryPauseShort(t *testing.T) {
	for name, fault := range map[string]intake.Fault{
		"an outage":   status(503),
		"Retry-After": intake.Always(intake.Reply{Status: 503, Header: http.Header{"Retry-After": {"9"}}}),
		"refusals":    status(400),
	} {
		for _, lasts := range []time.Duration{0, 3 * time.Second} {
			t.Run(name+" "+lasts.String(), func(t *testing.T) {
				run(t, setup{}, func(r *rig) {
					r.SetFault(fault)
					r.stream(100, time.Second, 20*time.Second)
					r.afterProbe()
					time.AfterFunc(lasts, func() { r.SetFault(nil) })
					time.Sleep(500 * time.Millisecond)
					if took := r.exit(); took > lasts+1500*time.Millisecond {
						t.Errorf("the exit took %s", took)
					}
					r.expectAllBut(oneOf())
				})
			})
		}
	}
}

func TestExitInAnOutageTakesTheGracePeriodAndNoMore(t *testing.T) {
	for _, reply := range []intake.Reply{{Status: 503}, {Hang: true}} {
		run(t, setup{}, func(r *rig) {
			r.SetFault(intake.Always(reply))
			r.stream(100, time.Second, 3*time.Second)
			if took := r.exit(); took != 5*time.Second || r.spool.Stats().Entries != 300 {
				t.Errorf("the exit took %s, and left %+v", took, r.spool.Stats())
			}
		})
	}
}

func TestRetryTimeoutDropsWhatWaitedThatLongInAnOutage(t *testing.T) {
	for name, expiry := range map[string]time.Duration{"parking": 0, "blocking": 30 * time.Second} {
		t.Run(name, func(t *testing.T) {
			run(t, setup{sender: retryTimeout(40 * time.Second), expiry: expiry}, func(r *rig) {
				r.SetFault(status(503))
				r.stream(1000, 10*time.Second, 30*time.Second)
				time.Sleep(9 * time.Second)
				if dropped := r.dropped(sender.ReasonTimedOut); dropped > 0 {
					t.Errorf("%d entries were dropped early", dropped)
				}
				time.Sleep(13 * time.Second)
				r.SetFault(nil)
				r.expectAllBut(func(n int) bool { return n < 2000 })
				if dropped := r.dropped(sender.ReasonTimedOut); dropped != 2000 {
					t.Errorf("%d entries were counted as dropped", dropped)
				}
			})
		})
	}
}

func TestRetryTimeoutDropsABatchThatAloneKeepsFailing(t *testing.T) {
	run(t, setup{sender: retryTimeout(20 * time.Second)}, func(r *rig) {
		r.SetFault(refusing(429, oneOf(1000)))
		r.stream(1000, 500*time.Millisecond, 30*time.Second)
		if drop := read(r, &r.lastDrop); drop != (sender.Drop{Reason: sender.ReasonTimedOut, Entries: 1000, Tag: "app"}) {
			t.Errorf("%+v", drop)
		}
	})
}

func TestWithoutASpoolAChunkWaitsForItsLastBatchAndRepeatsNoOther(t *testing.T) {
	run(t, setup{noSpool: true}, func(r *rig) {
		r.SetFault(refusing(429, oneOf(1000)))
		r.send(3000)
		time.Sleep(time.Minute)
		// Probes have taken single entries out of the batch.
		if status := read(r, &r.status); r.open != 1 || status.Entries != 3000-r.Stats().Entries || status.Entries < 990 {
			t.Errorf("%d chunks are open; status %+v", r.open, status)
		}
		r.SetFault(nil)
		r.expectEachOnce()
	})
}

func TestWithoutASpoolAnExpiredChunkIsHandedBackAndNoLongerSent(t *testing.T) {
	run(t, setup{noSpool: true, expiry: 30 * time.Second}, func(r *rig) {
		r.SetFault(intake.Always(intake.Reply{Hang: true}))
		r.send(50_000)
		time.Sleep(31 * time.Second)
		r.SetFault(nil)
		r.expectAllBut(func(int) bool { return true })
		if r.results[batcher.HandedBack] != 1 || len(r.drops) > 0 {
			t.Errorf("results %v, drops %v", r.results, r.drops)
		}
	})
}

func TestRetryAfterIsNoLongerAnOutageThanItSays(t *testing.T) {
	run(t, setup{sender: retryTimeout(time.Minute), limits: roomy}, func(r *rig) {
		r.SetRate(50_000)
		r.send(200_000)
		time.Sleep(70 * time.Second)
		var once atomic.Bool
		r.SetFault(func(*intake.Request) intake.Reply {
			if once.Swap(true) {
				return intake.Reply{}
			}
			return intake.Reply{Status: 429, Header: http.Header{"Retry-After": {"1"}}}
		})
		r.expectEachOnce()
	})
}

func TestExitRetriesWhatHangs(t *testing.T) {
	for _, later := range []int{0, 5} {
		run(t, setup{}, func(r *rig) {
			r.SetFault(intake.Always(intake.Reply{Hang: true}))
			r.stream(100, time.Second, 8*time.Second)
			r.move()
			r.stream(100, time.Second, time.Duration(later)*time.Second)
			r.exit()
			r.expectAllBut(oneOf())
		})
	}
}

func TestRetiredSenderGivesUpAtTheTimeout(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.SetFault(intake.Always(intake.Reply{Hang: true}))
		r.stream(100, time.Second, 10*time.Second)
		r.move()
		r.reload()
		r.stream(1, time.Second, 31*time.Second)
		r.arrive(r.sent, oneTrip)
	})
}

func TestOutageBisectsNothing(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.stream(1, time.Second, time.Second)
		r.SetFault(status(503))
		r.send(1000)
		r.within(5*time.Second, "the outage's report", func() bool { return read(r, &r.status).Down })
		time.Sleep(time.Minute)
		before := r.Stats().Statuses[202]
		r.SetFault(nil)
		r.expectEachOnce()
		// A probe may take one entry ahead of the rest.
		if requests := r.Stats().Statuses[202] - before; requests > 2 {
			t.Errorf("the batch arrived in %d requests", requests)
		}
	})
}

func TestRefusalEndsAnOutage(t *testing.T) {
	for _, code := range []int{400, 413} {
		run(t, setup{}, func(r *rig) {
			r.SetFault(status(503))
			r.stream(1, time.Second, time.Minute)
			r.afterProbe()
			r.SetFault(refusing(code, func(n int) bool { return n < 60 }))
			r.within(10*time.Second, "a refusal", func() bool { return r.Stats().Statuses[code] > 0 })
			r.send(1)
			r.arrive(1, oneTrip)
			r.within(2*time.Second, "the recovery's report", func() bool { return !read(r, &r.status).Down })
		})
	}
}

func TestExitWithTimeToSpareRepeatsNoSlowRequest(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.SetFault(func(request *intake.Request) intake.Reply {
			if request.Numbers[0] == 0 {
				return intake.Reply{Delay: 8 * time.Second}
			}
			return intake.Reply{}
		})
		r.sender.BeginExit(time.Now().Add(time.Minute))
		r.stream(1000, time.Second, 3*time.Second)
		r.expectEachOnce()
	})
}
