package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"datadoglogs/test/fluentbit"
	"datadoglogs/test/intake"
	rec "datadoglogs/test/records"
)

const archive = "[OUTPUT]\nName file\nMatch *\nAlias archive\nPath ${DIR}\nFile archive\n"

// inBothModes runs a test with flushes that park, and with flushes that block.
func inBothModes(t *testing.T, test func(t *testing.T, mode string)) {
	t.Helper()
	needFluentBit(t)
	for name, mode := range map[string]string{"park": "", "block": "flush_mode block"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, mode)
		})
	}
}

// feed sends records to each of many tags once a second, numbered on from those sent so far.
func (h *host) feed(sample rec.Sample, tags, each, seconds int) {
	h.t.Helper()
	ticks := time.NewTicker(time.Second)
	defer ticks.Stop()
	for range seconds {
		for tag := range tags {
			h.send("app."+strconv.Itoa(tag), sample.Chunk(h.sent, each))
			h.sent += each
		}
		<-ticks.C
	}
}

func short(n int) []byte { return rec.Numbered(n, 1) }

func (h *host) awaitArchive() {
	h.t.Helper()
	h.awaitMetric(h.sent, "fluentbit_output_proc_records_total", `"archive"`)
}

func TestArchiveRunsOnThroughAnOutage(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode string) {
		server := slowIntake(t)
		server.SetFault(unavailable())
		h := start(t, onDisk(fluentbit.Setup{Service: "Flush 1", Outputs: outputTo(server, mode) + archive}))
		h.feed(short, 100, 20, 25)
		h.awaitArchive()
		h.awaitWaiting(h.sent)
		h.awaitMetric(1, "fluentbit_datadog_logs_intake_down")
		metrics := h.metrics()
		if metrics.Sum("fluentbit_datadog_logs_waiting_oldest_age_seconds") < 20 || metrics.Sum("fluentbit_datadog_logs_window_requests") < 2 ||
			int(metrics.Sum("fluentbit_datadog_logs_waiting_bytes")) < fluentbit.DiskUse(h.spool())-4096 {
			t.Errorf("gauges, beside %d bytes on disk: %v", fluentbit.DiskUse(h.spool()), metrics)
		}

		server.SetFault(nil)
		for _, gauge := range []string{"waiting_entries", "waiting_bytes", "waiting_oldest_age_seconds", "intake_down"} {
			h.awaitMetric(0, "fluentbit_datadog_logs_"+gauge)
		}
		h.expectEachOnce(server, h.sent)
		if left := h.batches(); len(left) > 0 {
			t.Errorf("files are left: %q", left)
		}
	})
}

func TestArchiveRunsOnThroughAnOutageWithNoStorage(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode string) {
		server := slowIntake(t)
		server.SetFault(unavailable())
		h := start(t, fluentbit.Setup{Service: "Flush 1", Outputs: outputTo(server, mode) + archive})
		// That makes more chunks than Fluent Bit can have in flight.
		h.feed(short, 300, 2, 60)
		h.awaitArchive()
		h.expectResidentUnder(110)
		server.SetFault(nil)
		h.expectEachOnce(server, h.sent)
	})
}

func (h *host) expectResidentUnder(megabytes int) {
	h.t.Helper()
	resident := h.usage().Resident / 1e6
	h.t.Logf("%d MB are resident", resident)
	if resident >= megabytes && !*raced {
		h.t.Errorf("the most is %d MB", megabytes)
	}
}

func TestHalfAMillionRecordsWaitInMemory(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode string) {
		server := slowIntake(t)
		server.SetFault(unavailable())
		h := start(t, fluentbit.Setup{Outputs: outputTo(server, mode)})
		h.feed(rec.Kubernetes, 10, 1000, 50)
		h.awaitWaiting(500_000)
		h.expectResidentUnder(110)
		server.SetFault(nil)
		h.expectEachOnce(server, h.sent)
	})
}

func TestRevokedKeyStopsNoOtherTeam(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode string) {
		server := slowIntake(t)
		setup := onDisk(fluentbit.Setup{
			Service: "storage.max_chunks_up 16",
			Outputs: outputTo(server, mode, "Match app.*") + section(mode, "Match revoked", "url "+server.URL(), "apikey revoked"),
		})
		setup.Inputs += "[INPUT]\nName dummy\nTag revoked\nRate 20\nstorage.type filesystem\n"
		h := start(t, setup)
		h.awaitLog("refuses the API key")
		h.feed(short, 4, 100, 20)
		h.expectEachOnce(server, h.sent)
	})
}

func TestTotalLimitSizeDropsOnlyOurOldest(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode string) {
		server := slowIntake(t)
		server.SetFault(unavailable())
		h := start(t, onDisk(fluentbit.Setup{Outputs: outputTo(server, mode, "storage.total_limit_size 2M") + archive}))
		h.feed(rec.Plain, 10, 500, 40)
		h.awaitArchive()
		h.awaitLog("dropped the oldest entries in the spool")
		server.SetFault(nil)
		h.awaitMetric(0, "fluentbit_datadog_logs_waiting_entries")
		dropped := int(h.metrics().Sum("fluentbit_datadog_logs_entries_dropped_total", "spool_overflow"))
		if result := tally(t, server, h.sent); len(result.Missing) != dropped || len(result.Twice) > 0 || slices.Max(result.Missing) > dropped+15_000 {
			t.Errorf("%d were counted as dropped; %v", dropped, result.Err())
		}
	})
}

