package e2e

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"datadoglogs/test/fluentbit"
	"datadoglogs/test/intake"
	rec "datadoglogs/test/records"
)

func TestThreeRequestsInTenFail(t *testing.T) {
	needFluentBit(t)
	server := slowIntake(t)
	server.SetFault(intake.Sometimes(0.3, intake.Transient...))
	h := startWith(t, outputTo(server))
	for i := range 40 {
		h.send("app."+strconv.Itoa(i%7), rec.Numbered(i*5000, 5000))
	}
	h.awaitMetric(200_000, "fluentbit_output_proc_records_total")
	h.expectEachOnce(server, 200_000)
	if statuses := server.Stats().Statuses; len(statuses) != len(intake.Transient)+1 {
		t.Errorf("not every fault was met: %v", statuses)
	}
}

func TestOutageOf20Seconds(t *testing.T) {
	needFluentBit(t)
	server, healthy := slowIntake(t), slowIntake(t)
	server.SetFault(unavailable())
	h := startWith(t, outputTo(server), outputTo(healthy))
	requestsAt := make([]int, 20)
	for second := range requestsAt {
		h.send("app", rec.Numbered(second*2500, 2500))
		time.Sleep(time.Second)
		requestsAt[second] = server.Stats().Requests
	}
	h.awaitEntries(healthy, 50_000)
	if probes := requestsAt[19] - requestsAt[4]; probes < 1 || probes > 8 {
		t.Errorf("%d requests in the last 15 s of the outage", probes)
	}

	server.SetFault(nil)
	if err := h.Await(12*time.Second, func() bool { return server.Stats().Entries == 50_000 }); err != nil {
		t.Errorf("the backlog: %v", err)
	}
	h.expectEachOnce(server, 50_000)
	if !strings.Contains(h.Log(), "delivery has recovered") || len(h.complaints()) != 1 {
		t.Errorf("want one complaint and a recovery: %q", h.complaints())
	}
}

func TestMemoryStaysFlatInAnOutageWithFilesystemStorage(t *testing.T) {
	needFluentBit(t)
	server := slowIntake(t)
	server.SetFault(unavailable())
	h := start(t, onDisk(fluentbit.Setup{Service: "storage.max_chunks_up 8", Outputs: outputTo(server)}))
	const messages, each = 60, 1000
	padding := strings.Repeat("x", 2000)
	var early fluentbit.Usage
	for i := range messages {
		h.send("app", rec.Sample(func(n int) []byte { return rec.WithLog(n, padding) }).Chunk(i*each, each))
		time.Sleep(250 * time.Millisecond)
		if i == 19 {
			early = h.usage()
		}
	}
	if growth := h.usage().Resident - early.Resident; growth > 16<<20 {
		t.Errorf("80 MB more of logs took %d MB more of memory", growth>>20)
	}
	server.SetFault(nil)
	h.expectEachOnce(server, messages*each)
}

func TestOneBatchOfThreeFailsForAMinute(t *testing.T) {
	needFluentBit(t)
	server := slowIntake(t)
	recovery := time.Now().Add(time.Minute)
	server.SetFault(func(request *intake.Request) intake.Reply {
		if request.Numbers[0] == 1000 && time.Now().Before(recovery) {
			return intake.Reply{Status: 503}
		}
		return intake.Reply{}
	})
	h := startWith(t, outputTo(server))
	h.send("app", rec.Numbered(0, 3000))
	h.expectEachOnce(server, 3000)
}

func TestClosedPortLosesNothing(t *testing.T) {
	needFluentBit(t)
	server := slowIntake(t)
	server.Close()
	h := startWith(t, outputTo(server))
	h.send("app", rec.Numbered(0, 100))
	h.awaitLog("connection refused")
	check(t, server.Open())
	h.expectEachOnce(server, 100)
}

func TestUnresolvedNameLosesNothing(t *testing.T) {
	needFluentBit(t)
	// Go's resolver fails a name under .onion without asking a server.
	setup := onDisk(fluentbit.Setup{
		Dir: t.TempDir(), Env: []string{"GODEBUG=netdns=go"}, Outputs: section("url http://intake.onion", "apikey "+intake.Key),
	})
	h := start(t, setup)
	h.send("app", rec.Numbered(0, 100))
	h.awaitLog("does not resolve: check site")
	time.Sleep(time.Minute)
	h.stop()

	server := slowIntake(t)
	setup.Outputs = outputTo(server)
	start(t, setup).expectEachOnce(server, 100)
}

func TestIdleConnectionThatTheIntakeClosed(t *testing.T) {
	needFluentBit(t)
	server := slowIntake(t)
	h := startWith(t, outputTo(server))
	h.send("app", rec.Numbered(0, 1))
	h.awaitMetric(1, "fluentbit_output_proc_records_total")
	server.Close()
	check(t, server.Open())
	h.send("app", rec.Numbered(1, 1))
	h.expectEachOnce(server, 2)
	if len(h.complaints()) > 0 {
		t.Error(h.complaints())
	}
}

func TestOneRefusedRecordBehindASmallProxy(t *testing.T) {
	needFluentBit(t)
	const poison = 3210
	server := slowIntake(t)
	server.SetFault(func(request *intake.Request) intake.Reply {
		switch {
		case request.JSONSize > 100_000:
			return intake.Reply{Status: 413}
		case slices.Contains(request.Numbers, poison):
			return intake.Reply{Status: 400}
		}
		return intake.Reply{}
	})
	h := startWith(t, outputTo(server))
	h.send("app", rec.Sample(rec.Kubernetes).Chunk(0, 5000))
	sent := h.trickleUntil(5000, "has the entry and the response tag=app count=1")
	h.awaitEntries(server, sent-1)
	h.stop()
	if result := tally(t, server, sent); !slices.Equal(result.Missing, []int{poison}) || len(result.Twice) > 0 {
		t.Error(result.Err())
	}
}

