package sending

import (
	"testing"
	"time"

	"datadoglogs/batcher"
	"datadoglogs/sender"
	"datadoglogs/sender/spool"
)

func TestChunksThatWaitForTheIntakeAreNotSpooled(t *testing.T) {
	for _, code := range []int{503, 403, 400} {
		run(t, setup{sender: waitForIntake}, func(r *rig) {
			r.stream(100, time.Second, time.Second)
			r.SetFault(status(code))
			r.stream(100, time.Second, time.Minute)
			if status := read(r, &r.status); r.open != 60 || r.spool.Stats().Entries > 0 || status.Entries != 6000 {
				t.Errorf("%d: %d chunks are open, the spool holds %+v, and the status is %+v", code, r.open, r.spool.Stats(), status)
			}
			r.SetFault(nil)
			r.expectEachOnce()
		})
	}
}

func TestRefusedEntryHoldsNoChunkThatWaitsForTheIntake(t *testing.T) {
	run(t, setup{sender: waitForIntake}, func(r *rig) {
		r.SetFault(refusing(403, oneOf(7)))
		r.stream(100, time.Second, 30*time.Second)
		if open := read(r, &r.open); open > 0 || r.spool.Stats().Entries != 1 {
			t.Errorf("%d chunks are open, and the spool holds %+v", open, r.spool.Stats())
		}
	})
}

func TestChunksThatWaitGoToTheSpoolAtAReloadOrToADiskAtAnExit(t *testing.T) {
	for name, c := range map[string]struct {
		root       string
		stop       func(*rig)
		handedBack int
	}{
		"reload":         {"", func(r *rig) { r.reload() }, 0},
		"exit on disk":   {t.TempDir(), func(r *rig) { r.exit() }, 0},
		"exit in memory": {"", func(r *rig) { r.exit() }, 10},
	} {
		run(t, setup{sender: waitForIntake, root: c.root, limits: roomy}, func(r *rig) {
			r.SetFault(status(503))
			r.stream(100, time.Second, 10*time.Second)
			c.stop(r)
			if results := read(r, &r.results); results[batcher.HandedBack] != c.handedBack || r.spool.Stats().Entries != 1000-100*c.handedBack {
				t.Errorf("%s: results %v, and the spool holds %+v", name, results, r.spool.Stats())
			}
		})
	}
}

func TestReloadsCannotGrowAFullSpoolWithoutBound(t *testing.T) {
	for _, limits := range []spool.Limits{{}, {Bytes: 5e6}} {
		run(t, setup{limits: limits}, func(r *rig) {
			r.SetFault(status(503))
			for range 20 {
				r.sendSized(80, 50_000)
				time.Sleep(time.Second)
				r.reload()
			}
			ceiling := int64(spool.ReloadOverdraft) + map[int64]int64{0: 32 << 20, 5e6: 5e6}[limits.Bytes]
			if bytes := r.spool.Stats().Bytes; bytes > ceiling || bytes < ceiling-6e6 {
				t.Errorf("the spool holds %d bytes, and the ceiling is %d", bytes, ceiling)
			}
		})
	}
}

func TestBlockingFlushesAreMergedFromTheSpool(t *testing.T) {
	blocking := setup{
		sender: func(c *sender.Config) {
			c.SpoolFirst = true
			c.Compression = sender.Compression{Codec: sender.Gzip, Level: 1}
		},
		batcher: func(c *batcher.Config) { c.Wait = 0 },
	}
	run(t, blocking, func(r *rig) {
		for range 100 {
			r.send(50)
			r.within(time.Millisecond, "the chunk's release", func() bool { return read(r, &r.open) == 0 })
			time.Sleep(3 * time.Millisecond)
		}
		r.arrive(r.sent, oneTrip+100*time.Millisecond)
		if requests := r.Stats().Requests; requests != 5 || r.Accepted()[0].Header.Get("Content-Encoding") != "gzip" {
			t.Errorf("%d requests", requests)
		}
		r.expectEachOnce()
	})

	blocking.noSpool = true
	run(t, blocking, func(r *rig) {
		r.send(50)
		r.arrive(r.sent, oneTrip+100*time.Millisecond)
	})
}
