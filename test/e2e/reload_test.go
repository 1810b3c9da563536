package e2e

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"datadoglogs/test/fluentbit"
	"datadoglogs/test/intake"
	rec "datadoglogs/test/records"
)

// withAndWithoutStorage runs a test on a setup that can be reloaded.
func withAndWithoutStorage(t *testing.T, test func(t *testing.T, setup fluentbit.Setup)) {
	t.Helper()
	plain := fluentbit.Setup{Service: "Hot_Reload On"}
	for name, setup := range map[string]fluentbit.Setup{"memory": plain, "disk": onDisk(plain)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, setup)
		})
	}
}

// reloadWith replaces the outputs.
func (h *host) reloadWith(outputs ...string) {
	h.t.Helper()
	h.setup.Outputs = strings.Join(outputs, "")
	_, err := h.setup.Write()
	check(h.t, err)
	began := time.Now()
	h.reload()
	h.t.Logf("the reload took %s", time.Since(began))
}

func TestReloadInAnOutage(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode string) {
		withAndWithoutStorage(t, func(t *testing.T, setup fluentbit.Setup) {
			for _, fault := range []intake.Fault{unavailable(), silent()} {
				server := slowIntake(t)
				server.SetFault(fault)
				setup.Outputs = outputTo(server, mode)
				h := start(t, setup)
				for _, compression := range []string{"gzip", "zstd", "none"} {
					h.feed(short, 20, 300, 2)
					h.reloadWith(outputTo(server, mode, "compress "+compression))
				}
				server.SetFault(nil)
				h.expectEachOnce(server, h.sent)
			}
		})
	})
}

func TestReloadMendsAKeyOrAnAddress(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode string) {
		withAndWithoutStorage(t, func(t *testing.T, setup fluentbit.Setup) {
			wrongSite := slowIntake(t)
			wrongSite.SetFault(silent())
			for _, wrong := range []func(*intake.Server) string{
				func(server *intake.Server) string { return section(mode, "url "+server.URL(), "apikey wrong") },
				func(*intake.Server) string { return outputTo(wrongSite, mode) },
			} {
				server := slowIntake(t)
				setup.Outputs = wrong(server)
				h := start(t, setup)
				h.feed(short, 20, 300, 3)
				h.reloadWith(outputTo(server, mode))
				h.feed(short, 20, 300, 1)
				h.expectEachOnce(server, h.sent)
			}
		})
	})
}

func TestSectionsNeverGetEachOthersLogs(t *testing.T) {
	needFluentBit(t)
	withAndWithoutStorage(t, func(t *testing.T, setup fluentbit.Setup) {
		var servers []*intake.Server
		var sections []string
		for team := range 4 {
			server := slowIntake(t)
			server.SetFault(unavailable())
			servers, sections = append(servers, server), append(sections, outputTo(server, "Match team."+strconv.Itoa(team)))
		}
		setup.Outputs = sections[0] + sections[1] + sections[2]
		h := start(t, setup)
		for team := range 3 {
			h.send("team."+strconv.Itoa(team), rec.Numbered(0, 100+team))
		}
		h.awaitWaiting(303)

		// One is added in front, two are swapped, and one is removed.
		h.reloadWith(sections[3], sections[1], sections[0])
		h.awaitLog("no section owns")
		for _, server := range servers {
			server.SetFault(nil)
		}
		h.awaitEntries(servers[0], 100)
		h.awaitEntries(servers[1], 101)
		h.reloadWith(sections[2], sections[3])
		h.expectEachOnce(servers[2], 102)
		for team, sent := range []int{100, 101, 102, 0} {
			check(t, tally(t, servers[team], sent).Err())
		}
	})
}

func TestLogsInMemoryOutlastAReloadThatAddsStorage(t *testing.T) {
	needFluentBit(t)
	server := slowIntake(t)
	h := start(t, fluentbit.Setup{Service: "Hot_Reload On", Outputs: section("url "+server.URL(), "apikey wrong")})
	h.feed(short, 5, 100, 2)
	h.reloadWith(outputTo(server, "spool_path ${DIR}/spool"))
	h.feed(short, 5, 100, 1)
	h.expectEachOnce(server, h.sent)
}

