package sending

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"datadoglogs/sender"
	"datadoglogs/sender/spool"
	"datadoglogs/test/intake"
)

func onDisk(t *testing.T, limits spool.Limits) setup {
	t.Helper()
	return setup{root: t.TempDir(), limits: limits}
}

func (r *rig) files() []string {
	files, _ := filepath.Glob(filepath.Join(r.spool.Path(), "2*.json*")) // fails only on a wrong pattern
	return files
}

func TestRestartInAnOutageSendsEachOnceWithTheNewCompression(t *testing.T) {
	run(t, onDisk(t, roomy), func(r *rig) {
		r.stream(2500, time.Second, time.Second)
		r.SetFault(status(503))
		r.stream(2010, time.Second, 5*time.Second)
		if took := r.exit(); took != 5*time.Second || len(r.files()) == 0 {
			t.Errorf("the exit took %s, and left %d files", took, len(r.files()))
		}
		r.SetFault(nil)
		r.setup.sender = func(c *sender.Config) { c.Compression = sender.Compression{Codec: sender.Zstd, Level: 1} }
		r.restart()
		r.expectEachOnce()
		if last := r.Accepted()[len(r.Accepted())-1]; last.Header.Get("Content-Encoding") != "zstd" || len(r.files()) > 0 {
			t.Errorf("headers %v; %d files are left", last.Header, len(r.files()))
		}
	})
}

// The disk of a Fargate task, or of a node that is taken away, sees no next start.
func TestExitOutlastsAShortOutageWithASpoolOnDisk(t *testing.T) {
	run(t, onDisk(t, roomy), func(r *rig) {
		r.SetFault(status(503))
		r.stream(100, time.Second, 5*time.Second)
		time.AfterFunc(3*time.Second, func() { r.SetFault(nil) })
		if took := r.exit(); took > 4500*time.Millisecond || len(r.files()) > 0 {
			t.Errorf("the exit took %s, and left %d files", took, len(r.files()))
		}
	})
}

func TestExitOnASlowLinkStartsNothingThatItCannotFinish(t *testing.T) {
	run(t, onDisk(t, roomy), func(r *rig) {
		r.SetRate(100_000)
		r.send(100_000)
		time.Sleep(15 * time.Second)
		r.exit()
		r.restart()
		r.expectEachOnce()
	})
}

func TestRestartOrReloadDuringASearchRepeatsNothing(t *testing.T) {
	for trips := range 8 {
		for _, restart := range []bool{false, true} {
			run(t, onDisk(t, roomy), func(r *rig) {
				bad := oneOf(100, 600)
				r.SetFault(refusing(400, bad))
				r.send(1000)
				time.Sleep(time.Duration(trips)*roundTrip + 3*oneTrip/2)
				if restart {
					<-r.sender.Retire()
					r.batcher.Close()
					r.restart()
				} else {
					r.reload()
				}
				r.expectAllBut(bad)
			})
		}
	}
}

func TestRequestsInFlightOutliveAReload(t *testing.T) {
	for _, reply := range []intake.Reply{{Delay: 10 * time.Second}, {Delay: 10 * time.Second, Status: 503}} {
		run(t, setup{}, func(r *rig) {
			r.SetFault(intake.Always(reply))
			r.stream(30_000, time.Second, time.Second)
			r.SetFault(nil)
			old := r.reload()
			r.arrive(r.sent, 11*time.Second)
			<-old.Retire()
			r.expectEachOnce()
		})
	}
}

func TestFullSpoolParksChunksUntilAReloadOrRoom(t *testing.T) {
	run(t, onDisk(t, spool.Limits{Bytes: 100_000}), func(r *rig) {
		r.SetFault(status(503))
		r.stream(1000, time.Second, 10*time.Second)
		if open := read(r, &r.open); open != 7 || len(r.files()) != 3 || r.status.Entries != 10_000 || !errors.Is(r.spoolErrs[0], spool.ErrFull) {
			t.Errorf("%d chunks are open, beside %d files; status %+v", open, len(r.files()), r.status)
		}
		r.sender.SetReloading(true)
		r.within(300*time.Millisecond, "the chunks' release", func() bool { return read(r, &r.open) == 0 })
		r.sender.SetReloading(false)
		r.stream(1000, time.Second, 3*time.Second)
		r.SetFault(nil)
		r.expectEachOnce()
	})
}

func TestSpoolInMemoryKeepsToTheBudget(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.SetFault(status(503))
		r.sendSized(100_000, 500)
		time.Sleep(time.Minute)
		if status := read(r, &r.status); status.Bytes > 32<<20 || r.spool.Stats().Bytes < 8<<20 || r.open != 1 {
			t.Errorf("status %+v, spool %+v, %d chunks are open", status, r.spool.Stats(), r.open)
		}
		r.SetFault(nil)
		r.expectEachOnce()
	})
}

func TestBoundedSpoolDropsTheOldestAndHoldsNoChunk(t *testing.T) {
	run(t, onDisk(t, spool.Limits{Bytes: 330_000, DropOldest: true}), func(r *rig) {
		r.SetFault(status(503))
		r.stream(1000, time.Second, 50*time.Second)
		if len(r.files()) != 10 || read(r, &r.longest) > oneTrip {
			t.Errorf("%d files; a chunk waited %s", len(r.files()), r.longest)
		}
		r.SetFault(nil)
		time.Sleep(time.Minute)
		// A few old batches stay, as they were held for probes.
		if missing := r.tally().Missing; len(missing) != 40_000 || r.dropped(sender.ReasonOverflow) != 40_000 || slices.Max(missing) >= 43_000 {
			t.Errorf("%v; drops %v", r.tally().Err(), r.drops)
		}
	})
}

