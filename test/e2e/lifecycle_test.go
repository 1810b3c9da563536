package e2e

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"datadoglogs/test/fluentbit"
	"datadoglogs/test/intake"
	rec "datadoglogs/test/records"
)

// exitLimit is Fluent Bit's default grace period, and 5 s.
const exitLimit = 10 * time.Second

func TestKillWithRequestsInFlight(t *testing.T) {
	needFluentBit(t)
	server := slowIntake(t)
	server.SetFault(silent())
	setup := onDisk(fluentbit.Setup{Dir: t.TempDir(), Outputs: outputTo(server)})
	h := start(t, setup)
	h.send("app", rec.Numbered(0, 5000))
	h.awaitInFlight(server, 5)
	h.Kill()
	awaitIdle(t, server)
	server.SetFault(nil)
	start(t, setup).expectEachOnce(server, 5000)
}

// awaitIdle lets the intake notice that a stopped process's requests are gone.
func awaitIdle(t *testing.T, server *intake.Server) {
	t.Helper()
	// A request may still lie unread in a socket, so the intake must also have seen no new one for a while.
	before := -1
	for deadline := time.Now().Add(patience); ; time.Sleep(300 * time.Millisecond) {
		stats := server.Stats()
		if stats.InFlight == 0 && stats.Requests == before {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal("requests are still in flight")
		}
		before = stats.Requests
	}
}

func TestSignalsWaitForRequestsInFlight(t *testing.T) {
	needFluentBit(t)
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGHUP} {
		t.Run(signal.String(), func(t *testing.T) {
			server := startIntake(t, intake.Config{Delay: 2 * time.Second})
			h := start(t, fluentbit.Setup{Service: "Hot_Reload On", Outputs: outputTo(server, "batch_wait 50s")})
			h.send("app", rec.Numbered(0, 5001))
			h.awaitInFlight(server, 5)
			h.Signal(signal)
			if signal == syscall.SIGHUP {
				h.awaitEntries(server, 5000)
			}
			h.stopWithin(exitLimit)
			check(t, tally(t, server, 5001).Err())
		})
	}
}

func TestExitWhileTheIntakeNeverAnswers(t *testing.T) {
	needFluentBit(t)
	for name, c := range map[string]struct {
		settings string
		reload   bool
	}{
		"default":               {},
		"workers":               {settings: "workers 2"},
		"reloading":             {reload: true},
		"workers and reloading": {settings: "workers 2", reload: true},
		"blocking":              {settings: "flush_mode block\nworkers 0"},
		"blocking with workers": {settings: "flush_mode block\nworkers 2"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := slowIntake(t)
			server.SetFault(silent())
			setup := onDisk(fluentbit.Setup{Dir: t.TempDir(), Service: "Hot_Reload On", Outputs: outputTo(server, c.settings, "max_in_flight 1")})
			h := start(t, setup)
			h.send("app", rec.Numbered(0, 4321))
			h.awaitInFlight(server, 1)
			if c.reload {
				h.Signal(syscall.SIGHUP)
				h.awaitLog("stop everything of the old context")
				time.Sleep(2 * time.Second)
			}
			h.stopWithin(exitLimit)
			expectText(t, h.Log(), "stopped with entries in the spool, which are sent at the next start on this disk entries=4321 ")

			awaitIdle(t, server)
			server.SetFault(nil)
			start(t, setup).expectEachOnce(server, 4321)
		})
	}
}

func buildPlugin(t *testing.T, args ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "plugin.so")
	check(t, buildShared(path, args...))
	return path
}

type goState struct {
	goroutines, heap int
	recovers         bool
}

func probe(t *testing.T, socket string) (state goState) {
	t.Helper()
	conn, err := net.Dial("unix", socket)
	check(t, err)
	defer conn.Close()
	// The end of the answer shows that the probe's own descriptor is closed.
	answer, err := io.ReadAll(conn)
	check(t, err)
	_, err = fmt.Sscan(string(answer), &state.goroutines, &state.heap, &state.recovers)
	check(t, err)
	return state
}

func (h *host) reload() {
	h.t.Helper()
	const ready = "[sp] stream processor started"
	before := strings.Count(h.Log(), ready)
	h.Signal(syscall.SIGHUP)
	h.await("the reload", func() bool { return strings.Count(h.Log(), ready) > before })
	// A SIGHUP is refused until the main thread has finished the reload.
	time.Sleep(300 * time.Millisecond)
	if h.forwarder != nil {
		h.forwarder.Close()
		h.forwarder = nil
	}
}

