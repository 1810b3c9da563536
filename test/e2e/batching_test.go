package e2e

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tinylib/msgp/msgp"

	"datadoglogs/test/fluentbit"
	"datadoglogs/test/intake"
	rec "datadoglogs/test/records"
)

func TestOneChunkGoesOutAsFullRequestsSideBySide(t *testing.T) {
	needFluentBit(t)
	server := slowIntake(t)
	server.SetFault(silent())
	h := startWith(t, outputTo(server))
	h.send("app", rec.Numbered(0, 5000))
	h.awaitInFlight(server, 5)
	h.awaitMetric(5, "fluentbit_datadog_logs_requests_in_flight")

	server.SetFault(nil)
	h.awaitMetric(5000, "fluentbit_output_proc_records_total")
	h.expectEachOnce(server, 5000)
	if requests, lines := server.Stats().Requests, strings.Count(h.Log(), "[output:datadog_logs"); requests != 5 || lines != 1 {
		t.Errorf("%d requests, and %d lines in the log", requests, lines)
	}
	header := server.Accepted()[0].Header
	version := header.Get("DD-EVP-ORIGIN-VERSION")
	if header.Get("Content-Encoding") != "gzip" || header.Get("User-Agent") != "fluent-bit-datadog-logs/"+version || !strings.Contains(h.Log(), "version "+version+" ") {
		t.Errorf("headers: %v", header)
	}
}

// This runs alone, as the count of requests follows from how chunks fall into the 25 ms of batch_wait.
func TestManyTagsShareRequests(t *testing.T) {
	skipWithoutFluentBit(t)
	server := slowIntake(t)
	h := start(t, fluentbit.Setup{Service: "Flush 1", Outputs: outputTo(server)})
	sent := 0
	ticks := time.NewTicker(100 * time.Millisecond)
	defer ticks.Stop()
	for range 50 {
		for tag := range 200 {
			check(t, h.connection().Send("container."+strconv.Itoa(tag), rec.Numbered(sent, 1)))
			sent++
		}
		<-ticks.C
	}
	h.awaitMetric(sent, "fluentbit_output_proc_records_total")
	h.expectEachOnce(server, sent)
	if requests := server.Stats().Requests; requests > 15 {
		t.Errorf("%d requests", requests)
	}
	t.Logf("%d requests", server.Stats().Requests)
}

func TestEngineRunsWhileRequestsHang(t *testing.T) {
	needFluentBit(t)
	stuck, patchy, healthy := slowIntake(t), slowIntake(t), slowIntake(t)
	stuck.SetFault(silent())
	patchy.SetFault(intake.Sometimes(0.03, intake.Reply{Hang: true}))
	h := startWith(t, outputTo(stuck), outputTo(patchy), outputTo(healthy), "[OUTPUT]\nName file\nMatch *\nPath ${DIR}\nAlias file\n")
	const rounds, each = 10, 10_000
	for round := range rounds {
		h.send("app", rec.Numbered(round*each, each))
		h.awaitEntries(healthy, (round+1)*each)
	}
	h.awaitMetric(rounds*each, "fluentbit_output_proc_records_total", `"file"`)
	if stuck.Stats().Entries > 0 || patchy.Stats().Entries == rounds*each {
		t.Error("no request hung")
	}
	stuck.SetFault(nil)
	patchy.SetFault(nil)
	h.awaitEntries(stuck, rounds*each)
	h.expectEachOnce(patchy, rounds*each)
	check(t, tally(t, stuck, rounds*each).Err())
	check(t, tally(t, healthy, rounds*each).Err())
}

