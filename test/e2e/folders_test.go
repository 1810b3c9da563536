package e2e

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"datadoglogs/test/fluentbit"
	"datadoglogs/test/intake"
	rec "datadoglogs/test/records"
)

var previous = flag.String("previous", "", "the shared object of release 0.2.0")

func TestUpgradeAndRollbackKeepTheSpool(t *testing.T) {
	if *previous == "" {
		t.Skip("name the object of release 0.2.0 with -previous")
	}
	needFluentBit(t)
	first, second := slowIntake(t), slowIntake(t)
	keyFile := "apikey_file " + writeFile(t, t.TempDir(), "key", []byte(intake.Key))
	setup := onDisk(fluentbit.Setup{Dir: t.TempDir(), Service: "Grace 1", Outputs: section("url "+first.URL(), keyFile, "header X-A b") + section("url "+second.URL(), keyFile)})
	sent := 0
	for _, order := range [][]string{{*previous, *plugin}, {*plugin, *previous}, {*previous, *plugin, *previous, *plugin}} {
		for i, object := range order {
			isLast := i == len(order)-1
			for _, server := range []*intake.Server{first, second} {
				awaitIdle(t, server)
				server.SetFault(map[bool]intake.Fault{false: unavailable()}[isLast])
			}
			setup.Plugin = object
			h := start(t, setup)
			h.send("app", rec.Numbered(sent, 2500))
			sent += 2500
			h.awaitMetric(2*2500, "fluentbit_output_proc_records_total")
			if !isLast {
				h.stop()
				continue
			}
			h.awaitEntries(second, sent)
			h.expectEachOnce(first, sent)
			check(t, tally(t, second, sent).Err())
		}
	}
}

func TestRollingUpdateReplacesARevokedKey(t *testing.T) {
	needFluentBit(t)
	server, path := slowIntake(t), "spool_path "+t.TempDir()
	first := start(t, fluentbit.Setup{Service: "Grace 1", Outputs: section("url "+server.URL(), "apikey revoked", path)})
	first.send("app", rec.Numbered(0, 3000))
	first.awaitWaiting(3000)
	second := start(t, fluentbit.Setup{Outputs: outputTo(server, path)})
	second.awaitLog("another process")
	first.stop()
	second.expectEachOnce(server, 3000)
}

func TestDefaultPlacesAreStillFoundAfterSpoolPathIsAdded(t *testing.T) {
	needFluentBit(t)
	server := slowIntake(t)
	h := leaveSpool(t, server, 2000)
	h.setup.Outputs = outputTo(server, "spool_path ${DIR}/spool")
	start(t, h.setup).expectEachOnce(server, 2000)

	server = slowIntake(t)
	server.SetFault(unavailable())
	h = start(t, tailSetup(t, tailDB, 2000, outputTo(server)))
	h.awaitWaiting(2000)
	h.stop()
	awaitIdle(t, server)
	server.SetFault(nil)
	h.setup.Outputs = outputTo(server, "spool_path ${DIR}/spool")
	start(t, h.setup).expectEachOnce(server, 2000)
}

func TestRecordThatAPowerLossHasEmptied(t *testing.T) {
	needFluentBit(t)
	server := slowIntake(t)
	h := leaveSpool(t, server, 2000)
	folder, unchanged := h.folders()[0], h.setup
	check(t, os.Truncate(filepath.Join(folder, "section.json"), 0))

	// The folder's name tells only an unchanged section that it is the owner.
	h.setup.Outputs = outputTo(server, "Alias new")
	h = start(t, h.setup)
	h.awaitMetric(2000, orphanedEntries)
	h.stop()
	h.expectComplaints("folder=" + folder)
	start(t, unchanged).expectEachOnce(server, 2000)
}