func TestGoodRecordPassesManyRefusedOnes(t *testing.T) {
	needFluentBit(t)
	const refused = 30
	server := slowIntake(t)
	server.SetFault(func(request *intake.Request) intake.Reply {
		if slices.Min(request.Numbers) < refused {
			return intake.Reply{Status: 400}
		}
		return intake.Reply{}
	})
	h := startWith(t, outputTo(server))
	for n := range refused {
		h.send("app", rec.Numbered(n, 1))
		time.Sleep(300 * time.Millisecond)
	}
	// Were it to queue behind them, at a probe every few seconds, it would outlast the test's patience.
	h.send("app", rec.WithLog(refused, "this one is good, and longer than the others"))
	h.awaitEntries(server, 1)
}

func TestEntryIsShortenedForASmallProxyAfterAnOutage(t *testing.T) {
	needFluentBit(t)
	server := slowIntake(t)
	server.SetFault(func(request *intake.Request) intake.Reply {
		if server.Stats().Requests <= 6 {
			return intake.Reply{Status: 503}
		}
		if len(request.Body) > 100_000 {
			return intake.Reply{Status: 413}
		}
		return intake.Reply{}
	})
	h := startWith(t, outputTo(server, "compress none"))
	h.send("app", rec.WithLog(0, strings.Repeat("é", 250_000)))
	h.expectEachOnce(server, 1)
	if message := entriesAt(t, server)[0].text("message"); !strings.HasSuffix(message, "é...TRUNCATED...") || len(message) < 50_000 {
		t.Errorf("a message of %d bytes", len(message))
	}
}

func TestIntakeThatRefusesEverything(t *testing.T) {
	needFluentBit(t)
	server := startIntake(t, intake.Config{})
	server.SetFault(intake.Always(intake.Reply{Status: 400}))
	h := startWith(t, outputTo(server))
	h.send("app", rec.Numbered(0, 5001))
	time.Sleep(15 * time.Second)
	// Each batch is tried once, the search has its credit, and samples follow at doubling pauses.
	if requests := server.Stats().Requests; requests > 6+16+10 {
		t.Errorf("%d requests in 15 s", requests)
	}
	h.awaitLog("malformed: check compress")
	server.SetFault(nil)
	h.expectEachOnce(server, 5001)
}

func TestWrongKeyUntilItsFileIsReplaced(t *testing.T) {
	needFluentBit(t)
	server, dir := slowIntake(t), t.TempDir()
	path := writeFile(t, dir, "key", []byte("expired\n"))
	h := startWith(t, section("url "+server.URL(), "apikey_file "+path))
	h.send("app", rec.Numbered(0, 3000))
	h.await("several refusals", func() bool { return server.Stats().Statuses[403] >= 7 })
	check(t, os.Rename(writeFile(t, dir, "new", []byte(intake.Key+"\n")), path))
	h.expectEachOnce(server, 3000)
	if complaints := h.complaints(); len(complaints) != 1 || !strings.Contains(complaints[0], "refuses the API key: check apikey or apikey_file, and that site") {
		t.Errorf("want one clear error: %q", complaints)
	}
}

func TestRetryTimeoutDropsAndReports(t *testing.T) {
	needFluentBit(t)
	server := slowIntake(t)
	server.SetFault(unavailable())
	h := startWith(t, outputTo(server, "retry_timeout 2"))
	h.send("app", rec.Numbered(0, 10))
	h.awaitMetric(10, "fluentbit_datadog_logs_entries_dropped_total", "retry_timeout")
	h.awaitLog("not accepted within retry_timeout")
}

func TestThousandsOfChunksParkWithFewDescriptors(t *testing.T) {
	needFluentBit(t)
	chunks := 10_000
	if !hostAtLeast(t, "4") {
		chunks = 2048
	}
	server := slowIntake(t)
	server.SetFault(unavailable())
	h := start(t, fluentbit.Setup{OpenFiles: 1024, Outputs: outputTo(server) + "[OUTPUT]\nName null\nMatch *\nAlias null\nworkers 0\n"})
	for n := range chunks {
		h.send("app."+strconv.Itoa(n), rec.Numbered(n, 1))
		if n%2000 == 1999 {
			h.awaitMetric(n+1, "fluentbit_output_proc_records_total", `"null"`)
		}
	}
	// Both outputs are given a chunk at once, so by now each is parked.
	h.awaitMetric(chunks, "fluentbit_output_proc_records_total", `"null"`)
	server.SetFault(nil)
	h.awaitMetric(chunks, "fluentbit_output_proc_records_total", "datadog_logs")
	h.awaitMetric(0, "fluentbit_output_retries_total")
	h.expectEachOnce(server, chunks)
}

func TestTenThousandFlushesInOneTick(t *testing.T) {
	needFluentBit(t)
	const instances, chunks = 10, 1000
	server := slowIntake(t)
	h := start(t, fluentbit.Setup{Service: "Flush 5", Outputs: strings.Repeat(outputTo(server), instances)})
	for n := range chunks {
		check(t, h.connection().Send("app."+strconv.Itoa(n), rec.Numbered(n, 1)))
	}
	h.awaitMetric(instances*chunks, "fluentbit_output_proc_records_total")
	if entries := server.Stats().Entries; entries != instances*chunks {
		t.Errorf("%d entries", entries)
	}
}
