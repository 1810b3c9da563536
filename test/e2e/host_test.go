package e2e

import (
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"datadoglogs/test/fluentbit"
	"datadoglogs/test/intake"
	rec "datadoglogs/test/records"
)

const (
	// engineStarted must be in the log before a reload, or it is taken for that reload's end.
	engineStarted = "[sp] stream processor started"

	input      = fluentbit.ForwardInput
	reloadable = "[SERVICE]\nFlush 0.2\nHot_Reload On\nHTTP_Server On\nHTTP_Listen ${IP}\nHTTP_Port " + fluentbit.MetricsPort + "\n"
)

func (h *host) expectExit(code int, texts ...string) {
	h.t.Helper()
	// A failed start ends with any code but 0.
	if got, err := h.Wait(patience); err != nil || got < 0 || min(got, 1) != code {
		h.t.Errorf("exit code %d, %v", got, err)
	}
	expectText(h.t, h.Log(), texts...)
}

func dryRun(t *testing.T, f form, sections string, env ...string) *host {
	t.Helper()
	setup := f.setup(t, t.TempDir(), sections)
	setup.Args, setup.Env = append(setup.Args, "--dry-run"), env
	return launch(t, setup)
}

func TestFlushOnShutdownLosesNothing(t *testing.T) {
	inForms(t, func(t *testing.T, f form) {
		if !hostAtLeast(t, "4.0.3") {
			t.Skip("this Fluent Bit has no such setting")
		}
		// With a small spool, chunks are still open when they are unmapped, and when the grace period ends.
		for _, lines := range []string{"", "spool_limit 100K", "spool_limit 100K\ncompress none"} {
			server := slowIntake(t)
			server.SetFault(silent())
			setup := f.setup(t, t.TempDir(), "[SERVICE]\nFlush 0.2\nGrace 4\nstorage.path ${DIR}/storage\nstorage.backlog.flush_on_shutdown On\n"+
				input+"storage.type filesystem\n"+outputTo(server, "max_in_flight 4", lines))
			h := start(t, setup)
			h.feed(rec.Kubernetes, 30, 5000, 1)
			h.awaitInFlight(server, 1)
			time.AfterFunc(1500*time.Millisecond, func() { server.SetFault(nil) })
			h.stop()
			log, sent := h.Log(), h.sent
			h = start(t, setup)
			h.await("every record", func() bool { return server.Stats().Entries >= sent && len(tally(t, server, sent).Missing) == 0 })
			t.Logf("%q: %d twice", lines, len(tally(t, server, sent).Twice))
			if strings.Contains(log+h.Log(), "corrupt") {
				t.Error("a chunk was called corrupt")
			}
		}
	}, classic, yaml)
}

func TestValuesThatFluentBitWouldMisreadStopTheStart(t *testing.T) {
	inForms(t, func(t *testing.T, f form) {
		const valid = "url http://127.0.0.1:9\napikey " + intake.Key + "\n"
		for lines, want := range map[string]string{
			"apikey a\nHost ${UNSET}":                      "host: the value is empty",
			valid + "Port ${UNSET}":                        "port: the value is empty",
			valid + "TLS ${UNSET}":                         "tls: the value is empty",
			valid + "tls.ca_file ${UNSET}":                 "tls.ca_file: the value is empty",
			valid + "proxy ${UNSET}":                       "proxy: the value is empty",
			"apikey a\nurl http://127.0.0.1:9${UNSET}":     "url: ${UNSET} is empty",
			valid + "header Authorization Bearer ${UNSET}": "header: ${UNSET} is empty",
			valid + "Match ${UNSET}":                       "match: the value is empty",
			valid + "Match_Regex (app":                     "match_regex: not a regular expression",
			valid + "Port abc":                             `port: "abc" is not a whole number`,
			valid + "TLS on":                               "TLS: it means https, but url means http",
			valid + "dd_source nginx # web":                "dd_source: a comment after a value",
			"url http://127.0.0.1:9\napikey $key":          "apikey: the value starts with a variable",
		} {
			launch(t, f.setup(t, t.TempDir(), input+section(lines))).expectExit(1, want)
		}
	}, classic, yaml, commandLine)
}