func TestSpoolPathThatIsALinkToTheStorage(t *testing.T) {
	needFluentBit(t)
	server, dir := slowIntake(t), t.TempDir()
	check(t, errors.Join(os.Mkdir(dir+"/storage", 0o700), os.Symlink("storage", dir+"/link")))
	server.SetFault(unavailable())
	setup := onDisk(fluentbit.Setup{Dir: dir, Service: "Grace 1\nstorage.delete_irrecoverable_chunks On", Outputs: outputTo(server, "spool_path ${DIR}/link")})
	h := start(t, setup)
	h.send("app", rec.Numbered(0, 2000))
	h.awaitWaiting(2000)
	h.stop()
	awaitIdle(t, server)
	server.SetFault(nil)
	start(t, setup).expectEachOnce(server, 2000)
}

func TestDeletedRootIsUsedByOneProcess(t *testing.T) {
	needFluentBit(t)
	server, root := slowIntake(t), filepath.Join(t.TempDir(), "spool")
	server.SetFault(unavailable())
	setup := fluentbit.Setup{Outputs: outputTo(server, "spool_path "+root)}
	first := start(t, setup)
	first.awaitLog("wait in ")
	check(t, os.RemoveAll(root))
	first.send("app", rec.Numbered(0, 100))
	first.awaitWaiting(100)
	second := start(t, setup)
	second.awaitLog("another process uses the spool")
	server.SetFault(nil)
	first.expectEachOnce(server, 100)
}

func TestFileSystemWithNoSizeIsUsable(t *testing.T) {
	needFluentBit(t)
	for kind, options := range map[string]string{"tmpfs": "size=0", "ramfs": ""} {
		dir, server := t.TempDir(), slowIntake(t)
		if err := syscall.Mount(kind, dir, kind, 0, options); err != nil {
			t.Skip("cannot mount a disk: ", err)
		}
		t.Cleanup(func() { check(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
		server.SetFault(unavailable())
		h := startWith(t, outputTo(server, "spool_path "+dir))
		h.send("app", rec.Numbered(0, 100))
		h.awaitWaiting(100)
		server.SetFault(nil)
		h.expectEachOnce(server, 100)
	}
}

func TestDiskThatHangsHoldsUpNeitherReloadsNorAnExit(t *testing.T) {
	needFluentBit(t)
	server, root := slowIntake(t), t.TempDir()
	h := start(t, fluentbit.Setup{Service: "Hot_Reload On\nGrace 3", Outputs: outputTo(server, "spool_path "+root) + archive})
	h.awaitLog("wait in ")
	// Each use of the spool begins at its lock, and to open a pipe with no writer never returns.
	check(t, syscall.Mkfifo(root+"/pipe", 0o600))
	check(t, os.Rename(root+"/pipe", root+"/.lock"))

	for range 2 {
		server.SetFault(unavailable())
		failures := server.Stats().Statuses[503]
		h.feed(short, 1, 100, 2)
		h.awaitMetric(200, "fluentbit_output_proc_records_total", `"archive"`)
		h.await("a failure", func() bool { return server.Stats().Statuses[503] > failures })
		server.SetFault(nil)
		h.reload()
	}
	check(t, tally(t, server, h.sent).Err())
	server.SetFault(unavailable())
	h.feed(short, 1, 77, 1)
	h.stopWithin(exitLimit)
	expectText(t, h.Log(), "records=77")
}

func TestFolderThatCannotBeReadCostsNoOtherLog(t *testing.T) {
	needFluentBit(t)
	server := slowIntake(t)
	h := leaveSpool(t, server, 2000)
	// Permissions would not stop root, so a folder takes the place of a file.
	broken := filepath.Join(h.spool(), "section-1")
	check(t, os.MkdirAll(filepath.Join(broken, "section.json"), 0o700))
	batch := h.batches()[0]
	writeFile(t, broken, filepath.Base(batch), nil)
	check(t, errors.Join(os.Remove(batch), os.Mkdir(batch, 0o700)))

	h = start(t, h.setup)
	h.awaitMetric(1000, orphanedEntries)
	h.awaitEntries(server, 1000)
	h.awaitLog("a file in the spool cannot be read")
	expectText(t, strings.Join(h.complaints(), "\n"), "a folder of the spool cannot be read", "let Fluent Bit's user read", "folder="+broken, batch)
}
