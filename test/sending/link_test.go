package sending

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"datadoglogs/sender"
	"datadoglogs/test/intake"
)

func timeFor(bytes, rate int) time.Duration {
	return time.Duration(bytes) * time.Second / time.Duration(rate)
}

func TestFirstFlushTakesOneRoundTripAndSpoolsNothing(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.send(5000)
		r.arrive(5000, roundTrip)
		r.stream(20_000, time.Second, 5*time.Second)
		if r.Stats().Requests != 105 || read(r, &r.spooled) || read(r, &r.longest) > 2*roundTrip {
			t.Errorf("%d requests, spooled: %v, a chunk waited %s", r.Stats().Requests, r.spooled, r.longest)
		}
		r.expectEachOnce()
	})
}

func TestWindowOpensInOneRoundTripOnAFastLink(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		// The first round proves a window nearly ten times as large, and the second one past max_in_flight.
		r.send((16 + 155 + 160) * 1000)
		r.arrive(r.sent, 3*roundTrip)
		if most := r.Stats().MostInFlight; most != 160 {
			t.Errorf("%d requests at once", most)
		}
	})
}

func TestBacklogOverASlowLink(t *testing.T) {
	for _, c := range []struct{ rate, entries, size int }{
		{200_000, 200_000, 150}, {50_000, 100_000, 30}, {2_000_000, 200_000, 150}, {8000, 30_000, 30}, {50_000, 3000, 4000},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			// This is Retry_Limit 3, and shorter than the first drain.
			run(t, setup{sender: retryTimeout(2 * time.Minute)}, func(r *rig) {
				r.SetRate(c.rate)
				r.sendSized(c.entries, c.size)
				r.arrive(r.sent, timeFor(c.entries*(c.size+1), c.rate)*110/100)
				r.expectEachOnce()
			})
		})
	}
}

func TestSlowLinkNeverHoldsALongQueue(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.SetRate(200_000)
		r.send(300_000)
		time.Sleep(15 * time.Second)
		for range 20 {
			if queued := timeFor(r.Stats().InFlight*31_000, 200_000); queued > 6*time.Second {
				t.Fatalf("the link holds %s of requests", queued)
			}
			time.Sleep(time.Second)
		}
	})
}

func TestLinkThatFallsWastesLittle(t *testing.T) {
	for _, fast := range []int{2_000_000, 100_000_000} {
		t.Run(fmt.Sprint(fast), func(t *testing.T) {
			run(t, setup{}, func(r *rig) {
				const slow = 50_000
				r.SetRate(fast)
				r.send(400_000)
				r.arrive(r.sent/2, time.Minute)
				r.SetRate(slow)
				left := (r.sent - r.Stats().Entries) * 31
				r.within(timeFor(left, slow)*115/100, "the rest", func() bool { return r.Stats().Entries >= r.sent && len(r.tally().Missing) == 0 })
				if twice := len(r.tally().Twice); twice > 4000 {
					t.Errorf("%d duplicates", twice)
				}
			})
		})
	}
}

// inTurn works off one request in each interval, whether or not its client still waits.
func inTurn(interval time.Duration) intake.Fault {
	var mu sync.Mutex
	var freeAt time.Time
	return func(*intake.Request) intake.Reply {
		mu.Lock()
		defer mu.Unlock()
		freeAt = time.Now().Add(max(time.Until(freeAt), 0) + interval)
		return intake.Reply{Delay: time.Until(freeAt)}
	}
}

func TestIntakeThatWorksRequestsOffInTurn(t *testing.T) {
	const interval = 400 * time.Millisecond
	// Compressed, the requests are too small for a window in bytes to hold them back.
	gzip := func(c *sender.Config) { c.Compression = sender.Compression{Codec: sender.Gzip, Level: 1} }
	run(t, setup{sender: gzip}, func(r *rig) {
		r.SetFault(inTurn(interval))
		r.send(400_000)
		r.arrive(r.sent, 400*interval*105/100)
		if most := r.Stats().MostInFlight; most > 20 {
			t.Errorf("%d requests were queued at once", most)
		}
		r.expectEachOnce()
	})
}

