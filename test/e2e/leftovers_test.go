package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"datadoglogs/test/fluentbit"
)

func TestJobThatBlocksKeepsItsLogsForTheNextRun(t *testing.T) {
	needFluentBit(t)
	const lines = 3000
	server := slowIntake(t)
	server.SetFault(unavailable())
	setup := tailSetup(t, tailJob, lines, outputTo(server, "flush_mode block"))
	setup.Service += "\nGrace 2"
	launch(t, setup).expectExit(0, "stopped with entries in the spool")
	awaitIdle(t, server)
	server.SetFault(nil)
	launch(t, setup).expectExit(0)
	check(t, tally(t, server, lines).Err())
}

func TestReloadThatEndsFluentBitSaysWhatIsLost(t *testing.T) {
	needFluentBit(t)
	server := slowIntake(t)
	server.SetFault(unavailable())
	h := start(t, fluentbit.Setup{Service: "Hot_Reload On", Outputs: outputTo(server)})
	h.feed(short, 1, 100, 1)
	h.awaitWaiting(100)
	h.setup.Outputs = outputTo(server, "Match other", "compress nope")
	_, err := h.setup.Write()
	check(t, err)
	h.Signal(syscall.SIGHUP)
	h.expectExit(1, "which are lost", "entries=100")
}

func TestLogsBelongToTheKeyThatIsInItsFileNow(t *testing.T) {
	skipWithoutFluentBit(t)
	eachWayToEdit(t, func(t *testing.T, setup fluentbit.Setup, restart bool) {
		e := startEditor(t, setup, team{match: "shop.*", key: "OLD", keyFile: "key"})
		e.server.SetFault(nil)
		writeFile(t, e.dir, "key", []byte("NEW"))
		e.teams[0].key = "NEW"
		time.Sleep(1100 * time.Millisecond)
		e.server.SetFault(unavailable())
		e.log("shop.x")
		e.edit(restart, team{match: "other", key: "OLD"}, team{match: "shop.x", key: "NEW", keyFile: "key"})
		if arrivals, _ := e.recover(); len(arrivals[0]) != 1 || arrivals[0][0] != "NEW" {
			t.Errorf("the log went to %v", arrivals)
		}
	})
}

func TestLogsBesideARemovedDBAreOrphans(t *testing.T) {
	needFluentBit(t)
	server := slowIntake(t)
	server.SetFault(unavailable())
	setup := tailSetup(t, tailDB, 100, outputTo(server))
	setup.Service += "\nGrace 1"
	h := start(t, setup)
	h.awaitWaiting(100)
	h.stop()
	check(t, os.Remove(filepath.Join(setup.Dir, "app.log")))
	setup.Inputs = strings.Replace(tailDB, "tail.db", "other.db", 1)
	h = start(t, setup)
	h.awaitLog("beside a DB that no input has")
	h.awaitMetric(100, "fluentbit_datadog_logs_orphaned_entries")
}
