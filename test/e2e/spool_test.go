package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"datadoglogs/test/fluentbit"
	"datadoglogs/test/intake"
	rec "datadoglogs/test/records"
)

func (h *host) spool() string { return filepath.Join(h.dir, "storage", ".datadog_logs") }

func (h *host) glob(pattern string) []string {
	h.t.Helper()
	paths, err := filepath.Glob(filepath.Join(h.spool(), pattern))
	check(h.t, err)
	return paths
}

func (h *host) folders() []string { return h.glob("section-*") }
func (h *host) batches() []string { return h.glob("section-*/2*.json*") }

// leaveSpool returns a Fluent Bit that has stopped in an outage, which is over now.
func leaveSpool(t *testing.T, server *intake.Server, entries int, lines ...string) *host {
	t.Helper()
	server.SetFault(unavailable())
	h := start(t, onDisk(fluentbit.Setup{Outputs: outputTo(server, lines...)}))
	h.send("app", rec.Numbered(0, entries))
	h.awaitWaiting(entries)
	h.stop()
	awaitIdle(t, server)
	server.SetFault(nil)
	return h
}

func (h *host) expectComplaints(texts ...string) {
	h.t.Helper()
	complaints := h.complaints()
	if !slices.EqualFunc(complaints, texts, strings.Contains) {
		h.t.Errorf("want %q, and the complaints are %q", texts, complaints)
	}
}

func TestFiftyKills(t *testing.T) {
	needFluentBit(t)
	var mu sync.Mutex
	var arrived []int
	server := startIntake(t, intake.Config{Delay: 50 * time.Millisecond, OnAccept: func(request *intake.Request) {
		mu.Lock()
		defer mu.Unlock()
		arrived = append(arrived, request.Numbers...)
	}})
	const kills, inFlight, each = 50, 2, 200
	setup := onDisk(fluentbit.Setup{Dir: t.TempDir(), Service: "Flush 0.1", Outputs: outputTo(server, "max_in_flight 2")})
	random, sent := rand.New(rand.NewPCG(1, 2)), 0
	for kill := range kills {
		// Batches are written in an outage, and drained in the round after it.
		server.SetFault([]intake.Fault{unavailable(), nil}[kill%2])
		h := start(t, setup)
		for until := time.Now().Add(time.Duration(300+random.IntN(1500)) * time.Millisecond); time.Now().Before(until); sent += each {
			h.send("app", rec.Numbered(sent, each))
			time.Sleep(time.Duration(random.IntN(30)) * time.Millisecond)
		}
		h.Kill()
	}
	h := start(t, setup)
	count := func() intake.Tally {
		mu.Lock()
		defer mu.Unlock()
		return intake.Count(sent, arrived)
	}
	h.await("every record", func() bool { return len(count().Missing) == 0 })
	h.awaitMetric(0, "fluentbit_datadog_logs_waiting_entries")
	h.stop()
	t.Logf("of %d records, %d arrived twice", sent, len(count().Twice))
	if result := count(); len(result.Twice) > kills*inFlight*1000/2 || len(h.glob("section-*/*")) != 1 {
		t.Errorf("%v; left in the folder: %q", result.Err(), h.glob("section-*/*"))
	}
}

func TestTornAndForeignFilesCostNoOther(t *testing.T) {
	needFluentBit(t)
	server := slowIntake(t)
	h := leaveSpool(t, server, 3000)
	check(t, os.Truncate(h.batches()[1], 100))
	notes := writeFile(t, h.folders()[0], "notes.txt", []byte("mine"))

	h = start(t, h.setup)
	h.awaitMetric(1000, "fluentbit_datadog_logs_entries_dropped_total", "spool_damaged")
	h.awaitEntries(server, 2000)
	h.stop()
	h.expectComplaints("a file that is not the spool's, and is left alone file="+notes, "/damaged/2")
	if result := tally(t, server, 3000); len(result.Missing) != 1000 || len(result.Twice) > 0 || len(h.glob("section-*/notes.txt")) != 1 {
		t.Error(result.Err())
	}
}

