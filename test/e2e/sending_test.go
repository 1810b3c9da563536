package e2e

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"datadoglogs/test/fluentbit"
	"datadoglogs/test/intake"
	rec "datadoglogs/test/records"
)

// The rules of sending are tested in test/sending. These are the cases in which the host has a part.

func TestSlowLinkGivesNoDuplicate(t *testing.T) {
	needFluentBit(t)
	server := slowIntake(t)
	server.SetRate(200_000)
	// Sent all at once, this would take several request timeouts.
	h := startWith(t, outputTo(server, "request_timeout 8", "Retry_Limit 3"))
	h.send("app", rec.Sample(rec.Structured).Chunk(0, 100_000))
	h.expectEachOnce(server, 100_000)
	h.expectComplaints()
}

func TestSignalJustAfterAnOutageLosesNothing(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode string) {
		server := slowIntake(t)
		server.SetFault(unavailable())
		h := startWith(t, outputTo(server, mode))
		h.feed(short, 1, 100, 20)
		before := server.Stats().Statuses[503]
		h.await("a probe", func() bool { return server.Stats().Statuses[503] > before })
		server.SetFault(nil)
		time.Sleep(500 * time.Millisecond)
		h.stopWithin(exitLimit)
		check(t, tally(t, server, h.sent).Err())
	})
}

func TestRefusedRecordsRepeatNoOther(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode string) {
		server, bad := slowIntake(t), func(n int) bool { return n < 1000 && n%100 == 7 }
		server.SetFault(intake.Refusing(intake.Reply{Status: 400}, bad))
		h := startWith(t, outputTo(server, mode))
		h.send("app", rec.Numbered(0, 1000))
		sent := h.trickleUntil(1000, "dropped an entry")
		h.awaitEntries(server, sent-10)
		h.stop()
		if result := tally(t, server, sent); len(slices.DeleteFunc(result.Missing, bad))+len(result.Twice) > 0 {
			t.Error(result.Err())
		}
	})
}

func TestRetryTimeoutOutlastsABlockingFlush(t *testing.T) {
	needFluentBit(t)
	server := slowIntake(t)
	server.SetFault(unavailable())
	h := startWith(t, outputTo(server, "flush_mode block", "retry_timeout 40s"))
	h.send("app", rec.Numbered(0, 10))
	h.awaitMetric(10, "fluentbit_datadog_logs_entries_dropped_total", "retry_timeout")
}

func TestBlockingFlushSendsAPartFilledBatch(t *testing.T) {
	needFluentBit(t)
	server := slowIntake(t)
	h := startWith(t, outputTo(server, "flush_mode block", "batch_wait 30s"))
	h.send("app", rec.Numbered(0, 10))
	h.awaitEntries(server, 10)
	h.awaitMetric(0, "fluentbit_output_retries_total")
}

func TestBlockingFlushWithAFullSpoolIsHandedBackWithoutLimit(t *testing.T) {
	needFluentBit(t)
	server := slowIntake(t)
	server.SetFault(unavailable())
	h := start(t, fluentbit.Setup{
		Service: "scheduler.base 1\nscheduler.cap 2", Outputs: outputTo(server, "flush_mode block", "compress none", "spool_limit 100K"),
	})
	h.send("app", rec.Sample(rec.Kubernetes).Chunk(0, 500))
	h.awaitWaiting(500)
	h.send("app", rec.Sample(rec.Kubernetes).Chunk(500, 500))
	// Fluent Bit's default Retry_Limit would drop the chunk the second time that it is handed back.
	h.awaitMetric(2, "fluentbit_output_retries_total")
	server.SetFault(nil)
	// A SIGTERM before the acknowledgement would make Fluent Bit 3.2 start the running retry again.
	h.awaitMetric(1000, "fluentbit_output_proc_records_total")
	h.expectEachOnce(server, 1000)
}

func TestBlockingFlushesOfAHundredContainersGoInFullBatches(t *testing.T) {
	needFluentBit(t)
	withAndWithoutStorage(t, func(t *testing.T, setup fluentbit.Setup) {
		server := slowIntake(t)
		setup.Service += "\nFlush 3"
		setup.Outputs = outputTo(server, "flush_mode block")
		h := start(t, setup)
		h.feed(rec.Kubernetes, 100, 50, 1)
		h.expectEachOnce(server, h.sent)
		// Five are full. A busy machine leaves gaps between the flushes, and each gap ends a batch.
		if requests := server.Stats().Requests; requests > 20 {
			t.Errorf("%d requests", requests)
		}
	})
}

func TestSIGTERMJustAfterSIGHUPKeepsTheGracePeriod(t *testing.T) {
	needFluentBit(t)
	for _, input := range []string{tailDB, tailInput} {
		server := startIntake(t, intake.Config{Delay: 2 * time.Second})
		setup := tailSetup(t, input, 0, outputTo(server))
		setup.Service += "\nHot_Reload On\nGrace 30"
		h := start(t, setup)
		h.awaitLog(engineStarted)
		time.Sleep(time.Second)
		file, err := os.OpenFile(filepath.Join(h.dir, "app.log"), os.O_APPEND|os.O_WRONLY, 0)
		check(t, err)
		const lines, each = 3000, 100
		for part := range slices.Chunk(numberedLines(lines), each*lineBytes) {
			_, err = file.Write(part)
			check(t, err)
			time.Sleep(100 * time.Millisecond)
		}
		check(t, file.Close())
		h.awaitMetric(lines, "fluentbit_input_records_total")
		h.Signal(syscall.SIGHUP)
		time.Sleep(100 * time.Millisecond)
		h.stop()
		check(t, tally(t, server, lines).Err())
	}
}

func TestBacklogLeavesDescriptorsToOtherOutputs(t *testing.T) {
	needFluentBit(t)
	server, other := startIntake(t, intake.Config{Delay: 2 * time.Second}), startIntake(t, intake.Config{Delay: roundTrip, Lenient: true})
	h := leaveSpool(t, server, 60_000, "Match app")
	h.setup.OpenFiles = 100
	h.setup.Outputs += "[OUTPUT]\nName datadog\nMatch app.*\nRetry_Limit no_retries\napikey " + intake.Key + "\n" + hostAndPort(other)
	h = start(t, h.setup)
	for server.Stats().Entries < 60_000 && h.sent < 60*50 {
		h.feed(short, 5, 10, 1)
	}
	if strings.Contains(h.Log(), "Too many open files") {
		t.Error("Fluent Bit ran out of descriptors")
	}
	h.expectEachOnce(other, h.sent)
	check(t, tally(t, server, 60_000).Err())
}

func TestSilentSOCKSProxyThatRecovers(t *testing.T) {
	needFluentBit(t)
	authority := intake.NewAuthority()
	server := startIntake(t, intake.Config{TLS: authority.Issue(intakeName).Server()})
	var connections atomic.Int32
	proxy := startProxy(t, server, func(from *bufio.Reader, to io.Writer) bool {
		if connections.Add(1) <= 4 {
			_, _ = io.Copy(io.Discard, from)
		}
		return socksHandshake(from, to)
	}, nil)
	h := startWith(t, section("Host "+intakeName, "apikey "+intake.Key, trusting(t, authority), "max_in_flight 2",
		"net.connect_timeout 1", "request_timeout 10m", "proxy socks5://"+proxyUser+":"+proxyPassword+"@"+proxy))
	h.send("app", rec.Numbered(0, 3000))
	h.expectEachOnce(server, 3000)
}
