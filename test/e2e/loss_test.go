package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"datadoglogs/test/fluentbit"
	"datadoglogs/test/intake"
	rec "datadoglogs/test/records"
)

const (
	tailInput = "[INPUT]\nName tail\nParser json\nPath ${DIR}/app.log\n"
	tailDB    = tailInput + "Read_from_Head On\nDB ${DIR}/tail.db\n"
	tailJob   = tailDB + "Exit_On_Eof On\n"

	// Up to 4.2, tail loses a line that a restart finds half read. It reads 217 lines of this size at a time.
	lineBytes = 151
)

func numberedLines(count int) (text []byte) {
	for n := range count {
		text = fmt.Appendf(text, `{"n":%6d,"log":"%0129d"}`+"\n", n, n)
	}
	return text
}

// A trial is an outage in which Fluent Bit is stopped in some way, and then given all the time that it needs.
type trial struct {
	input, storage, limit, end string
}

const (
	trialRecords = 30_000
	trialLimit   = 300_000
	messageSize  = 500
)

func TestNoMoreIsLostThanWithTheBuiltInOutput(t *testing.T) {
	needFluentBit(t)
	for name, input := range map[string]string{"tail": tailInput, "tail with DB": tailDB, "Exit_On_Eof": tailJob, "forward": fluentbit.ForwardInput} {
		for _, storage := range []string{"memory", "filesystem"} {
			for _, limit := range []string{"", "Mem_Buf_Limit " + strconv.Itoa(trialLimit)} {
				for _, end := range []string{"restart", "reload", "kill"} {
					// The name is part of the folder's, and tail would split its Path at a comma.
					t.Run(strings.Join([]string{name, storage, limit, end}, " "), func(t *testing.T) {
						t.Parallel()
						c := trial{input, storage, limit, end}
						theirs := c.lost(t, func(server *intake.Server) string {
							return "[OUTPUT]\nName datadog\nMatch *\ncompress gzip\nRetry_Limit no_limits\napikey " + intake.Key + "\n" + hostAndPort(server)
						})
						ours := c.lost(t, func(server *intake.Server) string { return outputTo(server) })
						t.Logf("lost: %d with the built-in output, and %d with ours", theirs, ours)
						// One message or one read of the file may fall on either side of a pause.
						if ours > theirs+messageSize {
							t.Error("that is more")
						}
					})
				}
			}
		}
	}
}

func (c trial) lost(t *testing.T, output func(*intake.Server) string) int {
	t.Helper()
	server, dir := startIntake(t, intake.Config{Delay: 50 * time.Millisecond, Lenient: true}), t.TempDir()
	server.SetFault(unavailable())
	setup := fluentbit.Setup{
		Dir: dir, Service: "Hot_Reload On\nGrace 2\nscheduler.base 1\nscheduler.cap 2\n" + jsonParser(t),
		Inputs: c.input + "storage.type " + c.storage + "\n" + c.limit, Outputs: output(server),
	}
	if c.storage == "filesystem" {
		setup.Service += "\nstorage.path ${DIR}/storage"
	}
	lines := numberedLines(trialRecords)
	if c.input == tailInput {
		// With no DB, tail starts at the end of a file.
		lines = nil
	}
	path := writeFile(t, dir, "app.log", lines)

	var current atomic.Pointer[host]
	h := launch(t, setup)
	current.Store(h)
	h.awaitLog(engineStarted)
	var sending sync.WaitGroup
	switch c.input {
	case tailInput:
		time.Sleep(time.Second)
		check(t, os.WriteFile(path, numberedLines(trialRecords), 0o600))
	case fluentbit.ForwardInput:
		sending.Go(func() { forwardWithAcks(t, &current) })
	}
	// On a busy machine, a job with the built-in output can use up its Grace before the intake has responded.
	h.await("a failure, or the end of the job", func() bool {
		return server.Stats().Statuses[503] > 0 || strings.Contains(h.Log(), "service has stopped")
	})
	if c.limit == "" {
		// Nothing pauses the input, and a run that had been given fewer records would lose fewer.
		sending.Wait()
	}
	time.Sleep(3 * time.Second)

	switch c.end {
	case "reload":
		// The built-in output holds a reload up until the outage is over.
		h.Signal(syscall.SIGHUP)
		time.Sleep(3 * time.Second)
	case "restart":
		h.Signal(syscall.SIGTERM)
		_, err := h.Wait(patience)
		check(t, err)
	case "kill":
		h.Kill()
	}
	if c.end != "reload" {
		// A request of the dead process must not be accepted by luck.
		awaitIdle(t, server)
	}
	server.SetFault(nil)
	if _, err := h.Wait(100 * time.Millisecond); err == nil {
		h = launch(t, setup)
		current.Store(h)
		h.awaitLog(engineStarted)
	}
	sending.Wait()

	// What is lost never arrives, so this waits until nothing has for a while.
	missing := trialRecords
	for progress := time.Now(); missing > 0 && time.Since(progress) < 10*time.Second; time.Sleep(200 * time.Millisecond) {
		if now := len(tally(t, server, trialRecords).Missing); now < missing {
			missing, progress = now, time.Now()
		}
	}
	h.Kill()
	return missing
}