// mountSmallDisk needs root, which permissions would not stop from writing.
func mountSmallDisk(t *testing.T) (dir string, remount func(flags uintptr)) {
	t.Helper()
	dir = t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=4m"); err != nil {
		t.Skip("cannot mount a small disk: ", err)
	}
	t.Cleanup(func() { check(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return dir, func(flags uintptr) { check(t, syscall.Mount("", dir, "", syscall.MS_REMOUNT|flags, "")) }
}

func TestFullDiskAndReadOnlyFolderLoseNothing(t *testing.T) {
	needFluentBit(t)
	for _, cause := range []string{"is full", "read-only file system"} {
		t.Run(cause, func(t *testing.T) {
			dir, remount := mountSmallDisk(t)
			mend := func() { remount(0) }
			if cause == "is full" {
				filler := writeFile(t, dir, "filler", make([]byte, 4_050_000))
				mend = func() { check(t, os.Remove(filler)) }
			} else {
				remount(syscall.MS_RDONLY)
			}
			server := slowIntake(t)
			h := start(t, onDisk(fluentbit.Setup{Outputs: outputTo(server, "spool_path "+dir)}))
			h.feed(short, 2, 100, 1)
			h.awaitMetric(200, "fluentbit_output_proc_records_total")
			server.SetFault(unavailable())
			h.feed(short, 2, 100, 4)
			h.awaitLog(cause)
			h.awaitMetric(200, "fluentbit_output_proc_records_total")
			if lines := strings.Count(h.Log(), "the spool cannot be used"); lines != 1 {
				t.Errorf("%d messages", lines)
			}

			mend()
			h.awaitMetric(h.sent, "fluentbit_output_proc_records_total")
			server.SetFault(nil)
			h.expectEachOnce(server, h.sent)
		})
	}
}

func TestSecondProcessWaitsForTheSpool(t *testing.T) {
	needFluentBit(t)
	server := slowIntake(t)
	server.SetFault(intake.Refusing(intake.Reply{Status: 429}, func(n int) bool { return n >= 100 }))
	setup := fluentbit.Setup{Outputs: outputTo(server, "spool_path "+t.TempDir())}
	first := start(t, setup)
	first.send("app", rec.Numbered(100, 3000))
	first.awaitWaiting(3000)

	second := start(t, setup)
	second.send("app", rec.Numbered(0, 100))
	second.awaitEntries(server, 100)
	second.expectComplaints("another process uses the spool")
	first.stop()
	awaitIdle(t, server)
	server.SetFault(nil)
	second.expectEachOnce(server, 3100)
}

// followManual runs a block of commands from the page on the spool, in the spool's folder.
func (h *host) followManual(holding string, env ...string) string {
	h.t.Helper()
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(readFile(h.t, "docs/spool.md"), -1)
	block := blocks[slices.IndexFunc(blocks, func(block []string) bool { return strings.Contains(block[1], holding) })]
	command := exec.CommandContext(h.t.Context(), "sh", "-ec", block[1])
	command.Dir, command.Env = h.spool(), slices.Concat(env, []string{"PATH=" + os.Getenv("PATH")})
	output, err := command.CombinedOutput()
	if err != nil {
		h.t.Fatalf("%v\n%s", err, output)
	}
	return string(output)
}

func TestRecoveryStepsInTheManual(t *testing.T) {
	needFluentBit(t)
	const entries, layout = 2500, "20060102T150405.000000000Z"
	then, other, server := time.Now().Add(-20*time.Hour), slowIntake(t), slowIntake(t)
	other.SetFault(unavailable())
	h := start(t, onDisk(fluentbit.Setup{Service: "Grace 1", Outputs: outputTo(other, "Alias before", "Match old", "late_logs keep")}))
	h.send("old", rec.Sample(func(n int) []byte { return rec.Array(rec.Int(int(then.Unix())), rec.Map(rec.Str("n"), rec.Int(n))) }).Chunk(0, entries))
	h.awaitWaiting(entries)
	h.stop()
	// The clock cannot be set back, so the records and the files' names are.
	for i, path := range h.batches() {
		check(t, os.Rename(path, filepath.Join(filepath.Dir(path), then.Add(time.Duration(i)).UTC().Format(layout)+filepath.Base(path)[len(layout):])))
	}
	orphan := h.folders()[0]

	server.SetFault(intake.Refusing(intake.Reply{Status: 400, Body: `{"errors":["no thanks"],"entry":1}`}, func(n int) bool { return n == entries }))
	h.setup.Outputs = outputTo(server, "Alias after")
	h = start(t, h.setup)
	h.awaitMetric(entries, orphanedEntries)
	sent := h.trickleUntil(entries, "kept_in=")
	h.awaitEntries(server, sent-entries-1)
	own := slices.DeleteFunc(h.folders(), func(folder string) bool { return folder == orphan })[0]
	expectText(t, h.Log(), "alias=before match=old folder="+orphan, "wait in "+own)
	expectText(t, h.followManual("zcat -f section"), `"alias":"before"`, `"n":2499`, `"status":400,"reason":"{\"errors\":[\"no thanks\"]`, `"tag":"app"`)

	// The stand-in fails the test if an entry arrives with a time that Datadog would discard.
	server.SetFault(nil)
	h.followManual("$FOLDER", "FOLDER="+own)
	h.followManual("$ORPHAN", "ORPHAN="+orphan, "SECTION="+own)
	h.awaitMetric(0, orphanedEntries)
	h.expectEachOnce(server, sent)
}

func TestSpoolIsPrivateAndHoldsNoKey(t *testing.T) {
	needFluentBit(t)
	h := leaveSpool(t, slowIntake(t), 10, "compress none")
	for _, path := range slices.Concat([]string{h.spool()}, h.glob("*"), h.glob("*/*")) {
		info, err := os.Stat(path)
		check(t, err)
		if content, _ := os.ReadFile(path); info.Mode().Perm()&0o077 != 0 || strings.Contains(string(content), intake.Key) {
			t.Errorf("%s has the mode %s, or holds the key", path, info.Mode())
		}
	}
}

func TestFluentBitLeavesASpoolUnderItsStorageAlone(t *testing.T) {
	needFluentBit(t)
	for _, path := range []string{"${DIR}/storage", "${DIR}/storage/spool", "storage/a/b"} {
		server := slowIntake(t)
		h := leaveSpool(t, server, 2000, "spool_path "+path)
		h.setup.Service += "\nstorage.delete_irrecoverable_chunks On"
		h = start(t, h.setup)
		h.expectEachOnce(server, 2000)
		if strings.Contains(h.Log(), "[error]") {
			t.Errorf("%s: an error is logged", path)
		}
	}
}

func TestExitAtTheEndOfInputWaitsForTheSpoolInMemory(t *testing.T) {
	needFluentBit(t)
	server, dir := slowIntake(t), t.TempDir()
	server.SetFault(func(*intake.Request) intake.Reply {
		if server.Stats().Requests < 8 {
			return intake.Reply{Status: 503}
		}
		return intake.Reply{}
	})
	writeFile(t, dir, "app.log", []byte("{\"n\":0}\n{\"n\":1}\n"))
	h := launch(t, fluentbit.Setup{
		Dir: dir, Service: "Grace 30\n" + jsonParser(t), Outputs: outputTo(server),
		Inputs: "[INPUT]\nName tail\nParser json\nRead_from_Head On\nExit_On_Eof On\nPath ${DIR}/app.log",
	})
	_, err := h.Wait(patience)
	check(t, err)
	check(t, tally(t, server, 2).Err())
}

func TestFullDiskDoesNotKeepAKeyFromBeingMended(t *testing.T) {
	needFluentBit(t)
	dir, _ := mountSmallDisk(t)
	server := slowIntake(t)
	wrong := section("url "+server.URL(), "apikey wrong", "spool_path "+dir, "compress none")
	h := start(t, fluentbit.Setup{Service: "Hot_Reload On", Outputs: wrong})
	for !strings.Contains(h.Log(), "but for a reserve") {
		h.send("app", rec.Numbered(h.sent, 500))
		h.sent += 500
		time.Sleep(50 * time.Millisecond)
		if h.sent == 500 {
			writeFile(t, dir, ".filler", make([]byte, 3_500_000))
		}
	}
	// The reserve takes the chunks that the reload waits for.
	h.reloadWith(wrong)
	h.stop()

	_ = os.WriteFile(filepath.Join(dir, ".rest"), make([]byte, 4<<20), 0o600) // fails once the disk is full
	h.setup.Outputs = outputTo(server, "spool_path "+dir) + outputTo(server, "spool_path "+dir, "Match nothing", "header X-New section")
	start(t, h.setup).expectEachOnce(server, h.sent)
}

func TestRestartOnASlowLinkLeavesUnreadLinesInTheirFile(t *testing.T) {
	needFluentBit(t)
	const lines = 60_000
	server, dir := slowIntake(t), t.TempDir()
	server.SetRate(200_000)
	var text []byte
	for n := range lines {
		// Up to 4.2, tail loses a line that a restart finds half read. It reads 217 such lines of 151 bytes at a time.
		text = fmt.Appendf(text, `{"n":%5d,"log":"%0130d"}`+"\n", n, n)
	}
	writeFile(t, dir, "app.log", text)
	setup := fluentbit.Setup{
		Dir: dir, Service: "Grace 10\n" + jsonParser(t), Outputs: outputTo(server, "compress none"),
		Inputs: "[INPUT]\nName tail\nParser json\nRead_from_Head On\nMem_Buf_Limit 300K\nDB ${DIR}/tail.db\nPath ${DIR}/app.log",
	}
	h := start(t, setup)
	h.awaitEntries(server, lines/5)
	h.stop()
	server.SetRate(0)
	start(t, setup).expectEachOnce(server, lines)
}
