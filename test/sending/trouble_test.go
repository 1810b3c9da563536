package sending

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"testing"
	"time"

	"datadoglogs/sender"
	"datadoglogs/sender/spool"
	"datadoglogs/test/intake"
)

func TestUnreadableFileAloneWaits(t *testing.T) {
	run(t, onDisk(t, roomy), func(r *rig) {
		r.SetFault(status(503))
		r.stream(100, time.Second, 20*time.Second)
		r.exit()
		// Permissions would not stop root, so a folder takes the file's place.
		oldest := r.files()[0]
		content, err := os.ReadFile(oldest)
		if err := errors.Join(err, os.Remove(oldest), os.Mkdir(oldest, 0o700)); err != nil {
			t.Fatal(err)
		}
		r.SetFault(nil)
		r.restart()
		r.arrive(1900, 2*oneTrip)
		time.Sleep(time.Hour)
		if status := read(r, &r.status); status.Entries != 100 || len(r.drops) > 0 || !errors.Is(r.spoolErrs[0], spool.ErrUnreadable) {
			t.Errorf("status %+v, drops %v, error %v", status, r.drops, r.spoolErrs[0])
		}
		began := time.Now()
		r.exit()
		if time.Since(began) > time.Second {
			t.Error("the exit waited for the file")
		}
		r.restart()
		if err := errors.Join(os.Remove(oldest), os.WriteFile(oldest, content, 0o600)); err != nil {
			t.Fatal(err)
		}
		r.expectEachOnce()
	})
}

func TestRetryTimeoutDropsOnlyWhatHasWaitedThatLong(t *testing.T) {
	run(t, setup{sender: retryTimeout(time.Minute)}, func(r *rig) {
		r.SetFault(status(503))
		r.stream(10, time.Second, 63*time.Second)
		r.SetFault(nil)
		r.arrive(1, 10*time.Second)
		// Only a probe shows that the outage is over.
		late := int(time.Since(r.began)/time.Second) - 60
		time.Sleep(time.Minute)
		missing := r.tally().Missing
		if len(missing) < 30 || slices.Max(missing) >= 10*(late+1) || r.dropped(sender.ReasonTimedOut) != len(missing) {
			t.Errorf("%v, %d s after the timeout; drops %v", r.tally().Err(), late, r.drops)
		}
	})
}

func TestFirewallThatRefusesLinesInTheBacklogStopsNoOther(t *testing.T) {
	redirect := intake.Reply{Status: 302, Header: http.Header{"Location": {"/blocked"}}}
	for _, reply := range []intake.Reply{{Status: 406}, {Status: 403}, {Status: 404}, {Status: 422}, {Status: 451}, {Status: 502}, redirect, {Reset: true}, {Hang: true}} {
		for _, traffic := range []bool{false, true} {
			t.Run(fmt.Sprint(reply.Status, reply.Reset, reply.Hang, " ", traffic), func(t *testing.T) {
				run(t, setup{}, func(r *rig) {
					r.SetFault(status(503))
					r.send(20_000)
					time.Sleep(time.Minute)
					bad := func(n int) bool { return n < 12_000 && n%1000 == 77 }
					r.SetFault(intake.Refusing(reply, bad))
					limit := time.Minute
					if reply.Hang {
						// The bisections take about 500 requests. While all hang, only a probe goes every 10 s.
						limit = 45 * time.Minute
					}
					if traffic {
						r.stream(1, time.Second, time.Minute)
						for range 120 {
							r.send(1)
							r.within(oneTrip, "a fresh entry", func() bool { return r.hasArrived(r.sent - 1) })
							time.Sleep(time.Second)
						}
					}
					r.arrive(r.sent-12, limit)
					r.expectAllBut(bad)
				})
			})
		}
	}
}