func TestQuotedPortAndRetryLimitNone(t *testing.T) {
	inForms(t, func(t *testing.T, f form) {
		server := slowIntake(t)
		name, port, _ := net.SplitHostPort(server.Address())
		h := start(t, f.setup(t, t.TempDir(), input+section("Host "+name, `Port "`+port+`"`, "TLS off", "apikey "+intake.Key, "Retry_Limit none")))
		h.send("app", rec.Numbered(0, 10))
		h.expectEachOnce(server, 10)
		if strings.Contains(h.Log(), "entries are dropped after") {
			t.Error("retries have a limit")
		}
	}, classic, yaml, commandLine)
}

func TestDryRunReportsEveryFaultAndSendsNothing(t *testing.T) {
	inForms(t, func(t *testing.T, f form) {
		server := slowIntake(t)
		const dummy = "[INPUT]\nName dummy\n"
		good := outputTo(server, "dd_tags team:${TEAM}", "Host ${INTAKE}")
		env := []string{"TEAM=a", "INTAKE=" + server.Address()}
		dryRun(t, f, dummy+good, env...).expectExit(0)
		dryRun(t, f, dummy+outputTo(server, "dd_servce x")).expectExit(1, "did you mean dd_service?")
		dryRun(t, f, dummy+outputTo(server, "compress gzp", "Port abc")+good+archive+outputTo(server, "Alias last", "site ${UNSET}"), env...).
			expectExit(1, "section 1] compress: ", "section 1] port: ", "last] site: the value is empty")
		if stats := server.Stats(); stats.Connections > 0 {
			t.Errorf("%+v", stats)
		}

		dryRun(t, f, dummy+outputTo(server), "DATADOG_LOGS_TEST_KEYS=enabled").expectExit(1, "DATADOG_LOGS_TEST_KEYS: write on or off")
		const testKeys = "DATADOG_LOGS_TEST_KEYS=on"
		dryRun(t, f, dummy+outputTo(server), testKeys).expectExit(0)
		dryRun(t, f, dummy+outputTo(server)+section("url "+server.URL(), "apikey revoked")+section("url http://127.0.0.1:9", "apikey a"), testKeys).
			expectExit(1, "section 2] apikey: Datadog refuses the API key", "section 3] apikey: it could not be tested")
		if stats := server.Stats(); stats.Validations != 3 || stats.Requests > 0 {
			t.Errorf("%+v", stats)
		}
	}, classic, yaml, commandLine)
}

func TestTypoAtAReloadKeepsTheLastGoodSettings(t *testing.T) {
	inForms(t, func(t *testing.T, f form) {
		first, second, dir := slowIntake(t), slowIntake(t), t.TempDir()
		write := func(sections ...string) fluentbit.Setup {
			return f.setup(t, dir, reloadable+input+strings.Join(sections, ""))
		}
		h := start(t, write(outputTo(first, "dd_service good"), outputTo(second)))
		for typo, want := range map[string]string{"dd_servce x": "dd_servce", "compress gzp": "did you mean gzip?", "Host ${UNSET}": "host: the value is empty"} {
			write(outputTo(second), outputTo(first, "dd_service new", typo))
			if want == "dd_servce" && hostAtLeast(t, "5.1.1") {
				// The config map makes Fluent Bit keep its whole configuration.
				h.Signal(syscall.SIGHUP)
				h.awaitLog("Reloading is halted")
				time.Sleep(time.Second)
			} else {
				h.reload()
				h.awaitMetric(1, "fluentbit_datadog_logs_settings_stale")
			}
			h.awaitLog(want)
			h.feed(short, 1, 10, 1)
			h.awaitEntries(first, h.sent)
		}
		write(outputTo(first, "dd_service mended"), outputTo(second))
		h.reload()
		h.awaitMetric(0, "fluentbit_datadog_logs_settings_stale")
		h.feed(short, 1, 1, 1)
		h.expectEachOnce(first, h.sent)
		check(t, tally(t, second, h.sent).Err())
		for i, entry := range entriesAt(t, first) {
			expectMembers(t, entry, map[string]string{"service": map[bool]string{true: "mended", false: "good"}[i == 30]})
		}
	}, classic, yaml)
}

