package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"datadoglogs/test/fluentbit"
	"datadoglogs/test/intake"
	rec "datadoglogs/test/records"
)

// containerLines packs lines as they leave the kubernetes filter. Rules are those of the pod's annotation.
func containerLines(container int, rules string, lines ...string) (chunk []byte) {
	now := time.Now()
	pod := rec.Map(rec.Str("container_name"), rec.Str("app"), rec.Str("docker_id"), rec.Str(containerID(container)),
		rec.Str("annotations"), rec.Map(rec.Str("ad.datadoghq.com/app.logs"), rec.Str(`[{"log_processing_rules":[`+rules+`]}]`)))
	for _, line := range lines {
		chunk = append(chunk, rec.EventAt(rec.Time(uint32(now.Unix()), uint32(now.Nanosecond())), rec.Map(), rec.Map(rec.Str("log"), rec.Str(line), rec.Str("kubernetes"), pod))...)
	}
	return chunk
}

func messagesAt(t *testing.T, server *intake.Server) (messages []string) {
	t.Helper()
	for _, entry := range entriesAt(t, server) {
		messages = append(messages, entry.text("message"))
	}
	return messages
}

var openTrace = []string{"2027-01-06 10:00:00 ERROR failed", "java.io.IOException: no", "\tat Shop.pay(Shop.java:9)"}

func TestLinesAreJoinedAcrossFlushes(t *testing.T) {
	needFluentBit(t)
	server := slowIntake(t)
	h := startWith(t, outputTo(server, "provider agent"))
	h.send("app", containerLines(1, "", openTrace[:2]...))
	time.Sleep(450 * time.Millisecond)
	h.send("app", containerLines(1, "", openTrace[2:]...))
	h.expectMessages(server, []string{strings.Join(openTrace, "\n")})
}

func TestOpenEntryOutlastsAStopAReloadAndAKill(t *testing.T) {
	needFluentBit(t)
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGHUP, syscall.SIGKILL} {
		server := slowIntake(t)
		h := start(t, onDisk(fluentbit.Setup{Service: "Hot_Reload On", Outputs: outputTo(server, "provider agent")}))
		h.send("app", containerLines(1, "", openTrace...))
		time.Sleep(400 * time.Millisecond)
		if signal == syscall.SIGHUP {
			h.reload()
		} else {
			h.Signal(signal)
			_, err := h.Wait(patience)
			check(t, err)
			h = start(t, h.setup)
		}
		h.expectMessages(server, []string{strings.Join(openTrace, "\n")})
	}
}

// Each container ends each flush in the middle of a trace, and so would hold every chunk.
func TestFiveHundredBusyContainersStarveNobody(t *testing.T) {
	needFluentBit(t)
	const containers, seconds = 500, 6
	server := slowIntake(t)
	h := start(t, onDisk(fluentbit.Setup{Service: "Flush 1", Outputs: outputTo(server, "provider agent")}))
	for second := range seconds {
		for container := range containers {
			first := fmt.Sprintf("2027-01-06 10:00:00 ERROR %d in %d", second, container)
			check(t, h.connection().Send(fmt.Sprint("app.", container), containerLines(container, "", first, openTrace[1], openTrace[2])))
		}
		time.Sleep(time.Second)
	}
	h.awaitEntries(server, containers*seconds)
	h.stop()
	messages := slices.Compact(slices.Sorted(slices.Values(messagesAt(t, server))))
	if len(messages) != containers*seconds || slices.ContainsFunc(messages, func(m string) bool { return !strings.HasSuffix(m, openTrace[2]) }) {
		t.Errorf("%d distinct entries, or some are not whole", len(messages))
	}
}

func TestSlowRuleHoldsUpNoOtherPod(t *testing.T) {
	needFluentBit(t)
	const slow, lines = `{"type":"mask_sequences","name":"a","pattern":"[A-Za-z0-9+/]{40,400}==","replace_placeholder":"X"}`, 10
	server := slowIntake(t)
	h := startWith(t, outputTo(server, "provider agent"))
	for range lines {
		h.send("slow", containerLines(1, slow, strings.Repeat("a", 100_000)+"=="))
		h.send("quiet", containerLines(2, "", `{"quiet":1}`))
	}
	h.awaitEntries(server, 2*lines)
	h.awaitLog("have used up their time")
	if messages := strings.Join(messagesAt(t, server), "\n"); strings.Count(messages, "quiet") != lines || strings.Contains(messages, "aaaa==") {
		t.Errorf("%.500s", messages)
	}
}

func TestStartStopsWhereTheFilterRemovesTheLine(t *testing.T) {
	needFluentBit(t)
	dir := t.TempDir()
	launch(t, fluentbit.Setup{Dir: dir, Inputs: kubernetesInput(dir) + "Merge_Log On\nKeep_Log Off", Outputs: outputTo(slowIntake(t), "provider agent")}).
		expectExit(1, "remove the lines `Merge_Log On` and `Keep_Log Off`")
}

