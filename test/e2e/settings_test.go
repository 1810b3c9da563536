package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"datadoglogs/test/fluentbit"
	"datadoglogs/test/intake"
	rec "datadoglogs/test/records"
)

func TestBadSettingsStopTheStart(t *testing.T) {
	needFluentBit(t)
	const valid = "url http://127.0.0.1:9\napikey " + intake.Key + "\n"
	for lines, want := range map[string]string{
		"url http://127.0.0.1:9":                        "apikey: missing",
		"url http://127.0.0.1:9\napi_key " + intake.Key: "api_key: unknown key; write apikey",
		"url http://127.0.0.1:9\napikey ${UNSET}":       "apikey: the value is empty",
		"apikey a\nsite ${UNSET}":                       "site: the value is empty",
		valid + "dd_servce web":                         "did you mean dd_service?",
		valid + "compress gzp":                          "did you mean gzip?",
		valid + "TLS of":                                "tls: write on or off",
		valid + "tls.verify flase":                      "tls.verify: write on or off",
		valid + "Host 127.0.0.2":                        "Host: it means 127.0.0.2, but url means 127.0.0.1",
		valid + "Port 10":                               "Port: it means 10, but url means 9",
		valid + "tls.key_passwd word":                   "tls.key_passwd: an encrypted key",
		valid + "tls.ciphers HIGH":                      "tls.ciphers: ",
		valid + "net.source_address here":               "net.source_address: ",
	} {
		h := launch(t, fluentbit.Setup{Outputs: section(lines)})
		h.expectExit(1, want)
	}
}

func TestStartUpLineSaysWhereLogsGo(t *testing.T) {
	needFluentBit(t)
	// No chunk matches, so nothing is sent.
	const idle = "Match nothing"
	h := start(t, fluentbit.Setup{Env: []string{"DD_API_KEY=" + intake.Key, "DD_SITE=us5.datadoghq.com"}, Outputs: section(idle) +
		section(idle, "site app.datadoghq.eu", "Retry_Limit 3", "net.io_timeout 5", "tls.debug 1") +
		section(idle, "Host http-intake.logs.ddog-gov.com", "TLS on", "Retry_Limit no_limits") +
		section(idle, "Log_Level error", "Alias quiet") +
		section(idle, "Retry_Limit 1", "Alias last")})
	h.awaitLog(":last]")
	const proxied = "/api/v2/logs through http://127.0.0.1:9; flushes park"
	expectText(t, h.Log(),
		"https://http-intake.logs.us5.datadoghq.com"+proxied+"\n",
		"https://http-intake.logs.datadoghq.eu"+proxied+"; entries are dropped after 2m0s of retries, as Retry_Limit sets retry_timeout\n",
		"no effect on this output: net.io_timeout, tls.debug\n",
		"https://http-intake.logs.ddog-gov.com"+proxied+"\n")
	if strings.Contains(h.Log(), ":quiet]") || !strings.Contains(h.Log(), "after 1m0s") {
		t.Error("Log_Level or a typed Retry_Limit of 1 was misread")
	}
}

func TestHostNamesAnotherIntakeAndDebugShowsNoSecret(t *testing.T) {
	needFluentBit(t)
	server, dir := slowIntake(t), t.TempDir()
	server.SetFault(intake.Sometimes(0.5, intake.Reply{Status: 403}))
	h := launch(t, fluentbit.Setup{Dir: dir, Service: "Log_Level debug\nLog_File ${DIR}/log", Outputs: section(
		hostAndPort(server), "TLS off", "apikey "+intake.Key, "net.source_address 127.0.0.77", "header X-Token hunter2", "header Host front.test")})
	h.send("app", rec.Numbered(0, 10_000))
	h.expectEachOnce(server, 10_000)
	log, err := os.ReadFile(filepath.Join(dir, "log"))
	check(t, err)
	expectText(t, string(log), "request status=202 entries=1000", "refuses the API key")
	for _, secret := range []string{intake.Key, "hunter2", "record 1"} {
		if strings.Contains(string(log), secret) {
			t.Errorf("the log holds %q", secret)
		}
	}
	if request := server.Accepted()[0]; !strings.HasPrefix(request.Peer, "127.0.0.77:") || request.Host != "front.test" {
		t.Errorf("from %s to %s", request.Peer, request.Host)
	}
}

