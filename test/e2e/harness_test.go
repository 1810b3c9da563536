// Package e2e tests the built shared object in a real Fluent Bit, and in the loader.
package e2e

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"datadoglogs/test/fluentbit"
	"datadoglogs/test/intake"
	rec "datadoglogs/test/records"
)

var (
	strict  = flag.Bool("strict", false, "fail without a Fluent Bit, or if flushes do not park")
	workers = flag.Int("workers", 0, "add `workers N` to each output")
	plugin  = flag.String("plugin", "", "the shared object; by default it is built")
	parsers = flag.String("parsers", "", "Fluent Bit's stock parsers.conf")
	raced   = flag.Bool("race-plugin", false, "build the shared object with the race detector")

	loader string
)

const (
	roundTrip = 230 * time.Millisecond

	// patience bounds a wait that fails only if something is stuck. It measures nothing.
	patience = 2 * time.Minute
)

func TestMain(m *testing.M) {
	flag.Parse()
	if _, err := fluentbit.Find(); err != nil && (*strict || os.Getenv("FLUENT_BIT") != "") {
		log.Fatal("A real Fluent Bit is needed, as FLUENT_BIT or on PATH: ", err)
	}
	dir, err := os.MkdirTemp("", "datadog-logs-e2e")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	loader = filepath.Join(dir, "loader")
	err = build(cmp.Or(os.Getenv("CC"), "cc"), "-o", loader, "../loader/loader.c", "-ldl")
	if *plugin == "" {
		*plugin = filepath.Join(dir, "out_datadog_logs.so")
		err = errors.Join(err, buildShared(*plugin, "../../plugin"))
	}
	if err != nil {
		panic(err)
	}
	*plugin, _ = filepath.Abs(*plugin)
	m.Run()
}

func build(command string, args ...string) error {
	if output, err := exec.Command(command, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", command, err, output)
	}
	return nil
}

func buildShared(path string, args ...string) error {
	return build("go", append([]string{"build", "-trimpath", "-buildmode=c-shared", fmt.Sprint("-race=", *raced), "-o", path}, args...)...)
}

func skipWithoutFluentBit(t *testing.T) {
	t.Helper()
	if _, err := fluentbit.Find(); err != nil {
		t.Skip("no Fluent Bit in FLUENT_BIT or on PATH")
	}
}

// needFluentBit also lets the test run beside others.
func needFluentBit(t *testing.T) {
	t.Helper()
	skipWithoutFluentBit(t)
	t.Parallel()
}