func TestTwentyReloadsUnderLoad(t *testing.T) {
	needFluentBit(t)
	dir, server := t.TempDir(), slowIntake(t)
	source, err := filepath.Abs("../../plugin/probe.go")
	check(t, err)
	overlay := writeFile(t, dir, "overlay.json", fmt.Appendf(nil, `{"Replace":{%q:"testdata/probe.go"}}`, source))
	socket := fmt.Sprintf("@datadog-logs-probe-%d", os.Getpid())
	logs, err := os.Create(filepath.Join(dir, "app.log"))
	check(t, err)
	defer logs.Close()
	setup := fluentbit.Setup{
		Service: "Hot_Reload On\nHTTP_Server Off\n" + jsonParser(t),
		Inputs:  "[INPUT]\nName tail\nParser json\nRead_from_Head On\nDB ${DIR}/tail.db\nPath " + logs.Name(),
		// Like the plugin, this makes Fluent Bit set up TLS at each reload.
		Outputs: "[OUTPUT]\nName null\nMatch *\n[OUTPUT]\nName http\nMatch nothing\nHost 127.0.0.1\ntls on\nworkers 0\n",
	}
	baseline := launch(t, setup)
	setup.Plugin, setup.Env = buildPlugin(t, "-overlay", overlay, "../../plugin"), []string{"PROBE_SOCKET=" + socket}
	setup.Outputs = outputTo(server)
	h := start(t, setup)

	sent := 0
	reloadUnderLoad := func(times int) (own, hosts fluentbit.Usage, state goState) {
		for range times {
			done := make(chan struct{})
			go func() {
				defer close(done)
				for range 15 {
					var lines []byte
					for range 200 {
						lines = fmt.Appendf(lines, "{\"n\":%d}\n", sent)
						sent++
					}
					_, _ = logs.Write(lines)
					time.Sleep(100 * time.Millisecond)
				}
			}()
			time.Sleep(400 * time.Millisecond)
			baseline.Signal(syscall.SIGHUP)
			h.reload()
			<-done
		}
		h.awaitEntries(server, sent)
		// Idle connections come and go with the load, and a reload without any closes them.
		h.reload()
		baseline.reload()
		state = probe(t, socket)
		return h.usage(), baseline.usage(), state
	}
	ownBefore, hostBefore, goBefore := reloadUnderLoad(2)
	ownAfter, hostAfter, goAfter := reloadUnderLoad(20)
	t.Logf("with the plugin: %+v to %+v, Go %+v to %+v; with null: %+v to %+v", ownBefore, ownAfter, goBefore, goAfter, hostBefore, hostAfter)

	if goAfter.goroutines > goBefore.goroutines || goAfter.heap > goBefore.heap+200<<10 || !goAfter.recovers {
		t.Error("Go's goroutines or heap grew, or a panic was not recovered")
	}
	if ownAfter.Descriptors-ownBefore.Descriptors > hostAfter.Descriptors-hostBefore.Descriptors {
		t.Error("descriptors leak")
	}
	if ownAfter.Anonymous-ownBefore.Anonymous > max(hostAfter.Anonymous-hostBefore.Anonymous, 0)+6<<20 {
		t.Error("memory leaks")
	}

	// SIGCONT also makes Fluent Bit install its handlers again, with no new start.
	h.Signal(syscall.SIGCONT)
	h.awaitLog("SIGCONT")
	_, err = fmt.Fprintf(logs, "{\"n\":%d}\n", sent)
	check(t, err)
	h.awaitEntries(server, sent+1)
	if !probe(t, socket).recovers {
		t.Error("a panic was not recovered after SIGCONT")
	}
	h.expectEachOnce(server, sent+1)
}

func TestTenInstancesBesideAnotherGoPlugin(t *testing.T) {
	needFluentBit(t)
	server := slowIntake(t)
	other := writeFile(t, t.TempDir(), "other.conf", []byte("[PLUGINS]\n    Path "+buildPlugin(t, "./testdata/other")+"\n    Path "+*plugin+"\n"))
	setup := fluentbit.Setup{Service: "Hot_Reload On\nPlugins_File " + other, Outputs: "[OUTPUT]\nName other\nMatch *\nAlias other\n"}
	for i := range 10 {
		setup.Outputs += outputTo(server, fmt.Sprintf("Match app.%d\ndd_tags instance:%[1]d", i))
	}
	h := start(t, setup)
	sent := 0
	for round := range 2 {
		for i := range 10 {
			h.send("app."+strconv.Itoa(i), rec.Numbered(sent, 100))
			sent += 100
		}
		h.awaitMetric(1000, "fluentbit_output_proc_records_total", `"other"`)
		if round == 0 {
			h.reload()
		}
	}
	h.expectEachOnce(server, sent)
	for _, entry := range entriesAt(t, server) {
		if n, _ := strconv.Atoi(entry["n"]); entry.text("ddtags") != "instance:"+strconv.Itoa(n/100%10) {
			t.Fatal(entry)
		}
	}
}

func TestDaemonModeIsRefused(t *testing.T) {
	needFluentBit(t)
	h := launch(t, fluentbit.Setup{Service: "Daemon On", Outputs: outputTo(slowIntake(t))})
	// The output ends only when the forked process has ended too.
	if _, err := h.Wait(patience); err != nil || !strings.Contains(h.Log(), "cannot run after a fork: set `Daemon Off`") {
		t.Errorf("no refusal: %v", err)
	}
}