func TestTotalLimitSizeBoundsTheDisk(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode string) {
		server := slowIntake(t)
		server.SetFault(unavailable())
		h := start(t, onDisk(fluentbit.Setup{
			Service: "Flush 0.1\nstorage.max_chunks_up 64", Outputs: outputTo(server, mode, "storage.total_limit_size 20M", "compress none"),
		}))
		h.feed(rec.Kubernetes, 10, 500, 25)
		h.awaitMetric(h.sent, "fluentbit_output_proc_records_total")
		if bytes := fluentbit.DiskUse(filepath.Join(h.dir, "storage")); bytes < 18e6 || bytes > 22e6 {
			t.Errorf("%d bytes are on disk", bytes)
		}
	})
}

func TestRecordsThatAlwaysDrawAnErrorStopNoOther(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode string) {
		for _, status := range []int{403, 500} {
			server, bad := slowIntake(t), []int{5, 2100, 4200, 6300}
			server.SetFault(intake.Refusing(intake.Reply{Status: status}, func(n int) bool { return slices.Contains(bad, n) }))
			h := start(t, onDisk(fluentbit.Setup{Service: "storage.max_chunks_up 64", Outputs: outputTo(server, mode)}))
			h.feed(short, 20, 100, 10)
			h.awaitEntries(server, h.sent-len(bad))
			h.awaitMetric(len(bad), "fluentbit_datadog_logs_waiting_entries")
			h.stop()
			if result := tally(t, server, h.sent); !slices.Equal(result.Missing, bad) || len(result.Twice) > 0 {
				t.Errorf("%d: %v", status, result.Err())
			}
		}
	})
}

func TestOneTagThatIsRefusedStopsNoOther(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode string) {
		server := slowIntake(t)
		server.SetFault(intake.Refusing(intake.Reply{Status: 400}, func(n int) bool { return n%220 < 20 }))
		h := start(t, onDisk(fluentbit.Setup{Service: "Flush 1", Outputs: outputTo(server, mode)}))
		h.feed(short, 11, 20, 30)
		if good := server.Stats().Entries; good < 15*200 {
			t.Errorf("%d of %d good records arrived while the refusals went on", good, 30*200)
		}
		h.awaitEntries(server, 30*200)
	})
}

func TestGoodLinesBehindRefusedOnesInASmallBuffer(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode string) {
		const refused, good = 6000, 15_000
		server, dir := slowIntake(t), t.TempDir()
		server.SetFault(intake.Refusing(intake.Reply{Status: 400}, func(n int) bool { return n < refused }))
		var lines strings.Builder
		for n := range refused + good {
			lines.WriteString(`{"n":` + strconv.Itoa(n) + `,"log":"` + strings.Repeat("x", 1000) + "\"}\n")
		}
		writeFile(t, dir, "app.log", []byte(lines.String()))
		h := start(t, fluentbit.Setup{
			Dir: dir, Service: jsonParser(t), Outputs: outputTo(server, mode),
			Inputs: "[INPUT]\nName tail\nParser json\nRead_from_Head On\nMem_Buf_Limit 5M\nPath ${DIR}/app.log",
		})
		h.awaitEntries(server, good)
	})
}

func jsonParser(t *testing.T) string {
	t.Helper()
	return "Parsers_File " + writeFile(t, t.TempDir(), "parsers.conf", []byte("[PARSER]\n    Name json\n    Format json\n"))
}

func TestRestartInAnOutageSendsEachOnce(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode string) {
		for _, input := range []string{"storage.type filesystem", "storage.type memory"} {
			server := slowIntake(t)
			// The outage begins in the middle of a chunk.
			server.SetFault(intake.Refusing(intake.Reply{Status: 503}, func(n int) bool { return n >= 4000 }))
			setup := fluentbit.Setup{Dir: t.TempDir(), Service: "storage.path ${DIR}/storage", Inputs: fluentbit.ForwardInput + input, Outputs: outputTo(server, mode)}
			h := start(t, setup)
			h.send("app", rec.Numbered(0, 20_000))
			h.awaitEntries(server, 4000)
			h.stopWithin(exitLimit)
			awaitIdle(t, server)
			server.SetFault(nil)
			start(t, setup).expectEachOnce(server, 20_000)
		}
	})
}

func TestNothingIsWrittenWithAPromptIntake(t *testing.T) {
	skipWithoutFluentBit(t) // It runs alone, as a busy machine makes the intake late.
	server := slowIntake(t)
	h := start(t, onDisk(fluentbit.Setup{Outputs: outputTo(server)}))
	h.awaitLog("wait in ")
	before, err := os.Stat(h.folders()[0])
	check(t, err)
	h.feed(rec.Kubernetes, 10, 500, 3)
	h.expectEachOnce(server, h.sent)
	if after, err := os.Stat(h.folders()[0]); err != nil || !after.ModTime().Equal(before.ModTime()) {
		t.Errorf("the folder has changed: %v", err)
	}
}