// forwardWithAcks sends each message until a Fluent Bit has acknowledged it.
func forwardWithAcks(t *testing.T, current *atomic.Pointer[host]) {
	t.Helper()
	padded := rec.Sample(func(n int) []byte { return rec.WithLog(n, strings.Repeat("x", lineBytes)) })
	for sent, deadline := 0, time.Now().Add(patience); sent < trialRecords; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Errorf("only %d records were acknowledged", sent)
			return
		}
		forwarder, err := current.Load().Connect()
		if err != nil {
			continue
		}
		// A paused input may leave a message unanswered for good.
		timeout := time.AfterFunc(2*time.Second, forwarder.Close)
		for sent < trialRecords && forwarder.SendAndWait("app", padded.Chunk(sent, messageSize)) == nil {
			sent += messageSize
			timeout.Reset(2 * time.Second)
		}
		timeout.Stop()
		forwarder.Close()
	}
}

func tailSetup(t *testing.T, input string, lines int, output string) fluentbit.Setup {
	t.Helper()
	dir := t.TempDir()
	writeFile(t, dir, "app.log", numberedLines(lines))
	return fluentbit.Setup{Dir: dir, Service: jsonParser(t), Inputs: input, Outputs: output}
}

func TestTailWithADBLosesNothingAtARestart(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode string) {
		for _, slowLink := range []bool{false, true} {
			const lines = 100_000
			server := slowIntake(t)
			server.SetFault(refusedKey())
			setup := tailSetup(t, tailDB+"Mem_Buf_Limit 5MB", lines, outputTo(server, mode))
			h := start(t, setup)
			h.awaitLog("wait in " + filepath.Join(setup.Dir, ".datadog_logs-tail.db"))
			h.awaitWaiting(lines)
			if slowLink {
				server.SetRate(20_000)
				server.SetFault(nil)
				h.awaitEntries(server, 1)
			}
			h.stopWithin(exitLimit)
			server.SetRate(0)
			awaitIdle(t, server)
			server.SetFault(nil)
			h = start(t, setup)
			h.await("every line", func() bool { return server.Stats().Entries >= lines && len(tally(t, server, lines).Missing) == 0 })
		}
	})
}

func TestJobOutlastsAnOutage(t *testing.T) {
	needFluentBit(t)
	const lines = 50_000
	input := tailInput + "Read_from_Head On\nExit_On_Eof On\n"
	for _, limit := range []string{"", "Mem_Buf_Limit 1M"} {
		for name, fault := range map[string]intake.Reply{"503": {Status: 503}, "429": {Status: 429, Header: http.Header{"Retry-After": {"20"}}}} {
			t.Run(name+" "+limit, func(t *testing.T) {
				t.Parallel()
				server := slowIntake(t)
				server.SetFault(intake.Always(fault))
				h := launch(t, tailSetup(t, input+limit, lines, outputTo(server)))
				h.await("a failure", func() bool { return server.Stats().Statuses[fault.Status] > 0 })
				if fault.Status == 503 {
					time.Sleep(25 * time.Second)
				}
				server.SetFault(nil)
				h.expectExit(0)
				check(t, tally(t, server, lines).Err())
			})
		}
	}
}

func TestExitThatLosesLogsSaysHowMany(t *testing.T) {
	needFluentBit(t)
	for name, c := range map[string]struct{ inputs, reloadTo string }{
		"in the spool":        {},
		"in open chunks":      {inputs: fluentbit.ForwardInput + "Mem_Buf_Limit 5M"},
		"that no section has": {reloadTo: section("Match other", "url http://127.0.0.1:9", "apikey other")},
		"with no section":     {reloadTo: archive},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := slowIntake(t)
			server.SetFault(unavailable())
			h := start(t, fluentbit.Setup{Service: "Hot_Reload On\nGrace 2", Inputs: c.inputs, Outputs: outputTo(server)})
			h.send("app", rec.Numbered(0, 4321))
			h.awaitMetric(4321, "fluentbit_datadog_logs_waiting_entries")
			if c.reloadTo != "" {
				h.reloadWith(c.reloadTo)
			}
			h.stopWithin(exitLimit)
			if lines := regexp.MustCompile(`error\] .*lost.*=4321\b`).FindAllString(h.Log(), -1); len(lines) != 1 {
				t.Errorf("%q", lines)
			}
		})
	}
}

func TestReloadsInAnOutageDoNotGrowTheSpoolWithoutBound(t *testing.T) {
	needFluentBit(t)
	const limit, ceiling = 20e6, 20e6 + 32<<20
	server := slowIntake(t)
	server.SetFault(unavailable())
	h := start(t, fluentbit.Setup{Service: "Hot_Reload On", Outputs: outputTo(server, "compress none", "spool_limit 20M")})
	large := rec.Sample(func(n int) []byte { return rec.WithLog(n, strings.Repeat("x", 10_000)) })
	const reloads = "[reload] start everything"
	for done := 0; ; done++ {
		h.feed(large, 1, 600, 1)
		h.Signal(syscall.SIGHUP)
		if h.Await(8*time.Second, func() bool { return strings.Count(h.Log(), reloads) > done }) != nil {
			if done*6e6 < limit {
				t.Errorf("a reload waits after only %d", done)
			}
			break
		}
		if done*6e6 > ceiling {
			t.Fatalf("the spool has taken %d reloads", done)
		}
		time.Sleep(time.Second)
		h.forwarder = nil
	}
	server.SetFault(nil)
	h.expectEachOnce(server, h.sent)
}
