package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"datadoglogs/test/fluentbit"
	"datadoglogs/test/intake"
	rec "datadoglogs/test/records"
)

func timesAt(server *intake.Server) map[int]time.Time {
	times := map[int]time.Time{}
	for _, request := range server.Accepted() {
		for i, entry := range request.Entries {
			times[request.Numbers[i]], _ = intake.TimeOf(entry, request.Arrived)
		}
	}
	return times
}

// A container runtime dates each line as it is written, and the line's own fields are merged in.
func TestLoggersArriveWithTheRightTime(t *testing.T) {
	needFluentBit(t)
	at, berlin := recently, time.FixedZone("", 3600)
	seconds, iso := fmt.Sprintf("%d.25", at.Unix()), at.Format("2006-01-02T15:04:05.000Z")
	lines := map[string]string{
		"zap":                 `"level":"info","ts":` + seconds + `,"caller":"app/main.go:9","msg":"up"`,
		"zap, in ISO 8601":    `"level":"info","timestamp":"` + at.In(berlin).Format("2006-01-02T15:04:05.000Z0700") + `","msg":"up"`,
		"slog":                `"time":"` + at.In(berlin).Format(time.RFC3339Nano) + `","level":"INFO","msg":"up"`,
		"logrus":              `"level":"info","msg":"up","time":"` + at.Format(time.RFC3339) + `"`,
		"zerolog":             `"level":"info","time":"` + at.Format(time.RFC3339) + `","message":"up"`,
		"pino":                `"level":30,"time":` + fmt.Sprint(at.UnixMilli()) + `,"pid":1,"hostname":"pod","msg":"up"`,
		"bunyan":              `"name":"app","hostname":"pod","pid":1,"level":30,"msg":"up","time":"` + iso + `","v":0`,
		"structlog":           `"event":"up","timestamp":` + seconds,
		"structlog, in ISO":   `"event":"up","timestamp":"` + at.Format("2006-01-02T15:04:05.000000Z") + `"`,
		"structlog, in local": `"event":"up","timestamp":"` + at.In(berlin).Format(time.DateTime) + `"`,
		"logback":             `"sequenceNumber":0,"timestamp":` + fmt.Sprint(at.UnixMilli()) + `,"nanoseconds":250000000,"level":"INFO","message":"up"`,
		"logstash encoder":    `"@timestamp":"` + at.In(berlin).Format("2006-01-02T15:04:05.000Z07:00") + `","@version":"1","message":"up"`,
		"nginx, $time_local":  `"timestamp":"` + at.In(berlin).Format("02/Jan/2006:15:04:05 -0700") + `","status":"200"`,
		"nginx, $msec":        `"@timestamp":"` + seconds + `0","status":"200"`,
	}
	var names []string
	var text strings.Builder
	for name, line := range lines {
		fmt.Fprintf(&text, "%s stdout F {\"n\":%d,%s}\n", iso, len(names), line)
		names = append(names, name)
	}
	server, dir := slowIntake(t), t.TempDir()
	writeFile(t, dir, "app.log", []byte(text.String()))
	start(t, fluentbit.Setup{
		Dir: dir, Service: jsonParser(t), Outputs: outputTo(server),
		Inputs: "[INPUT]\nName tail\nRead_from_Head On\nPath ${DIR}/app.log\nmultiline.parser cri\n" +
			"[FILTER]\nName parser\nMatch *\nKey_Name log\nParser json\nReserve_Data On",
	}).expectEachOnce(server, len(lines))
	for n, got := range timesAt(server) {
		if !got.Equal(at) {
			t.Errorf("%s: %s, want %s", names[n], got, at)
		}
	}
}