func TestDistantIntakeGetsAWideWindow(t *testing.T) {
	for _, latency := range []time.Duration{time.Second, 7 * time.Second} {
		run(t, setup{}, func(r *rig) {
			r.SetFault(intake.Always(intake.Reply{Delay: latency}))
			r.send(500_000)
			r.within(20*latency, "a wide window", func() bool { return r.Stats().InFlight >= 100 })
		})
	}
}

func TestOverloadedIntakeGetsFewerRequests(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.SetFault(func(*intake.Request) intake.Reply {
			if r.Stats().InFlight > 10 {
				return intake.Reply{Status: 429}
			}
			return intake.Reply{}
		})
		r.send(300_000)
		r.arrive(r.sent, 2*time.Minute)
		if refused := r.Stats().Statuses[429]; refused > 400 {
			t.Errorf("%d requests drew 429, for 300 batches", refused)
		}
		r.expectEachOnce()
	})
}

func TestRequestsThatHangTakeNoPlaceInTheWindow(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		// Failures hold the window at its least, which the first four requests to hang would fill.
		flaky := intake.Sometimes(0.4, intake.Reply{Status: 429})
		var hung sync.Map
		r.SetFault(func(request *intake.Request) intake.Reply {
			if n := request.Numbers[0]; n%10_000 == 0 {
				if _, again := hung.LoadOrStore(n, true); !again {
					return intake.Reply{Hang: true}
				}
			}
			return flaky(request)
		})
		r.stream(1000, 250*time.Millisecond, 25*time.Second)
		if late := r.sent - r.Stats().Entries; late > 25_000 {
			t.Errorf("%d entries have not arrived, of which 10,000 hang", late)
		}
		r.expectEachOnce()
	})
}

func TestFullWindowOnALinkThatFallsIsWaitedFor(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.sendSized(400_000, 150)
		r.arrive(r.sent, time.Minute)
		r.SetRate(100_000)
		r.sendSized(80_000, 150)
		time.Sleep(timeFor(80_000*151, 100_000) * 115 / 100)
		if tally := r.tally(); tally.Err() != nil {
			t.Error(tally.Err())
		}
	})
}

func TestFreshLogPassesABacklogThatFillsTheLink(t *testing.T) {
	for _, rate := range []int{50_000, 200_000} {
		run(t, setup{limits: roomy}, func(r *rig) {
			r.send(100_000)
			r.arrive(r.sent, time.Second)
			r.SetFault(status(503))
			r.stream(rate/40, time.Second, time.Minute)
			r.SetRate(rate)
			r.SetFault(nil)
			r.arrive(100_001, 15*time.Second)
			for range 10 {
				first := r.sent
				r.send(200)
				r.within(2*time.Second, "a fresh log", func() bool { return r.hasArrived(first) })
				time.Sleep(700 * time.Millisecond)
			}
			if r.Stats().Entries == r.sent {
				t.Error("the backlog did not last")
			}
			r.expectEachOnce()
		})
	}
}

func TestFreshLogsPassTheBacklog(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.SetFault(status(503))
		r.send(200_000)
		time.Sleep(time.Minute)
		r.SetRate(100_000)
		r.SetFault(nil)
		r.arrive(20_000, 30*time.Second)
		r.send(1000)
		r.within(8*time.Second, "the fresh batch", func() bool {
			missing := r.tally().Missing
			return missing[len(missing)-1] < 200_000
		})
		// Apart from a probe, the backlog has gone oldest first.
		if first, arrived := r.tally().Missing[0], r.Stats().Entries; first < arrived-20_000 {
			t.Errorf("entry %d still waits, after %d others", first, arrived)
		}
		r.expectEachOnce()
	})
}

func TestWideWindowThatHangsRecovers(t *testing.T) {
	for name, c := range map[string]struct {
		batches int
		limit   time.Duration
	}{
		"with more to send": {400, time.Minute},
		// No other request can show that the link is not merely slow.
		"with nothing else to send": {60, 90 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, setup{}, func(r *rig) {
				r.send(400_000)
				r.arrive(r.sent, time.Minute)
				r.SetFault(intake.Always(intake.Reply{Status: 503, Delay: time.Hour}))
				r.send(c.batches * 1000)
				time.Sleep(5 * time.Second)
				r.SetFault(nil)
				r.arrive(r.sent, c.limit)
				r.expectEachOnce()
			})
		})
	}
}
