package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"datadoglogs/test/fluentbit"
	"datadoglogs/test/intake"
	rec "datadoglogs/test/records"
)

// startRecipe gives each of a recipe's sections an intake, which takes the key that the section names.
func startRecipe(t *testing.T, heading string, keys ...string) (h *host, servers []*intake.Server) {
	t.Helper()
	needFluentBit(t)
	_, recipe, _ := strings.Cut(readFile(t, "docs/recipes.md"), "## "+heading)
	config := regexp.MustCompile("(?s)```ini\n(.*?)```").FindStringSubmatch(recipe)[1]
	config = strings.NewReplacer("/var/lib/fluent-bit", "${DIR}/storage", "/var/log", "${DIR}").Replace(replace(config, ` +site .*\n`, ""))
	setup := fluentbit.Setup{Env: []string{"NODE_NAME=node-1"}}
	setup.Outputs = regexp.MustCompile(`Name +datadog_logs`).ReplaceAllStringFunc(config, func(line string) string {
		key := keys[len(servers)]
		servers, setup.Env = append(servers, startIntake(t, intake.Config{APIKey: "key" + key})), append(setup.Env, key+"_API_KEY=key"+key)
		return line + "\nurl " + servers[len(servers)-1].URL()
	})
	return start(t, setup), servers
}

func TestRecipeOfAnArchive(t *testing.T) {
	h, servers := startRecipe(t, "An archive", "DD")
	servers[0].SetFault(unavailable())
	h.feed(short, 3, 10, 2)
	h.await("the archive", func() bool {
		text, _ := os.ReadFile(filepath.Join(h.dir, "archive.log"))
		return strings.Count(string(text), "\n") == h.sent && len(h.batches()) > 0
	})
	servers[0].SetFault(nil)
	h.expectEachOnce(servers[0], h.sent)
}

func TestRecipeOfTeams(t *testing.T) {
	h, servers := startRecipe(t, "One account for each", "SHOP", "PAY", "DD")
	namespaces := []string{"shop", "pay", "shopping"}
	for _, namespace := range namespaces {
		h.send("kube.app", rec.Events(`{"log":"`+namespace+`","kubernetes":{"namespace_name":"`+namespace+`"}}`))
	}
	for _, server := range servers {
		h.awaitEntries(server, 1)
	}
	h.stop()
	for i, server := range servers {
		if entries := entriesAt(t, server); len(entries) != 1 || entries[0].text("message") != namespaces[i] {
			t.Errorf("%s: %v", namespaces[i], entries)
		}
	}
}

func TestRecipeOfTwoAccounts(t *testing.T) {
	h, servers := startRecipe(t, "Sending to two", "DD", "EU")
	h.feed(short, 1, 10, 1)
	h.awaitEntries(servers[0], 10)
	h.expectEachOnce(servers[1], 10)
}

func TestRecipeOfMultiLineLogs(t *testing.T) {
	h, servers := startRecipe(t, "Multi-line", "DD")
	h.send("app", rec.Events(`{"log":"java.lang.IllegalStateException: no cart"}`, `{"log":"\tat Shop.pay(Shop.java:9)"}`, `{"log":"\tat Shop.main(Shop.java:3)"}`, `{"log":"next"}`))
	h.awaitEntries(servers[0], 2)
	if message := entriesAt(t, servers[0])[0].text("message"); strings.Count(message, "\n\tat Shop.") != 2 {
		t.Error(message)
	}
}

func TestRecipeOfRenaming(t *testing.T) {
	h, servers := startRecipe(t, "Dropping or", "DD")
	h.send("app", rec.Events(`{"host":"shop.example","password":"x"}`))
	h.awaitEntries(servers[0], 1)
	expectMembers(t, entriesAt(t, servers[0])[0], map[string]string{"host": "", "http_host": "shop.example", "password": "", "hostname": "node-1"})
}