// The parsers are those in conf/parsers.conf of Fluent Bit's source, or of its package.
func TestStockParsersGiveTheRightTime(t *testing.T) {
	needFluentBit(t)
	if *parsers == "" {
		t.Skip("name Fluent Bit's parsers.conf with -parsers")
	}
	at := recently.Truncate(time.Second)
	apache, iso := at.In(time.FixedZone("", -5*3600)).Format("02/Jan/2006:15:04:05 -0700"), at.Format("2006-01-02T15:04:05.000")
	access := `10.0.0.1 - - [` + apache + `] "GET / HTTP/1.1" 200 5 "-" "curl"`
	setup := fluentbit.Setup{Dir: t.TempDir(), Service: "Parsers_File " + *parsers}
	lines := map[string]string{
		"apache": access, "apache2": access, "nginx": access, "json": `{"time":"` + apache + `"}`,
		"k8s-nginx-ingress": access + ` 80 0.001 [shop-80] [] 10.0.0.2:80 5 0.001 200 0a1b`,
		"docker":            `{"log":"up\n","stream":"stdout","time":"` + iso + `Z"}`,
		"docker-daemon":     `time="` + iso + `Z" level=info msg="up"`,
		"cri":               iso + "+00:00 stdout F up",
		"syslog-rfc5424":    "<14>1 " + iso + "Z node app 1 - - up",
		"syslog-rfc3164":    "<14>" + at.Format(time.Stamp) + " node app[1]: up",
		"mongodb":           iso + "+0000 I NETWORK [listener] up",
		"envoy":             `[` + iso + `Z] "GET / HTTP/1.1" 200 - 0 5 1 1 "-" "curl" "id" "shop" "10.0.0.2:80"`,
	}
	for parser, line := range lines {
		path := writeFile(t, setup.Dir, parser+".log", []byte(line+"\n"))
		setup.Inputs += "[INPUT]\nName tail\nRead_from_Head On\nPath " + path + "\nParser " + parser + "\nTag " + parser + "\n"
	}
	server := slowIntake(t)
	setup.Outputs = outputTo(server, "include_tag_key on")
	start(t, setup).awaitEntries(server, len(lines))
	for _, request := range server.Accepted() {
		for _, entry := range request.Entries {
			if got, _ := intake.TimeOf(entry, request.Arrived); !got.Equal(at) {
				t.Errorf("%s, want %s, in %s", got, at, entry)
			}
		}
	}
}

func TestLateLogsAreRedatedCountedAndReported(t *testing.T) {
	needFluentBit(t)
	server := slowIntake(t)
	h := startWith(t, outputTo(server))
	h.send("old", rec.Array(rec.Int(1000), rec.JSON(`{"n":0}`)))
	h.awaitMetric(1, "fluentbit_datadog_logs_entries_redated_total")
	h.expectEachOnce(server, 1)
	h.expectComplaints("tag=old count=1")
	if entriesAt(t, server)[0]["timestamp_original"] != "1000000" {
		t.Error(entriesAt(t, server))
	}
}

func TestSpoolOfThirtyHoursArrivesWhole(t *testing.T) {
	needFluentBit(t)
	const entries, layout = 2500, "20060102T150405.000000000Z"
	then, server := time.Now().Add(-30*time.Hour), slowIntake(t)
	server.SetFault(unavailable())
	// The clock cannot be set back, so the records and the files' names are.
	setup := onDisk(fluentbit.Setup{Dir: t.TempDir(), Outputs: outputTo(server, "late_logs keep")})
	h := start(t, setup)
	h.send("app", rec.Sample(func(n int) []byte { return rec.Array(rec.Int(int(then.Unix())), rec.Map(rec.Str("n"), rec.Int(n))) }).Chunk(0, entries))
	h.awaitWaiting(entries)
	h.stop()
	for i, path := range h.batches() {
		name := then.Add(time.Duration(i)).UTC().Format(layout) + filepath.Base(path)[len(layout):]
		check(t, os.Rename(path, filepath.Join(filepath.Dir(path), name)))
	}

	awaitIdle(t, server)
	server.SetFault(nil)
	setup.Outputs = outputTo(server)
	h = start(t, setup)
	h.awaitMetric(entries, "fluentbit_datadog_logs_entries_redated_total")
	h.expectEachOnce(server, entries)
	for _, entry := range entriesAt(t, server) {
		if entry["timestamp_original"] != fmt.Sprint(then.Unix()*1000) {
			t.Fatal(entry)
		}
	}
}