func TestProviderFromAnUnsetVariableStopsTheStart(t *testing.T) {
	needFluentBit(t)
	launch(t, fluentbit.Setup{Outputs: outputTo(slowIntake(t), "provider ${UNSET}")}).expectExit(1, "provider: ")
}

func TestPreviewPrintsWhatTheIntakeReceives(t *testing.T) {
	needFluentBit(t)
	server := slowIntake(t)
	settings := []string{"provider agent", "mask card email", "mask_key pin", "dd_tags env:prod", "drop_tags container_id"}
	sending := startWith(t, outputTo(server, settings...))
	showing := launch(t, onDisk(fluentbit.Setup{Outputs: section(append(settings, "preview on", "apikey ${UNSET}", "url "+server.URL())...)}))
	const probes = `{"type":"exclude_at_match","name":"a","pattern":"health"}`
	chunk := slices.Concat(rec.Events(`{"pin":1,"to":"a@example.com"}`), containerLines(1, probes, append([]string{"GET /health", "paid 4111111111111111"}, openTrace...)...))
	for _, h := range []*host{sending, showing} {
		h.send("app", chunk)
	}
	sending.awaitEntries(server, 3)
	showing.awaitLog("a record is not sent: it is excluded by rule 1")
	showing.awaitLog("Shop.java")
	sending.stop()
	showing.stop()

	var printed, received []string
	for line := range strings.Lines(showing.Log()) {
		if json.Valid([]byte(line)) && line[0] == '{' {
			printed = append(printed, strings.TrimSpace(line))
		}
	}
	for _, request := range server.Accepted() {
		for _, entry := range request.Entries {
			received = append(received, string(entry))
		}
	}
	if !slices.Equal(printed, received) || strings.Contains(showing.Log(), "4111") {
		t.Errorf("printed %q, and received %q", printed, received)
	}
	if _, err := os.Stat(filepath.Join(showing.dir, "storage", ".datadog_logs")); err == nil {
		t.Error("the preview has made a spool")
	}
}

func TestServicesAreCountedAndAFloodIsCut(t *testing.T) {
	needFluentBit(t)
	server := slowIntake(t)
	h := startWith(t, outputTo(server, "service_rate_limit 10"))
	h.send("app", slices.Concat(
		slices.Repeat(rec.Events(`{"service":"flood"}`), 1000), slices.Repeat(rec.Events(`{"service":"flood","level":"error"}`), 50),
		slices.Repeat(rec.Events(`{"service":"calm\"} 1\n#\\"}`), 10)))
	h.awaitMetric(990, "fluentbit_datadog_logs_entries_rate_limited_total")
	h.awaitMetric(60, "fluentbit_datadog_logs_service_entries_total", `service="flood"`)
	h.awaitMetric(10, "fluentbit_datadog_logs_service_entries_total", `service="calm_} 1_#_"`)
	h.awaitEntries(server, 70)
	stats := server.Stats()
	// A request has a comma or a bracket for each entry, and one more bracket.
	h.awaitMetric(stats.JSONBytes-stats.Entries-stats.Requests, "fluentbit_datadog_logs_service_bytes_total")
	h.stop()
	if notice := entriesAt(t, server)[server.Stats().Entries-1]; notice["rate_limited"] != "990" || notice.text("service") != "flood" {
		t.Errorf("the last entry is %v", notice)
	}
}

func TestSecretIsInNoFileAndNoMessage(t *testing.T) {
	needFluentBit(t)
	const secret = "zq28520"
	server := slowIntake(t)
	server.SetFault(unavailable())
	h := start(t, onDisk(fluentbit.Setup{Outputs: outputTo(server, "compress none", `mask_pattern zq\d+`, "dd_tags user:$user", "include_tag_key on", "Log_Level debug")}))
	h.send("app."+secret, rec.Events(`{"n":0,"user":"`+secret+`","`+secret+`":["`+secret+`"],"log":"`+strings.Repeat(secret+" ", 150_000)+`"}`))
	h.awaitWaiting(1)
	expectClean := func(name string) {
		files, _ := filepath.Glob(filepath.Join(h.dir, "storage/.datadog_logs/section-*", name))
		if len(files) == 0 {
			t.Fatalf("no file is like %s", name)
		}
		if content, _ := os.ReadFile(files[0]); strings.Contains(string(content)+h.Log(), secret) {
			t.Errorf("the secret is in %s or in the log", files[0])
		}
	}
	expectClean("2*.json")
	server.SetFault(func(request *intake.Request) intake.Reply {
		if slices.Contains(request.Numbers, 0) {
			return intake.Reply{Status: 400}
		}
		return intake.Reply{}
	})
	h.trickleUntil(1, "dropped an entry")
	expectClean("rejected.jsonl")
}
