package e2e

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"datadoglogs/test/intake"
	rec "datadoglogs/test/records"
)

// A step is an argument of the loader, or something for the test to do at that point.
type step struct {
	argument string
	action   func()
}

var reloadStep = step{argument: "reload"}

func flushOf(t *testing.T, chunk []byte) step {
	t.Helper()
	return step{argument: writeFile(t, t.TempDir(), "chunk", chunk)}
}

func doing(action func()) step { return step{"wait", action} }

// drive takes the shared object through steps with no Fluent Bit, and returns what it printed.
func drive(t *testing.T, settings []string, steps ...step) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), loader, slices.Concat([]string{*plugin}, settings, []string{"--"})...)
	command.Env = []string{"HTTPS_PROXY=http://127.0.0.1:9"}
	var actions []func()
	for _, each := range steps {
		command.Args = append(command.Args, each.argument)
		if each.action != nil {
			actions = append(actions, each.action)
		}
	}
	input, inputErr := command.StdinPipe()
	printed, outputErr := command.StdoutPipe()
	command.Stderr = command.Stdout
	check(t, errors.Join(inputErr, outputErr, command.Start()))
	var output strings.Builder
	for lines := bufio.NewScanner(printed); lines.Scan(); {
		if lines.Text() != "waiting" {
			output.WriteString(lines.Text() + "\n")
			continue
		}
		actions[0]()
		actions = actions[1:]
		_, err := io.WriteString(input, "\n")
		check(t, err)
	}
	if err := command.Wait(); !command.ProcessState.Exited() {
		t.Fatalf("%v\n%s", err, &output)
	}
	return output.String()
}

// load flushes chunks, some of which a Fluent Bit would keep from reaching the plugin.
func load(t *testing.T, settings []string, chunks ...[]byte) string {
	t.Helper()
	var steps []step
	for _, chunk := range chunks {
		steps = append(steps, flushOf(t, chunk))
	}
	return drive(t, settings, steps...)
}

func loaderSettings(server *intake.Server) []string {
	return []string{"url=" + server.URL(), "apikey=" + intake.Key}
}

func expectText(t *testing.T, output string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(output, text) {
			t.Errorf("%q is missing from:\n%s", text, output)
		}
	}
}

func TestLoaderDeliversThroughFaults(t *testing.T) {
	t.Parallel()
	server := slowIntake(t)
	server.SetFault(intake.Sometimes(0.3, intake.Transient...))
	output := load(t, loaderSettings(server), rec.Numbered(0, 20_000), nil, rec.Numbered(20_000, 1))
	expectText(t, output, "flushes block", "only the first line of a repeated key", "flush: ok\nflush: ok\nflush: ok\n")
	check(t, tally(t, server, 20_001).Err())
	if stats := server.Stats(); stats.Statuses[202] != 21 || stats.Requests == 21 {
		t.Errorf("%+v", stats)
	}
}

func TestLoaderThroughAnOutageAReloadAndAnExit(t *testing.T) {
	t.Parallel()
	for _, place := range []string{"spool_limit=10M", "spool_path=" + t.TempDir()} {
		server := slowIntake(t)
		output := drive(t, append(loaderSettings(server), place),
			flushOf(t, rec.Numbered(0, 1500)),
			doing(func() { server.SetFault(unavailable()) }),
			flushOf(t, rec.Numbered(1500, 2500)),
			step{argument: "compress=zstd"}, reloadStep,
			flushOf(t, rec.Numbered(4000, 1000)),
			doing(func() {
				for server.Stats().Statuses[503] == 0 {
					time.Sleep(10 * time.Millisecond)
				}
				server.SetFault(nil)
			}))
		check(t, tally(t, server, 5000).Err())
		last := server.Accepted()[len(server.Accepted())-1]
		if strings.Count(output, "flush: ok") != 3 || strings.Contains(output, "stopped with") || last.Header.Get("Content-Encoding") != "zstd" {
			t.Errorf("the last request has %v\n%s", last.Header, output)
		}
	}
}

func TestLoaderExitInAnOutageKeepsWhatIsOnDiskAndReportsTheRest(t *testing.T) {
	t.Parallel()
	server := slowIntake(t)
	server.SetFault(unavailable())
	expectText(t, load(t, append(loaderSettings(server), "spool_limit=10M"), rec.Numbered(0, 77)), "[error]", "which are lost", "entries=77")

	onDisk := append(loaderSettings(server), "spool_path="+t.TempDir())
	expectText(t, load(t, onDisk, rec.Numbered(0, 2500)), "sent at the next start on this disk entries=2500")
	awaitIdle(t, server)
	server.SetFault(nil)
	load(t, onDisk)
	check(t, tally(t, server, 2500).Err())
}

func TestLoaderGivesNoLogsToAnotherAccountAtAReload(t *testing.T) {
	t.Parallel()
	first, second := slowIntake(t), slowIntake(t)
	first.SetFault(unavailable())
	output := drive(t, append(loaderSettings(first), "spool_limit=10M"),
		flushOf(t, rec.Numbered(1, 77)), step{argument: "url=" + second.URL()}, reloadStep, flushOf(t, rec.Numbered(0, 1)))
	check(t, tally(t, second, 1).Err())
	expectText(t, output, "in memory that no section owns", "no section owned, which are lost; set spool_path to keep them on disk entries=77")
}

func TestLoaderRefusesMasksThatItMayKnowOnlyInPart(t *testing.T) {
	t.Parallel()
	expectText(t, load(t, append(loaderSettings(slowIntake(t)), "mask=card")), "a mask could be missed", "did not start")
}

func TestLoaderReportsACorruptChunkAndGoesOn(t *testing.T) {
	t.Parallel()
	server := slowIntake(t)
	claimOf4GB := rec.Event([]byte{0xdb, 0xff, 0xff, 0xff, 0xff})
	output := load(t, loaderSettings(server), append(rec.Numbered(0, 3), claimOf4GB...), rec.Numbered(3, 1))
	expectText(t, output, "corrupt chunk", "bytes are unreadable", "flush: error\nflush: ok\n")
	check(t, tally(t, server, 4).Err())
}

func TestLoaderKeepsABodyThatIsNoMap(t *testing.T) {
	t.Parallel()
	server := slowIntake(t)
	load(t, loaderSettings(server), rec.Events(`{"log":"a"}`, `"b"`, `{"log":"c"}`))
	var messages []string
	for _, entry := range entriesAt(t, server) {
		messages = append(messages, entry.text("message"))
	}
	if !slices.Equal(messages, []string{"a", "b", "c"}) {
		t.Error(messages)
	}
}

func TestLoaderStartIsRefusedWithoutAKeyOrAnAddress(t *testing.T) {
	t.Parallel()
	expectText(t, load(t, nil), "apikey: missing", "url: Host, Port and TLS cannot be read", "did not start")
}

// The sample was written by the first release with a spool. It must never be changed.
func TestSpoolOfFormatVersion1ArrivesWhole(t *testing.T) {
	t.Parallel()
	server, dir := slowIntake(t), t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS("testdata/spool-v1")))
	// The loader has no Alias and no Match, so the section is known by its account alone.
	output := load(t, []string{"url=http://intake.test", "proxy=" + server.URL(), "apikey=" + intake.Key, "spool_path=" + dir})
	check(t, tally(t, server, 1312).Err())
	left, err := filepath.Glob(filepath.Join(dir, "section-2606503424", "*"))
	if err != nil || len(left) != 2 || filepath.Base(left[0]) != "rejected.jsonl" || strings.Contains(output, "[error]") {
		t.Errorf("left: %q, %v\n%s", left, err, output)
	}
}