func TestAwkwardChunksArriveWhole(t *testing.T) {
	needFluentBit(t)
	escapes := rec.Sample(func(n int) []byte { return rec.WithLog(n, strings.Repeat("\x1b", 8000)) })
	notANumber := rec.Event(rec.Map(rec.Str("n"), rec.Int(999), rec.Str("v"), msgp.AppendFloat64(nil, math.NaN())))
	for name, c := range map[string]struct {
		chunk     []byte
		records   int
		truncated int
	}{
		"text that grows sixfold": {escapes.Chunk(0, 200), 200, 0},
		"a message of 1.5 MB":     {rec.WithLog(0, strings.Repeat("語", 500_000)), 1, 1},
		"a record of 10 MB":       {rec.WithLog(0, strings.Repeat("\"", 10_000_000)), 1, 1},
		"a chunk of 20 MB":        {rec.Sample(rec.Kubernetes).Chunk(0, 40_000), 40_000, 0},
		"a NaN":                   {append(rec.Numbered(0, 999), notANumber...), 1000, 0},
	} {
		t.Run(name, func(t *testing.T) {
			server := slowIntake(t)
			h := startWith(t, outputTo(server))
			h.send("app", c.chunk)
			h.awaitMetric(c.records, "fluentbit_output_proc_records_total")
			h.awaitMetric(c.truncated, "fluentbit_datadog_logs_entries_truncated_total")
			h.expectEachOnce(server, c.records)
		})
	}
}

func TestEqualChunksAreBothDelivered(t *testing.T) {
	needFluentBit(t)
	server := slowIntake(t)
	server.SetFault(silent())
	h := startWith(t, outputTo(server))
	for i := range 2 {
		h.send("app", rec.Numbered(0, 10))
		h.awaitInFlight(server, i+1)
	}
	server.SetFault(nil)
	h.awaitEntries(server, 20)
	if result := tally(t, server, 10); len(result.Twice) != 10 {
		t.Error(result.Err())
	}
}

func TestTimesAndShapesOfRecords(t *testing.T) {
	needFluentBit(t)
	server := startIntake(t, intake.Config{Lenient: true})
	h := startWith(t, outputTo(server, "late_logs keep"))
	const year2040 = 2_208_988_800
	body := rec.JSON(`{"message":"parsed","log":"raw"}`)
	var chunk []byte
	for _, time := range [][]byte{rec.Int(year2040), msgp.AppendFloat64(nil, year2040), rec.Time(year2040, 0)} {
		chunk = slices.Concat(chunk, rec.Array(time, body), rec.EventAt(time, rec.Map(), body))
	}
	h.send("app", chunk)
	h.awaitEntries(server, 6)
	for _, entry := range entriesAt(t, server) {
		if entry["timestamp"] != "2208988800000" || entry.text("message") != "parsed" || entry.text("log") != "raw" {
			t.Error(entry)
		}
	}
}

func TestMetricsAgreeWithTheIntake(t *testing.T) {
	needFluentBit(t)
	server := slowIntake(t)
	flaky := intake.Sometimes(0.3, intake.Reply{Status: 503}, intake.Reply{Status: 429})
	server.SetFault(func(request *intake.Request) intake.Reply {
		if slices.Contains(request.Numbers, 7) {
			return intake.Reply{Status: 400}
		}
		return flaky(request)
	})
	h := startWith(t, outputTo(server, "Alias shop"))
	h.send("app", append(rec.Numbered(0, 20_000), rec.WithLog(20_000, strings.Repeat("x", 2_000_000))...))
	h.awaitEntries(server, 20_000)
	h.trickleUntil(20_001, "dropped an entry")
	h.awaitMetric(0, "fluentbit_datadog_logs_waiting_entries")

	stats, metrics := server.Stats(), h.metrics()
	for series, want := range map[string]int{
		"entries_accepted_total":          stats.Entries,
		"entries_truncated_total":         1,
		`entries_dropped_total "refused"`: 1,
		"entries_dropped_total":           1,
		`requests_total "202"`:            stats.Statuses[202],
		`requests_total "400"`:            stats.Statuses[400],
		`requests_total "503"`:            stats.Statuses[503],
		"requests_total":                  stats.Requests,
		"retries_total":                   stats.Statuses[503] + stats.Statuses[429],
		"uncompressed_bytes_total":        stats.JSONBytes,
		"compressed_bytes_total":          stats.BodyBytes,
		"request_duration_seconds_count":  stats.Requests,
		"batch_entries_count":             stats.Statuses[202],
		"batch_entries_sum":               stats.Entries,
	} {
		name, label, _ := strings.Cut(series, " ")
		if got := metrics.Sum("fluentbit_datadog_logs_"+name, `name="shop"`, label); got != float64(want) || want == 0 {
			t.Errorf("%s is %v, and the intake counts %d", series, got, want)
		}
	}
	h.awaitMetric(0, "fluentbit_datadog_logs_requests_in_flight")
}