func TestNewSectionWithATypoGetsNoOthersSettings(t *testing.T) {
	needFluentBit(t)
	server := slowIntake(t)
	h := start(t, fluentbit.Setup{Service: "Hot_Reload On", Outputs: outputTo(server, "Match a", "Alias a")})
	h.setup.Outputs = section("Match b", "Alias b", "url "+server.URL(), "apikey other", "compress gzp")
	_, err := h.setup.Write()
	check(t, err)
	h.Signal(syscall.SIGHUP)
	_, err = h.Wait(patience)
	check(t, err)
	if strings.Contains(h.Log(), "last good") {
		t.Error("the section was given another's settings")
	}
}

func TestFIPSModeNeedsGosOwn(t *testing.T) {
	needFluentBit(t)
	sections := "[SERVICE]\nsecurity.fips_mode On\n" + input + section("url http://127.0.0.1:9", "apikey a")
	refused := dryRun(t, classic, sections)
	refused.expectExit(1, "set GODEBUG=fips140=on")
	if !strings.Contains(refused.Log(), "failed to load OpenSSL FIPS provider") {
		dryRun(t, classic, sections, "GODEBUG=fips140=on").expectExit(0)
	}

	authority := intake.NewAuthority()
	server := startIntake(t, intake.Config{Listen: "127.0.0.1:0", TLS: authority.Issue("127.0.0.1").Server()})
	h := start(t, fluentbit.Setup{Env: []string{"GODEBUG=fips140=on"}, Outputs: outputTo(server, trusting(t, authority))})
	h.send("app", rec.Numbered(0, 10))
	h.expectEachOnce(server, 10)
}

func TestHelpDrawsNoComplaint(t *testing.T) {
	needFluentBit(t)
	h := launch(t, fluentbit.Setup{Args: []string{"-e", *plugin, "-o", "datadog_logs", "-h"}})
	h.expectExit(0)
	h.expectComplaints()
}

func TestStoragePathOnTheCommandLine(t *testing.T) {
	needFluentBit(t)
	setup := commandLine.setup(t, t.TempDir(), input+outputTo(slowIntake(t)))
	setup.Args = append(setup.Args, "-b", "storage")
	h := start(t, setup)
	h.awaitLog("wait in " + h.spool())
}

func TestFaultAtAReloadKeepsTheLastGoodSettingsOnlyForTheSameMatch(t *testing.T) {
	needFluentBit(t)
	for name, c := range map[string]struct {
		good, faulty string
		runsOn       bool
	}{
		"the same Match":     {"Match public.*", "Match public.*\ncompress gzp", true},
		"the same regex":     {"Match_Regex ^public", "Match_Regex ^public\nAlias new\nsite ${UNSET}", true},
		"blocking":           {"Match public.*\nflush_mode block", "Match public.*\nflush_mode block\nworkers 4 # more", true},
		"a comment":          {"Match public.*", "Match public.* # app", false},
		"quotes":             {"Match public.*", `Match "public.*"`, false},
		"unset":              {"Match public.*", "Match ${UNSET}", false},
		"a wider Match":      {"Match public.*", "Match *\ncompress gzp", false},
		"a regex beside it":  {"Match public.*", "Match public.*\nMatch_Regex .*\ncompress gzp", false},
		"a regex that fails": {"Match_Regex ^public", "Match_Regex ^(public", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := slowIntake(t)
			address := "[OUTPUT]\nName datadog_logs\nurl " + server.URL() + "\napikey " + intake.Key + "\n"
			h := start(t, fluentbit.Setup{Service: "Hot_Reload On", Outputs: address + c.good})
			h.awaitLog(engineStarted)
			if !c.runsOn {
				h.setup.Outputs = address + c.faulty
				_, err := h.setup.Write()
				check(t, err)
				h.Signal(syscall.SIGHUP)
				h.expectExit(1, "error] [output:datadog_logs:")
				return
			}
			h.reloadWith(address + c.faulty)
			h.send("private.app", rec.Numbered(10, 5))
			h.send("public.app", rec.Numbered(0, 10))
			h.expectEachOnce(server, 10)
			expectText(t, h.Log(), "last good settings")
		})
	}
}