func TestReloadEndsWithAFullSpool(t *testing.T) {
	needFluentBit(t)
	withAndWithoutStorage(t, func(t *testing.T, setup fluentbit.Setup) {
		server := slowIntake(t)
		setup.Outputs = section("url "+server.URL(), "apikey wrong", "spool_limit 100K")
		h := start(t, setup)
		h.feed(rec.Kubernetes, 10, 500, 4)
		h.awaitLog("the spool is full")
		h.reloadWith(outputTo(server))
		h.expectEachOnce(server, h.sent)
	})
}

func TestLogsInMemoryFollowTwoReloads(t *testing.T) {
	needFluentBit(t)
	server := slowIntake(t)
	wrong := section("url "+server.URL(), "apikey wrong")
	h := start(t, fluentbit.Setup{Service: "Hot_Reload On", Outputs: wrong})
	h.feed(short, 5, 100, 2)
	h.reloadWith(wrong + "spool_path ${DIR}/spool\n")
	h.awaitMetric(h.sent, "fluentbit_datadog_logs_waiting_entries")
	h.reloadWith(outputTo(server, "spool_path ${DIR}/spool"))
	h.expectEachOnce(server, h.sent)
	if strings.Contains(h.Log(), "no section owns") {
		t.Error("the logs were called orphans")
	}
}

func TestSectionAddedAfterAllWereRemovedGetsNoLogsOfOtherTags(t *testing.T) {
	needFluentBit(t)
	withAndWithoutStorage(t, func(t *testing.T, setup fluentbit.Setup) {
		old, other := slowIntake(t), slowIntake(t)
		old.SetFault(unavailable())
		setup.Outputs = outputTo(old)
		h := start(t, setup)
		h.send("app", rec.Numbered(1, 500))
		h.awaitWaiting(500)
		h.reloadWith(archive)
		h.reloadWith(outputTo(other, "Match app.*"))
		h.awaitLog("no section owns")
		h.feed(short, 1, 1, 1)
		h.expectEachOnce(other, 1)
	})
}

func TestMergedSectionsKeepTheirLogs(t *testing.T) {
	needFluentBit(t)
	withAndWithoutStorage(t, func(t *testing.T, setup fluentbit.Setup) {
		server := slowIntake(t)
		server.SetFault(unavailable())
		setup.Outputs = outputTo(server, "Match app.0") + outputTo(server, "Match app.1")
		h := start(t, setup)
		h.feed(short, 2, 100, 1)
		h.awaitWaiting(h.sent)
		h.reloadWith(outputTo(server))
		server.SetFault(nil)
		h.expectEachOnce(server, h.sent)
	})
}

func TestReloadMendsAProxy(t *testing.T) {
	needFluentBit(t)
	server, blackHole := slowIntake(t), slowIntake(t)
	blackHole.SetFault(silent())
	h := start(t, fluentbit.Setup{Service: "Hot_Reload On", Outputs: outputTo(server, "request_timeout 1h", "proxy "+blackHole.URL())})
	h.feed(short, 1, 100, 3)
	h.reloadWith(outputTo(server))
	h.expectEachOnce(server, h.sent)
}

func TestReloadsWithWorkersLeakNoThreads(t *testing.T) {
	needFluentBit(t)
	const workers, reloads = 8, 10
	server := slowIntake(t)
	h := start(t, fluentbit.Setup{Service: "Hot_Reload On", Outputs: outputTo(server, "flush_mode block", "workers "+strconv.Itoa(workers))})
	h.feed(short, 10, 10, 1)
	before := h.usage().Threads
	for range reloads {
		h.reload()
		h.feed(short, 10, 10, 1)
	}
	if after := h.usage().Threads; after > before+workers*reloads/4 {
		t.Errorf("%d threads have become %d", before, after)
	}
	h.expectEachOnce(server, h.sent)
}