// hostAtLeast compares Fluent Bit's version with one whose parts are single digits.
func hostAtLeast(t *testing.T, version string) bool {
	t.Helper()
	binary, _ := fluentbit.Find()
	output, err := exec.CommandContext(t.Context(), binary, "--version").Output()
	check(t, err)
	return regexp.MustCompile(`\d+\.\d+\.\d+`).FindString(string(output)) >= version
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFile(t *testing.T, dir, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(dir, name)
	check(t, os.WriteFile(path, content, 0o600))
	return path
}

// startIntake listens on an address of its own, so it can close and open again.
func startIntake(t *testing.T, config intake.Config) *intake.Server {
	t.Helper()
	if config.Listen == "" {
		config.Listen = fluentbit.NewAddress() + ":21080"
	}
	server, err := intake.Start(config)
	check(t, err)
	t.Cleanup(func() {
		server.Close()
		if discarded := server.Stats().Discarded; discarded > 0 && !config.Lenient {
			t.Errorf("Datadog would discard %d entries for their time", discarded)
		}
	})
	return server
}

func slowIntake(t *testing.T) *intake.Server {
	t.Helper()
	return startIntake(t, intake.Config{Delay: roundTrip})
}

func unavailable() intake.Fault { return intake.Always(intake.Reply{Status: 503}) }

func refusedKey() intake.Fault { return intake.Always(intake.Reply{Status: 403}) }
func silent() intake.Fault     { return intake.Always(intake.Reply{Hang: true}) }

// section is an [OUTPUT] of the plugin, with no address.
func section(lines ...string) string {
	text := "[OUTPUT]\nName datadog_logs\n" + strings.Join(lines, "\n") + "\n"
	if !strings.Contains(text, "\nMatch ") {
		text += "Match *\n"
	}
	if *workers > 0 && !strings.Contains(text, "\nworkers ") {
		text += fmt.Sprintf("workers %d\n", *workers)
	}
	return text
}

// outputTo is an [OUTPUT] of the plugin that has default settings, but for the given lines.
func outputTo(server *intake.Server, lines ...string) string {
	return section(append(lines, "url "+server.URL(), "apikey "+intake.Key)...)
}

func hostAndPort(server *intake.Server) string {
	host, port, _ := net.SplitHostPort(server.Address())
	return "Host " + host + "\nPort " + port
}

// onDisk makes a setup buffer on the filesystem.
func onDisk(setup fluentbit.Setup) fluentbit.Setup {
	setup.Service += "\nstorage.path ${DIR}/storage"
	setup.Inputs = fluentbit.ForwardInput + "storage.type filesystem\n"
	return setup
}

// A host is a Fluent Bit under test.
type host struct {
	*fluentbit.Process
	t         *testing.T
	dir       string
	setup     fluentbit.Setup
	sent      int // by feed
	forwarder *fluentbit.Forwarder
}

// launch starts Fluent Bit and does not wait for it.
func launch(t *testing.T, setup fluentbit.Setup) *host {
	t.Helper()
	if setup.Dir == "" {
		setup.Dir = t.TempDir()
	}
	if setup.Plugin == "" {
		setup.Plugin = *plugin
	}
	process, err := fluentbit.Start(setup)
	check(t, err)
	h := &host{Process: process, t: t, dir: setup.Dir, setup: setup}
	t.Cleanup(func() {
		process.Kill()
		if h.forwarder != nil {
			h.forwarder.Close()
		}
		log := process.Log()
		// The built-in output of 3.2.3 sometimes crashes when it is stopped in an outage.
		crashed := strings.Contains(log, "SIGSEGV") && !strings.Contains(setup.Outputs, "Name datadog\n")
		if strings.Contains(log, intake.Key) || crashed || strings.Contains(log, "DATA RACE") || strings.Contains(log, "internal error in the plugin") {
			t.Error("the log shows the API key, a crash, a race or a panic")
		}
		if t.Failed() {
			t.Logf("Fluent Bit's log ends:\n%s", log[max(len(log)-4000, 0):])
		}
	})
	return h
}

// start starts Fluent Bit and waits for the plugin.
func start(t *testing.T, setup fluentbit.Setup) *host {
	t.Helper()
	h := launch(t, setup)
	h.awaitLog("sends logs to")
	if !strings.Contains(setup.Outputs, "flush_mode block") && !strings.Contains(h.Log(), "flushes park") {
		if *strict {
			t.Fatal("flushes do not park")
		}
		t.Skip("flushes do not park in this Fluent Bit")
	}
	return h
}

func startWith(t *testing.T, outputs ...string) *host {
	t.Helper()
	return start(t, fluentbit.Setup{Outputs: strings.Join(outputs, "")})
}

func (h *host) connection() *fluentbit.Forwarder {
	h.t.Helper()
	if h.forwarder == nil {
		forwarder, err := h.Connect()
		check(h.t, err)
		h.forwarder = forwarder
	}
	return h.forwarder
}

// send returns once Fluent Bit has stored the records.
func (h *host) send(tag string, chunk []byte) {
	h.t.Helper()
	check(h.t, h.connection().SendAndWait(tag, chunk))
}

func (h *host) await(what string, condition func() bool) {
	h.t.Helper()
	if err := h.Await(patience, condition); err != nil {
		h.t.Fatalf("waiting for %s: %v", what, err)
	}
}

func (h *host) awaitLog(text string) {
	h.t.Helper()
	h.await("the log to say "+text, func() bool { return strings.Contains(h.Log(), text) })
}

func (h *host) awaitEntries(server *intake.Server, count int) {
	h.t.Helper()
	if err := h.Await(patience, func() bool { return server.Stats().Entries >= count }); err != nil {
		h.t.Fatalf("waiting for %d entries: %v; the intake has %+v", count, err, server.Stats())
	}
}

func (h *host) awaitInFlight(server *intake.Server, count int) {
	h.t.Helper()
	h.await("requests in flight", func() bool { return server.Stats().InFlight >= count })
}

// metrics returns values that Fluent Bit has gathered after the call.
func (h *host) metrics() (metrics fluentbit.Metrics) {
	h.t.Helper()
	first := -1.0
	h.await("new metrics", func() bool {
		metrics = h.Metrics()
		uptime, found := metrics.Lookup("fluentbit_uptime")
		if found && first < 0 {
			first = uptime
		}
		return found && uptime > first
	})
	return metrics
}

// awaitMetric waits until a series exists and has a value.
func (h *host) awaitMetric(want int, name string, labels ...string) {
	h.t.Helper()
	if want == 0 {
		// An older scrape may be from before a rise.
		h.metrics()
	}
	var got float64
	var found bool
	if err := h.Await(patience, func() bool { got, found = h.Metrics().Lookup(name, labels...); return found && got == float64(want) }); err != nil {
		h.t.Fatalf("%s%v is %v, want %d; found: %v; %v", name, labels, got, want, found, err)
	}
}

// awaitWaiting waits until so many entries are in the spool, and their chunks are acknowledged.
func (h *host) awaitWaiting(entries int) {
	h.t.Helper()
	h.awaitMetric(entries, "fluentbit_datadog_logs_waiting_entries")
	h.await("the chunks' release", func() bool {
		metrics := h.Metrics()
		const processed = "fluentbit_output_proc_records_total"
		return metrics.Sum(processed)-metrics.Sum(processed, `"archive"`) >= float64(entries)
	})
}

// expectEachOnce waits for records numbered from 0, stops Fluent Bit so that a
// late repeat would show, and checks that each arrived once.
func (h *host) expectEachOnce(server *intake.Server, sent int) {
	h.t.Helper()
	h.awaitEntries(server, sent)
	h.stop()
	check(h.t, tally(h.t, server, sent).Err())
}

func tally(t *testing.T, server *intake.Server, sent int) intake.Tally {
	t.Helper()
	result, err := server.Tally(sent)
	check(t, err)
	return result
}

func (h *host) stop() { h.t.Helper(); h.stopWithin(patience) }

func (h *host) stopWithin(limit time.Duration) {
	h.t.Helper()
	h.Signal(syscall.SIGTERM)
	if code, err := h.Wait(limit); err != nil || code != 0 {
		h.t.Fatalf("after SIGTERM: exit code %d, %v", code, err)
	}
}

func (h *host) usage() fluentbit.Usage {
	h.t.Helper()
	usage, err := h.Usage()
	check(h.t, err)
	return usage
}

// complaints are the plugin's warnings and errors.
func (h *host) complaints() []string {
	return regexp.MustCompile(`(?m)(warn|error)\] \[output:datadog_logs.*$`).FindAllString(h.Log(), -1)
}

// An object is an entry, with each value as JSON in a canonical form.
type object map[string]string

// text is a member that is a string.
func (o object) text(name string) (text string) {
	_ = json.Unmarshal([]byte(o[name]), &text)
	return text
}

func entriesAt(t *testing.T, server *intake.Server) (entries []object) {
	t.Helper()
	for _, request := range server.Accepted() {
		for _, entry := range request.Entries {
			var members map[string]any
			check(t, json.Unmarshal(entry, &members))
			canonical := object{}
			for name, value := range members {
				text, err := json.Marshal(value)
				check(t, err)
				canonical[name] = string(text)
			}
			entries = append(entries, canonical)
		}
	}
	return entries
}

func expectMembers(t *testing.T, entry object, want map[string]string) {
	t.Helper()
	for name, text := range want {
		if got := entry.text(name); got != text {
			t.Errorf("%s is %q, want %q, in %v", name, got, text, entry)
		}
	}
}

// trickleUntil sends single records, numbered from next, until the log holds a
// text. An entry is rejected only while others are accepted. It returns the next number.
func (h *host) trickleUntil(next int, text string) int {
	h.t.Helper()
	h.await("the log to say "+text, func() bool {
		h.send("app", rec.Numbered(next, 1))
		next++
		time.Sleep(400 * time.Millisecond)
		return strings.Contains(h.Log(), text)
	})
	return next
}