// With a line `TLS on`, Fluent Bit loads these files itself, and a fault ends it as for any output.
func TestWrongTLSSettingAtAReloadKeepsTheLastGoodSettings(t *testing.T) {
	needFluentBit(t)
	authority := intake.NewAuthority()
	server := startIntake(t, intake.Config{Listen: "127.0.0.1:0", TLS: authority.Issue("127.0.0.1").Server()})
	h := start(t, fluentbit.Setup{Service: "Hot_Reload On", Outputs: outputTo(server, trusting(t, authority))})
	h.awaitLog(engineStarted)
	for i, faults := range []string{"tls.ca_file /absent", "tls.crt_file /absent\ntls.key_file /absent\ntls.min_version 1.2"} {
		h.reloadWith(archive, outputTo(server, faults))
		h.await("the fault", func() bool { return strings.Count(h.Log(), "last good settings") > i })
		h.feed(short, 1, 10, 1)
	}
	h.expectEachOnce(server, h.sent)
}

func TestQuotesAroundFluentBitsOwnKeys(t *testing.T) {
	needFluentBit(t)
	authority := intake.NewAuthority()
	server := startIntake(t, intake.Config{Listen: "127.0.0.1:0", TLS: authority.Issue("127.0.0.1").Server()})
	quoted := `tls.ca_file "` + writeFile(t, t.TempDir(), "ca.pem", authority.PEM) + `"`
	h := startWith(t, outputTo(server, `Alias "dd"`, quoted, "tls.min_version 1.2"))
	h.send("app", rec.Numbered(0, 10))
	h.expectEachOnce(server, 10)
	h.expectComplaints("alias: Fluent Bit takes the quotes")

	launch(t, fluentbit.Setup{Outputs: outputTo(server, `Match "a*"`, `Match_Regex '^b'`)}).expectExit(1, "match: Fluent Bit takes the quotes", "match_regex: Fluent Bit takes the quotes")
	// With TLS on, Fluent Bit reads these before the plugin can.
	dryRun(t, classic, input+outputTo(server, "TLS on", quoted, "tls.min_version 1.2")).expectExit(1, "tls.ca_file: ", "quotes", "tls.min_version: ")
}

func TestYAMLValueThatIsNoTextStopsTheStart(t *testing.T) {
	needFluentBit(t)
	for _, line := range []string{"site: {{ .Values.site }}", "mask:\n        email: true", "host: []", "proxy: []", "proxy: null"} {
		setup := yaml.setup(t, t.TempDir(), input+section("url http://127.0.0.1:9", "apikey a"))
		path := setup.Args[len(setup.Args)-1]
		text, err := os.ReadFile(path)
		check(t, err)
		check(t, os.WriteFile(path, append(text, "      "+line+"\n"...), 0o600))
		h := launch(t, setup)
		if code, err := h.Wait(10 * time.Second); err != nil || code <= 0 {
			t.Errorf("%s: exit code %d, %v", line, code, err)
		}
		key, _, _ := strings.Cut(line, ":")
		expectText(t, h.Log(), key)
	}
}

func TestRepeatedKeysAllCount(t *testing.T) {
	needFluentBit(t)
	server := slowIntake(t)
	h := launch(t, fluentbit.Setup{Outputs: outputTo(server, "mask_pattern first", "mask_pattern second", "dd_tags a:1", "dd_tags b:2", "header X-A 1", "header X-A 2")})
	h.send("app", rec.Events(`{"log":"first second"}`))
	h.awaitEntries(server, 1)
	expectMembers(t, entriesAt(t, server)[0], map[string]string{"message": "[REDACTED] [REDACTED]", "ddtags": "a:1,b:2"})
	if values := server.Accepted()[0].Header["X-A"]; len(values) != 2 {
		t.Error(values)
	}
}
