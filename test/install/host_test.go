// Package install tests the files of `make dist`, and the manual's steps for a host.
// Everything is installed into a scratch root, inside a private mount namespace.
package install

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"datadoglogs/test/fluentbit"
	"datadoglogs/test/intake"
)

var (
	strict   = flag.Bool("strict", false, "fail where a test would be skipped")
	previous = flag.String("previous", "", "the shared object of release 0.2.0")
)

const (
	pluginPath = "/opt/fluent-bit/plugins/out_datadog_logs.so"
	docPath    = "/usr/share/doc/fluent-bit-datadog-logs"
	spoolPath  = "/var/lib/fluent-bit-spool"

	// unitCommand is what the systemd unit in Fluent Bit's packages runs, as root and in "/".
	unitCommand = "/opt/fluent-bit/bin/fluent-bit -c /etc/fluent-bit/fluent-bit.conf"

	// timeout ends a wait that only something stuck would reach.
	timeout = time.Minute
)

// initialFiles stand for a host on which Fluent Bit's package has just been installed.
var initialFiles = map[string]string{
	"/etc/passwd":                    "root:x:0:0::/root:/bin/sh\n",
	"/etc/group":                     "root:x:0:\n",
	"/opt/fluent-bit/bin/fluent-bit": "",
	"/etc/fluent-bit/plugins.conf":   "[PLUGINS]\n",
	"/etc/fluent-bit/fluent-bit.conf": fluentbit.Indent(
		"[SERVICE]\n flush 1\n plugins_file plugins.conf\n[INPUT]\n name cpu\n[OUTPUT]\n name stdout\n match *"),
	"/var/lib/dpkg/status": "Package: fluent-bit\nStatus: install ok installed\nVersion: 3.2.3\n" +
		"Architecture: all\nMaintainer: none\nDescription: an empty stand-in\n",
	"/var/lib/dpkg/info/fluent-bit.list": "/.\n/usr\n/usr/share\n/usr/share/doc\n", // folders that dpkg must not try to remove
	"/tmp/stand-in.spec": "Name: fluent-bit\nVersion: 3.2.3\nRelease: 1\nBuildArch: noarch\n" +
		"Summary: an empty stand-in\nLicense: none\n%description\n%files\n",
}

// A host is a scratch root, with at most one running Fluent Bit.
type host struct {
	t       *testing.T
	root    string
	service *fluentbit.Process
}

func newHost(t *testing.T) *host {
	t.Helper()
	needDist(t)
	if _, err := os.Readlink("/bin"); err != nil {
		skip(t, "the scratch root needs a system whose programs are all in /usr")
	}
	if output, err := exec.CommandContext(t.Context(), "unshare", "--map-root-user", "--mount", "true").CombinedOutput(); err != nil {
		skip(t, fmt.Sprintf("no private mount namespace: %v: %s", err, output))
	}
	t.Parallel()

	h := &host{t: t, root: t.TempDir()}
	for _, dir := range []string{"usr", "dist", "doc", "dev", "proc", "root", "var/tmp", "var/log", "var/lib/dpkg/updates"} {
		check(t, os.MkdirAll(h.path(dir), 0o755))
	}
	for _, dir := range []string{"bin", "sbin", "lib", "lib64"} {
		check(t, os.Symlink("usr/"+dir, h.path(dir)))
	}
	for path, content := range initialFiles {
		h.write(path, content)
	}
	t.Cleanup(func() {
		if h.service == nil {
			return
		}
		h.service.Kill()
		if t.Failed() {
			t.Log(h.service.Log())
		}
	})
	return h
}

func (h *host) path(inside string) string { return filepath.Join(h.root, inside) }

func (h *host) write(path, content string) {
	h.t.Helper()
	check(h.t, os.MkdirAll(filepath.Dir(h.path(path)), 0o755))
	check(h.t, os.WriteFile(h.path(path), []byte(content), 0o644))
}

// unshareArgs are the arguments of unshare that run a command on the host.
func (h *host) unshareArgs(command ...string) []string {
	h.t.Helper()
	binary, _ := fluentbit.Find() // empty if there is none
	dist, err := filepath.Abs("../../dist")
	check(h.t, err)
	return append([]string{"--map-root-user", "--mount", "sh", "testdata/enter.sh", h.root, dist, binary}, command...)
}

// run runs a script in a user's shell. Only that shell has the API key; the service does not.
func (h *host) run(script string) string {
	h.t.Helper()
	const standIns = `sudo() { "$@"; }; journalctl() { cat /var/log/journal; }; `
	ctx, cancel := context.WithTimeout(h.t.Context(), timeout)
	defer cancel()
	args := h.unshareArgs("HOME=/root", "DD_API_KEY="+intake.Key, "bash", "-ec", standIns+script)
	output, err := exec.CommandContext(ctx, "unshare", args...).CombinedOutput()
	if err != nil {
		h.t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

// follow runs a block of the manual command by command, and plays the part of systemd.
func (h *host) follow(block string) {
	h.t.Helper()
	for line := range strings.Lines(strings.ReplaceAll(block, "||\n", "||")) {
		line = strings.TrimSpace(line)
		if line == "sudo systemctl restart fluent-bit" {
			h.restart()
			continue
		}
		if strings.Contains(line, "journalctl") {
			// A busy machine can need longer than the manual's pause.
			h.await(func() bool { return strings.Contains(h.service.Log(), `"message"`) })
			h.write("/var/log/journal", h.service.Log())
		}
		h.run(line)
	}
}

func (h *host) restart() {
	h.t.Helper()
	if h.service != nil {
		h.service.Signal(syscall.SIGTERM)
		_, err := h.service.Wait(timeout)
		check(h.t, err)
	}
	service, err := fluentbit.Start(fluentbit.Setup{Binary: "unshare", Args: h.unshareArgs(strings.Fields(unitCommand)...)})
	check(h.t, err)
	h.service = service
}

func (h *host) await(condition func() bool) {
	h.t.Helper()
	check(h.t, h.service.Await(timeout, condition))
}

// needPackager makes sure that dpkg or rpm can be used, and that it knows of a Fluent Bit.
func (h *host) needPackager(packager string) {
	h.t.Helper()
	needProgram(h.t, packager)
	if packager == "rpm" {
		needProgram(h.t, "rpmbuild")
		h.run("rpmbuild -bb /tmp/stand-in.spec; rpm -U ~/rpmbuild/RPMS/noarch/*.rpm")
	}
}

func needProgram(t *testing.T, name string) {
	t.Helper()
	if _, err := exec.LookPath("/usr/bin/" + name); err != nil {
		skip(t, name+" is not installed")
	}
}

func needFluentBit(t *testing.T) {
	t.Helper()
	if _, err := fluentbit.Find(); err != nil {
		skip(t, "no Fluent Bit in FLUENT_BIT or on PATH")
	}
}

func needDist(t *testing.T) {
	t.Helper()
	if _, err := os.Stat("../../dist/SHA256SUMS"); err != nil {
		skip(t, "run `make dist` first")
	}
	if _, err := os.Stat("../../dist/" + debName(t, runtime.GOARCH)); err != nil {
		skip(t, "dist/ has no package of this version; run `make dist`")
	}
}

func skip(t *testing.T, reason string) {
	t.Helper()
	if *strict {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
