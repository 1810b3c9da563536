package e2e

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"datadoglogs/test/fluentbit"
	"datadoglogs/test/intake"
	rec "datadoglogs/test/records"
)

// recipe returns the first code block under a heading.
func recipe(t *testing.T, heading string) string {
	t.Helper()
	return codeBlock.FindStringSubmatch(underHeading(t, "docs/recipes.md", heading))[2]
}

// startRecipe gives each of a recipe's sections an intake, which takes the key that the section names.
func startRecipe(t *testing.T, config string, keys ...string) (h *host, servers []*intake.Server) {
	t.Helper()
	needFluentBit(t)
	config = strings.NewReplacer("/var/lib/fluent-bit", "${DIR}/storage", "/var/log", "${DIR}").Replace(replace(config, ` +site .*\n`, ""))
	setup := fluentbit.Setup{Dir: t.TempDir(), Env: []string{"NODE_NAME=node-1"}}
	setup.Outputs = regexp.MustCompile(`Name +datadog_logs`).ReplaceAllStringFunc(config, func(line string) string {
		key := keys[len(servers)]
		servers = append(servers, startIntake(t, intake.Config{APIKey: "key" + key}))
		setup.Env = append(setup.Env, key+"_API_KEY=key"+key)
		return line + "\nurl " + servers[len(servers)-1].URL()
	})
	return start(t, setup), servers
}

func TestRecipeOfAnArchive(t *testing.T) {
	h, servers := startRecipe(t, recipe(t, "An archive"), "DD")
	servers[0].SetFault(unavailable())
	h.feed(short, 3, 10, 2)
	h.await("the archive", func() bool {
		text, _ := os.ReadFile(filepath.Join(h.dir, "archive.log"))
		return strings.Count(string(text), "\n") == h.sent && len(h.batches()) > 0
	})
	servers[0].SetFault(nil)
	h.expectEachOnce(servers[0], h.sent)
}

// sendFrom sends records with the tag that tail gives them, and the namespace that the kubernetes filter adds.
// The names of their pod and container are those of teams.
func (h *host) sendFrom(namespace string, count int, text func() string) {
	h.t.Helper()
	var chunk []byte
	for range count {
		chunk = append(chunk, rec.Events(fmt.Sprintf(`{"n":%d,"log":%q,"kubernetes":{"namespace_name":%q}}`, h.sent, text(), namespace))...)
		h.sent++
	}
	h.send("kube.var.log.containers.shop_"+namespace+"_pay-"+containerID(1)+".log", chunk)
}

func TestRecipeOfTeams(t *testing.T) {
	h, servers := startRecipe(t, recipe(t, "One account for each"), "SHOP", "PAY", "DD")
	servers[0].SetFault(refusedKey())
	namespaces := []string{"shop", "pay", "shopping"}
	for _, namespace := range namespaces {
		h.sendFrom(namespace, 1, func() string { return namespace })
	}
	h.awaitLog("refuses the API key")
	h.awaitEntries(servers[1], 1)
	h.awaitEntries(servers[2], 1)
	servers[0].SetFault(nil)
	h.awaitEntries(servers[0], 1)
	h.stop()
	for i, server := range servers {
		if entries := entriesAt(t, server); len(entries) != 1 || entries[0].text("message") != namespaces[i] {
			t.Errorf("%s: %v", namespaces[i], entries)
		}
	}
}

func TestRecipeOfTeamsMisroutesNothingWhenASpoolIsFull(t *testing.T) {
	config := replace(recipe(t, "One account for each"), `Alias +shop`, "$0\nspool_limit 1M")
	h, servers := startRecipe(t, config, "SHOP", "PAY", "DD")
	servers[0].SetFault(refusedKey())
	noise := make([]byte, 500)
	for range 60 {
		h.sendFrom("shop", 500, func() string { _, _ = rand.Read(noise); return hex.EncodeToString(noise) })
		time.Sleep(50 * time.Millisecond)
	}
	h.awaitLog("the spool is full")
	servers[0].SetFault(nil)
	strays := func() int { return servers[1].Stats().Entries + servers[2].Stats().Entries }
	h.await("shop's logs", func() bool { return servers[0].Stats().Entries+strays() >= h.sent })
	h.stop()
	if strays() > 0 {
		t.Fatalf("%d of shop's logs reached another account", strays())
	}
	check(t, tally(t, servers[0], h.sent).Err())
}