func TestChunkStaysParkedWhileTheSpoolCannotBeWritten(t *testing.T) {
	run(t, onDisk(t, roomy), func(r *rig) {
		path := r.spool.Path()
		if err := errors.Join(os.RemoveAll(path), os.WriteFile(path, nil, 0o600)); err != nil {
			t.Fatal(err)
		}
		r.SetFault(status(503))
		r.stream(10, time.Second, 10*time.Second)
		if open := read(r, &r.open); open != 10 || len(r.spoolErrs) == 0 {
			t.Errorf("%d chunks are open; errors %v", open, r.spoolErrs)
		}
		if err := os.Remove(path); err != nil {
			t.Fatal(err)
		}
		r.within(3*time.Second, "the chunks' release", func() bool { return read(r, &r.open) == 0 })
		r.exit()
		r.SetFault(nil)
		r.restart()
		r.expectEachOnce()
	})
}

func TestDamagedFileCostsOnlyItself(t *testing.T) {
	run(t, onDisk(t, roomy), func(r *rig) {
		r.SetFault(status(503))
		r.stream(100, time.Second, 5*time.Second)
		r.exit()
		if err := os.Truncate(r.files()[2], 10); err != nil {
			t.Fatal(err)
		}
		r.SetFault(nil)
		r.restart()
		r.expectAllBut(func(n int) bool { return n/100 == 2 })
		if r.dropped(sender.ReasonDamaged) != 100 || !strings.Contains(r.lastDrop.Err.Error(), "/damaged/2") {
			t.Errorf("%+v", r.lastDrop)
		}
	})
}

func TestRejectedEntryLiesBesideTheIntakesReason(t *testing.T) {
	run(t, onDisk(t, roomy), func(r *rig) {
		r.SetFault(intake.Refusing(intake.Reply{Status: 400, Body: "bad \"p\"\nfor " + intake.Key}, oneOf(3)))
		r.stream(10, time.Second, timeToProve)
		line, err := os.ReadFile(read(r, &r.lastDrop).File)
		const want = `"status":400,"reason":"bad \"p\"\nfor [apikey]","tag":"app","entry":{"n":3,"p":"xxxxxxxxxxxxxxxx"}}` + "\n"
		if err != nil || !strings.HasSuffix(string(line), want) || len(r.files()) > 0 {
			t.Errorf("%s, %v; %d files are left", line, err, len(r.files()))
		}
	})
}

func TestRateLimitDoesNotPullTheSpoolIntoMemory(t *testing.T) {
	const limit = 200 * 32768
	run(t, onDisk(t, spool.Limits{Bytes: limit, DropOldest: true}), func(r *rig) {
		var second, accepted atomic.Int64
		r.SetFault(func(*intake.Request) intake.Reply {
			if now := time.Now().Unix(); second.Swap(now) != now {
				accepted.Store(0)
			}
			return intake.Reply{Status: map[bool]int{true: 429}[accepted.Add(1) > 4]}
		})
		r.stream(20_000, time.Second, time.Minute)
		if stats := r.Stats(); r.spool.Stats().Bytes > limit*11/10 || stats.Statuses[202] < 200 || stats.Requests > 30*60 {
			t.Errorf("the spool holds %+v, and the intake has %+v", r.spool.Stats(), stats)
		}
	})
}

func TestThrottledBacklogIsRetriedAFewBatchesAtATime(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.SetFault(status(503))
		r.stream(300, 500*time.Millisecond, 50*time.Second)
		// The quota has room for the fresh logs only, and they show that the intake is up.
		r.SetFault(func(request *intake.Request) intake.Reply {
			if len(request.Numbers) > 100 {
				return intake.Reply{Status: 429}
			}
			return intake.Reply{}
		})
		r.stream(1, 500*time.Millisecond, time.Minute)
		before := r.Stats().Statuses[429]
		r.stream(1, 500*time.Millisecond, time.Minute)
		// Each of the 120 acceptances lets the smallest window, of 4, go. To retry each of the 100 batches would take 900.
		if throttled := r.Stats().Statuses[429] - before; throttled > 120*4 {
			t.Errorf("%d requests drew 429 in a minute", throttled)
		}
		r.SetFault(nil)
		r.expectEachOnce()
	})
}

func TestBatchThatHasWaitedIsRedatedAndStillFits(t *testing.T) {
	var passes atomic.Int32
	redating := func(c *sender.Config) {
		c.Redate = func(array []byte) ([]byte, int) {
			passes.Add(1)
			member := fmt.Appendf(nil, `{"timestamp":%d,"n"`, time.Now().UnixMilli())
			return bytes.ReplaceAll(array, []byte(`{"n"`), member), bytes.Count(array, []byte(`{"n"`))
		}
	}
	run(t, setup{sender: redating}, func(r *rig) {
		r.SetFault(intake.Always(intake.Reply{Status: 503, Header: http.Header{"Retry-After": {"300"}}}))
		r.sendSized(1000, 4998)
		time.Sleep(29 * time.Minute)
		if passes.Load() > 0 {
			t.Error("a young batch was unpacked")
		}
		time.Sleep(3 * time.Minute)
		r.SetFault(nil)
		time.Sleep(5 * time.Minute)
		r.expectEachOnce()
		for _, request := range r.Accepted() {
			if !bytes.HasPrefix(request.Entries[0], []byte(`{"timestamp"`)) {
				t.Errorf("%.50s", request.Entries[0])
			}
		}
	})
}