func TestRandomRefusalsCostNoEntry(t *testing.T) {
	for _, code := range []int{400, 413} {
		for share, lasts := range map[float64]time.Duration{0.1: 5 * time.Minute, 0.5: 5 * time.Minute, 0.75: 40 * time.Second, 0.9: 10 * time.Minute, 0.99: 30 * time.Minute} {
			t.Run(fmt.Sprint(code, " ", share), func(t *testing.T) {
				run(t, setup{}, func(r *rig) {
					r.stream(100, time.Second, 3*time.Second)
					r.SetFault(intake.Sometimes(share, intake.Reply{Status: code}))
					for range 80 {
						r.sendSized(25, 3000)
						time.Sleep(lasts / 80)
					}
					r.SetFault(nil)
					r.stream(1, time.Second, 5*time.Second)
					r.expectEachOnce()
					if len(r.drops) > 0 || r.truncated > 0 {
						t.Errorf("drops %v, %d shortened", r.drops, r.truncated)
					}
				})
			})
		}
	}
}

func TestEntryThatAlwaysDraws403DelaysNoExitAndIsRejectedWithinADay(t *testing.T) {
	run(t, onDisk(t, roomy), func(r *rig) {
		r.SetFault(refusing(403, oneOf(7)))
		r.stream(100, time.Second, 20*time.Second)
		if took := r.exit(); took > 100*time.Millisecond || len(r.files()) != 1 {
			t.Errorf("the exit took %s, and left %d files", took, len(r.files()))
		}
		r.restart()
		r.stream(1, time.Minute, 13*time.Hour)
		if drop := read(r, &r.lastDrop); drop.Reason != sender.ReasonRefused || drop.File == "" || r.status.Entries > 0 {
			t.Errorf("drop %+v, status %+v", drop, r.status)
		}
	})
}

func TestThousandsOfRefusedEntriesLeaveTheSpool(t *testing.T) {
	for _, code := range []int{400, 403} {
		run(t, setup{}, func(r *rig) {
			r.SetFault(refusing(code, func(n int) bool { return n < 1500 }))
			r.send(2000)
			r.stream(1, time.Second, 30*time.Minute)
			// Some that draw 403 are kept, in case the firewall gets fixed.
			if left := r.spool.Stats().Entries; left > map[int]int{403: 260}[code] || r.Stats().Entries != r.sent-1500 {
				t.Errorf("%d: %d entries are left; the intake has %+v", code, left, r.Stats())
			}
		})
	}
}

func TestRetryAfterOfA503HoldsOnlyItsBatch(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.SetFault(intake.Sometimes(0.1, intake.Reply{Status: 503, Header: http.Header{"Retry-After": {"30"}}}))
		r.stream(1000, 250*time.Millisecond, 25*time.Second)
		if stats := r.Stats(); stats.Requests != 100 || stats.Statuses[503] == 0 || read(r, &r.wasDown) {
			t.Errorf("down: %v; %+v", r.wasDown, stats)
		}
		r.expectEachOnce()
	})
}

func TestConnectionsFollowTheDescriptors(t *testing.T) {
	run(t, setup{sender: func(c *sender.Config) { c.MaxConnections = func() int { return 7 } }}, func(r *rig) {
		r.send(50_000)
		r.expectEachOnce()
		if stats := r.Stats(); stats.MostInFlight != 7 || stats.Connections != 7 {
			t.Errorf("%+v", stats)
		}
	})
}

func TestLongOutageLeavesOnlyAFewGoroutines(t *testing.T) {
	for _, reply := range []intake.Reply{{Status: 503}, {Status: 400}, {Hang: true}} {
		run(t, setup{limits: roomy}, func(r *rig) {
			r.SetFault(intake.Always(reply))
			r.stream(10, time.Second, 10*time.Minute)
			early := goroutines()
			r.stream(10, time.Second, 50*time.Minute)
			if late := goroutines(); late > early+10 {
				t.Errorf("%+v: %d goroutines have become %d", reply, early, late)
			}
		})
	}
}