func TestRecipeOfTwoAccounts(t *testing.T) {
	h, servers := startRecipe(t, recipe(t, "Sending to two"), "DD", "EU")
	h.feed(short, 1, 10, 1)
	h.awaitEntries(servers[0], 10)
	h.expectEachOnce(servers[1], 10)
}

// stackTraces are messages that an application prints line by line.
var stackTraces = []string{
	"java.lang.IllegalStateException: no cart\n\tat Shop.pay(Shop.java:9)\n\tat Shop.main(Shop.java:3)",
	"next",
	"payment failed\nTraceback (most recent call last):\n  File \"a.py\", line 1, in <module>\n    x()\nValueError: no",
	"Traceback (most recent call last):\n  File \"b.py\", line 2, in <module>\nKeyboardInterrupt",
	"INFO: after",
	"panic: boom\n\ngoroutine 1 [running]:\nmain.main()\n\t/a/b.go:5 +0x1d",
	"the end",
}

func (h *host) expectMessages(server *intake.Server, want []string) {
	h.t.Helper()
	h.awaitEntries(server, len(want))
	h.stop()
	var messages []string
	for _, entry := range entriesAt(h.t, server) {
		messages = append(messages, strings.TrimSuffix(entry.text("message"), "\n"))
	}
	if !slices.Equal(slices.Sorted(slices.Values(messages)), slices.Sorted(slices.Values(want))) {
		h.t.Errorf("got %q", messages)
	}
}

func TestRecipeOfMultiLineLogs(t *testing.T) {
	h, servers := startRecipe(t, recipe(t, "Multi-line"), "DD")
	var chunk []byte
	for line := range strings.SplitSeq(strings.Join(stackTraces, "\n"), "\n") {
		chunk = append(chunk, rec.Event(rec.Map(rec.Str("log"), rec.Str(line)))...)
	}
	h.send("app", chunk)
	h.expectMessages(servers[0], stackTraces)
}

func TestRecipeOfACheckInCI(t *testing.T) {
	needFluentBit(t)
	binary, _ := fluentbit.Find()
	script := strings.NewReplacer("/fluent-bit/lib/out_datadog_logs.so", *plugin, "fluent-bit ", `"$0" `).Replace(recipe(t, "A check in CI"))
	server, dir := slowIntake(t), t.TempDir()
	for line, code := range map[string]int{"compress gzip": 0, "compress gzp": 1} {
		writeFile(t, dir, "fluent-bit.conf", []byte(fluentbit.Indent("[INPUT]\nName dummy\n"+section("url "+server.URL(), line))))
		command := exec.CommandContext(t.Context(), "sh", "-c", script, binary)
		command.Dir, command.Env = dir, []string{"HTTPS_PROXY=http://127.0.0.1:9"}
		output, err := command.CombinedOutput()
		if command.ProcessState.ExitCode() != code || strings.Contains(string(output), "gzp") != (code == 1) {
			t.Errorf("%s: %v\n%s", line, err, output)
		}
	}
	if server.Stats().Entries > 0 {
		t.Error("the check has sent logs")
	}
}

func TestRecipeOfRenaming(t *testing.T) {
	h, servers := startRecipe(t, recipe(t, "Dropping or"), "DD")
	h.send("app", rec.Events(`{"host":"shop.example","password":"x"}`))
	h.awaitEntries(servers[0], 1)
	expectMembers(t, entriesAt(t, servers[0])[0], map[string]string{"host": "", "http_host": "shop.example", "password": "", "hostname": "node-1"})
}