func TestEveryWayOfWritingASectionGivesTheSameResult(t *testing.T) {
	needFluentBit(t)
	clean := [][2]string{
		{"apikey", intake.Key}, {"tls", "off"}, {"compress", "zstd"}, {"include_tag_key", "on"}, {"dd_service", "$labels['app']"},
		{"dd_hostname", "$labels['absent']"}, {"dd_tags", "env:prod,$list"}, {"header", "X-A one"}, {"header", "X-A two"},
	}
	typed := [][2]string{
		{"APIKey", `"` + intake.Key + `"`}, {"TLS", "No"}, {"Compress", "'ZSTD'"}, {"Include_Tag_Key", "True  "}, {"DD_Service", "$labels[ 'app' ]"},
		{"dd_hostname", `$labels["absent"]`}, {"DD_TAGS", `"env:prod ,  $list,"`}, {"Header", "x-a: one"}, {"HEADER", `X-A "two"`},
	}
	const record = `{"log":"text","labels":{"app":"web"},"list":"a:1,b:2"}`
	input := [][2]string{{"dummy", record}, {"samples", "1"}, {"tag", "app"}}
	lines := func(format string, settings [][2]string) (text string) {
		for _, setting := range settings {
			text += fmt.Sprintf(format, setting[0], setting[1])
		}
		return text
	}
	classic := func(output [][2]string) string {
		return "[INPUT]\n  Name dummy\n" + lines("  %s %s\n", input) + "[OUTPUT]\n  Name datadog_logs\n  Match *\n" + lines("  %s   %s\n", output)
	}
	file := func(name, content string) []string {
		return []string{"-c", writeFile(t, t.TempDir(), name, []byte(content))}
	}
	flags := func(settings [][2]string) []string { return strings.Split(lines("\n-p\n%s=%s", settings), "\n")[1:] }

	for name, args := range map[string]func(address [][2]string) []string{
		"classic": func(address [][2]string) []string { return file("a.conf", classic(append(address, clean...))) },
		"as typed, with CRLF": func(address [][2]string) []string {
			return file("a.conf", strings.ReplaceAll(classic(append(address, typed...)), "\n", "\r\n"))
		},
		"YAML": func(address [][2]string) []string {
			return file("a.yaml", "pipeline:\n  inputs:\n    - name: dummy\n"+lines("      %s: %q\n", input)+
				"  outputs:\n    - name: datadog_logs\n      match: '*'\n"+lines("      %s: %q\n", append(address, clean[:7]...))+
				"      header:\n        - X-A one\n        - X-A two\n")
		},
		"flags": func(address [][2]string) []string {
			return append(append(append([]string{"-i", "dummy"}, flags(input)...), "-o", "datadog_logs", "-m", "*"), flags(append(address, clean...))...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := slowIntake(t)
			host, port, _ := net.SplitHostPort(server.Address())
			h := start(t, fluentbit.Setup{Args: append([]string{"-e", *plugin}, args([][2]string{{"host", host}, {"port", port}})...)})
			h.awaitEntries(server, 1)
			got, header := entriesAt(t, server)[0], server.Accepted()[0].Header
			delete(got, "timestamp")
			got["headers"] = fmt.Sprint(header["X-A"], header["Content-Encoding"])
			if diff := cmp.Diff(object{
				"message": `"text"`, "labels": `{"app":"web"}`, "list": `"a:1,b:2"`, "service": `"web"`, "tagkey": `"app"`,
				"ddtags": `"env:prod,a:1,b:2"`, "headers": "[one two] [zstd]",
			}, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}
