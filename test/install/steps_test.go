package install

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"datadoglogs/test/fluentbit"
	"datadoglogs/test/intake"
)

func startIntake(t *testing.T) *intake.Server {
	t.Helper()
	server, err := intake.Start(intake.Config{})
	check(t, err)
	t.Cleanup(server.Close)
	return server
}

func TestReadmeFromAPackage(t *testing.T) {
	needFluentBit(t)
	for _, packager := range packagers {
		t.Run(packager, func(t *testing.T) {
			h := newHost(t)
			h.needPackager(packager)
			h.follow(lineFor(t, packager, readSteps(t).install))
			previewAndSend(h)
		})
	}
}

func TestReadmeFromTheArchive(t *testing.T) {
	needFluentBit(t)
	h := newHost(t)
	fromArchive := codeBlocks(t, "docs/deployment.md", "Without a package", 2)[0]
	h.run("cp dist/*.tar.gz dist/SHA256SUMS /root; cd /root\n" + fromArchive)
	previewAndSend(h)
}

// previewAndSend follows the README's steps 2 and 3.
func previewAndSend(h *host) {
	t := h.t
	t.Helper()
	steps := readSteps(t)
	server := startIntake(t)

	h.write("/etc/fluent-bit/datadog.conf", withURL(t, steps.config, server.URL()))
	h.follow(steps.preview)
	if requests := server.Stats().Requests; requests > 0 {
		t.Errorf("the preview made %d requests", requests)
	}

	h.follow(steps.send)
	h.await(func() bool { return server.Stats().Entries > 0 })
	if entry := string(server.Accepted()[0].Entries[0]); !strings.Contains(entry, `"message":"hello"`) {
		t.Errorf("the intake got %s", entry)
	}
	log := h.service.Log()
	if !strings.Contains(log, "version "+version(t)) || !strings.Contains(log, spoolPath) {
		t.Error("the log does not name this version and the spool's folder")
	}
	if strings.Contains(log, "warn]") || strings.Contains(log, "error]") {
		t.Error("the log has a warning or an error")
	}
	expectOutput(h, "stat -c %a /etc/fluent-bit/datadog-api-key", "600")
}

func TestUpgradeAndRollBackWithLogsWaiting(t *testing.T) {
	needFluentBit(t)
	if *previous == "" {
		skip(t, "name the object of release 0.2.0 with -previous, or run `make test-install`")
	}
	const recordsPerStart = 100
	h := newHost(t)
	h.needPackager("dpkg")
	server := startIntake(t)
	outage := intake.Always(intake.Reply{Status: http.StatusServiceUnavailable})
	installPrevious(h, server.URL())

	// Each start reads a file once, and has no DB, so only the spool can carry its records on.
	written := 0
	startWith := func(release, steps string) {
		t.Helper()
		var lines strings.Builder
		for range recordsPerStart {
			fmt.Fprintf(&lines, "{\"n\":%d}\n", written)
			written++
		}
		file := fmt.Sprintf("/var/log/app-%d.log", written)
		h.write(file, lines.String())
		h.write("/etc/fluent-bit/input.conf", fluentbit.Indent("[INPUT]\n Name tail\n Read_from_Head On\n Parser json\n Path "+file))
		h.follow(steps)
		h.await(func() bool { return strings.Contains(h.service.Log(), "version "+release) })
		h.await(func() bool { return spooledEntries(h) == written-server.Stats().Entries })
	}
	upgrade := lineFor(t, "dpkg", readSteps(t).install) + "\n" + codeBlocks(t, "docs/deployment.md", "Upgrade", 1)[0]
	rollBack := codeBlocks(t, "docs/deployment.md", "Roll back", 1)[0]
	recoverIntake := func() {
		t.Helper()
		server.SetFault(nil)
		h.await(func() bool { return server.Stats().Entries >= written && spooledEntries(h) == 0 })
		tally, err := server.Tally(written)
		check(t, err)
		check(t, tally.Err())
	}

	server.SetFault(outage)
	startWith("0.2.0", "sudo systemctl restart fluent-bit")
	startWith(version(t), upgrade)
	recoverIntake()

	server.SetFault(outage)
	startWith(version(t), "sudo systemctl restart fluent-bit")
	startWith("0.2.0", rollBack)
	recoverIntake()
}

// installPrevious puts release 0.2.0 where its README said.
func installPrevious(h *host, url string) {
	h.t.Helper()
	object, err := os.ReadFile(*previous)
	check(h.t, err)
	h.write("/fluent-bit/lib/out_datadog_logs.so", string(object))
	h.write("/etc/fluent-bit/plugins.conf", "[PLUGINS]\n    Path /fluent-bit/lib/out_datadog_logs.so\n")
	h.write("/etc/fluent-bit/parsers.conf", "[PARSER]\n    Name json\n    Format json\n")
	h.write("/etc/fluent-bit/datadog-api-key", intake.Key)
	h.write("/etc/fluent-bit/fluent-bit.conf", "@INCLUDE input.conf\n"+fluentbit.Indent(`
		[SERVICE]
			Grace 1
			Plugins_File plugins.conf
			Parsers_File parsers.conf
		[OUTPUT]
			Name datadog_logs
			Match *
			apikey_file /etc/fluent-bit/datadog-api-key
			spool_path `+spoolPath+`
			url `+url))
}

// spooledEntries adds up the counts in the names of the spool's batches.
func spooledEntries(h *host) int {
	h.t.Helper()
	batches, err := filepath.Glob(h.path(spoolPath + "/section-*/2*.json.gz"))
	check(h.t, err)
	total := 0
	for _, batch := range batches {
		_, counts, _ := strings.Cut(filepath.Base(batch), "_")
		var entries int
		_, err := fmt.Sscanf(counts, "%d", &entries)
		check(h.t, err)
		total += entries
	}
	return total
}
