package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"datadoglogs/test/intake"
	rec "datadoglogs/test/records"
)

// load runs chunks through the shared object with no Fluent Bit, which would
// also keep some of these chunks from reaching it.
func load(t *testing.T, settings []string, chunks ...[]byte) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), loader, slices.Concat([]string{*plugin}, settings, []string{"--"})...)
	command.Env = []string{"HTTPS_PROXY=http://127.0.0.1:9"}
	dir := t.TempDir()
	for i, chunk := range chunks {
		command.Args = append(command.Args, writeFile(t, dir, strconv.Itoa(i), chunk))
	}
	output, err := command.CombinedOutput()
	if command.ProcessState == nil || !command.ProcessState.Exited() {
		t.Fatalf("%v\n%s", err, output)
	}
	return string(output)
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
	expectText(t, output, "flushes block", "a repeated key only the first", "flush: ok\nflush: ok\nflush: ok\n")
	check(t, tally(t, server, 20_001).Err())
	if stats := server.Stats(); stats.Statuses[202] != 21 || stats.Requests == 21 {
		t.Errorf("%+v", stats)
	}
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
	// The loader has no Alias and no Match, so the section is known by its destination alone.
	output := load(t, []string{"url=http://intake.test", "proxy=" + server.URL(), "apikey=" + intake.Key, "spool_path=" + dir})
	check(t, tally(t, server, 1312).Err())
	left, err := filepath.Glob(filepath.Join(dir, "*", "*"))
	if err != nil || len(left) != 2 || filepath.Base(left[0]) != "rejected.jsonl" || strings.Contains(output, "[error]") {
		t.Errorf("left: %q, %v\n%s", left, err, output)
	}
}
