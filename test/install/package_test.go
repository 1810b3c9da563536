package install

import (
	"debug/elf"
	"fmt"
	"os"
	"strings"
	"testing"
)

var packagers = []string{"dpkg", "rpm"}

func debName(t *testing.T, arch string) string {
	t.Helper()
	return fmt.Sprintf("fluent-bit-datadog-logs_%s-1_%s.deb", version(t), arch)
}

var architectures = []struct {
	name, rpmName string
	machine       elf.Machine
}{
	{"amd64", "x86_64", elf.EM_X86_64},
	{"arm64", "aarch64", elf.EM_AARCH64},
}

func TestChecksumsCoverEveryFile(t *testing.T) {
	h := newHost(t)
	output := h.run("cd dist; sha256sum --check SHA256SUMS")
	for _, suffix := range []string{".tar.gz", ".deb", ".rpm"} {
		if strings.Count(output, suffix+": OK") != len(architectures) {
			t.Errorf("want one %s for each architecture:\n%s", suffix, output)
		}
	}
}

func TestDebContents(t *testing.T) {
	for _, arch := range architectures {
		t.Run(arch.name, func(t *testing.T) {
			h := newHost(t)
			h.needPackager("dpkg")
			file := "dist/" + debName(t, arch.name)
			expectOutput(h, "dpkg-deb --field "+file+" Architecture", arch.name)
			expectOutput(h, "dpkg-deb --field "+file+" Depends", "fluent-bit (>= 3.2.3)")
			expectOutput(h, "dpkg-deb --control "+file+" /tmp/control; find /tmp/control -type f -size +0 -printf '%f\n' | sort", "control\nmd5sums")
			h.run("dpkg-deb --extract " + file + " /tmp/contents")
			expectContents(h, arch.machine)
		})
	}
}

func TestRPMContents(t *testing.T) {
	for _, arch := range architectures {
		t.Run(arch.name, func(t *testing.T) {
			h := newHost(t)
			h.needPackager("rpm")
			file := fmt.Sprintf("dist/fluent-bit-datadog-logs-%s-1.%s.rpm", version(t), arch.rpmName)
			expectOutput(h, "rpm -qp --queryformat '%{ARCH}' "+file, arch.rpmName)
			expectOutput(h, "rpm -qp --requires "+file+" | grep -v rpmlib", "fluent-bit >= 3.2.3")
			expectOutput(h, "rpm -qp --scripts "+file, "")
			h.run("mkdir /tmp/contents; rpm2archive - < " + file + " | tar -xz -C /tmp/contents")
			expectContents(h, arch.machine)
		})
	}
}

func expectOutput(h *host, script, want string) {
	h.t.Helper()
	if got := strings.TrimSpace(h.run(script)); got != want {
		h.t.Errorf("%s: got %q, want %q", script, got, want)
	}
}

// expectContents checks a package that is unpacked in /tmp/contents.
func expectContents(h *host, machine elf.Machine) {
	h.t.Helper()
	expectOutput(h, "cd /tmp/contents; find . ! -type d ! -path '."+docPath+"/*'", "."+pluginPath)
	expectOutput(h, "ls /tmp/contents", "opt\nusr")
	expectOutput(h, "find /tmp/contents -mindepth 1 ! -perm 644 ! -perm 755", "")
	for _, name := range []string{"README.md", "CHANGELOG.md", "docs/deployment.md", "docker/alerts.yaml", "licenses/go/LICENSE"} {
		if _, err := os.Stat(h.path("/tmp/contents" + docPath + "/" + name)); err != nil {
			h.t.Error(err)
		}
	}
	object, err := elf.Open(h.path("/tmp/contents" + pluginPath))
	check(h.t, err)
	defer object.Close()
	if object.Machine != machine {
		h.t.Errorf("the plugin is built for %s, want %s", object.Machine, machine)
	}
}

func TestPackagesLeaveConfigurationAndSpoolAlone(t *testing.T) {
	const snapshot = `find /etc /var/lib/fluent-bit* /opt/fluent-bit/plugins/other.so -type f -printf '%p %m %i %T@ ' -exec sha256sum {} \; | sort`
	// Both tools treat the same version's second installation as an upgrade.
	again := map[string]string{"dpkg": "", "rpm": " --replacepkgs"}
	for _, packager := range packagers {
		t.Run(packager, func(t *testing.T) {
			h := newHost(t)
			h.needPackager(packager)
			h.write("/etc/fluent-bit/datadog.conf", "the user's output")
			h.write("/etc/fluent-bit/datadog-api-key", "the user's key")
			h.write("/etc/default/fluent-bit", "the user's variables")
			h.write("/opt/fluent-bit/plugins/other.so", "another plugin")
			h.write(spoolPath+"/section-1/batch.json", "logs that wait")
			h.write("/var/lib/fluent-bit/.datadog_logs/section-1/batch.json", "logs that wait under storage.path")
			before := strings.TrimSpace(h.run(snapshot))

			install := lineFor(t, packager, readSteps(t).install)
			remove := lineFor(t, packager, codeBlocks(t, "docs/deployment.md", "Remove it", 1)[0])
			for _, step := range []string{install, install + again[packager], remove} {
				h.run(step)
				expectOutput(h, snapshot, before)
				_, err := os.Stat(h.path(pluginPath))
				if installed := err == nil; installed == (step == remove) {
					t.Errorf("after %q, the plugin is installed: %t", step, installed)
				}
			}
			expectOutput(h, "ls -A /usr/share/doc", "")
		})
	}
}
