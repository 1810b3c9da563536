package e2e

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	rec "datadoglogs/test/records"
)

// manualPages are paths from the project's root.
func manualPages(t *testing.T) []string {
	t.Helper()
	pages, err := fs.Glob(os.DirFS("../.."), "docs/*.md")
	check(t, err)
	return append(pages, "README.md")
}

// codeBlock gives a block's language and its text.
var codeBlock = regexp.MustCompile("(?s)```(\\w*)\n(.*?)```")

// captures gives the first group of each match.
func captures(text, pattern string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// underHeading is the text up to the next heading of the second level.
func underHeading(t *testing.T, page, heading string) string {
	t.Helper()
	_, text, found := strings.Cut(readFile(t, page), "\n## "+heading)
	if !found {
		t.Fatalf("%s has no heading %q", page, heading)
	}
	text, _, _ = strings.Cut(text, "\n## ")
	return text
}

func expectSameNames(t *testing.T, defined, documented []string) {
	t.Helper()
	if len(defined) == 0 {
		t.Fatal("no name was found")
	}
	slices.Sort(defined)
	slices.Sort(documented)
	if diff := cmp.Diff(defined, documented); diff != "" {
		t.Errorf("(-defined +documented):\n%s", diff)
	}
}

func TestManualListsExactlyTheMetrics(t *testing.T) {
	sources, err := fs.Glob(os.DirFS("../.."), "plugin/*.go")
	check(t, err)
	var defined, documented []string
	for _, source := range sources {
		text := readFile(t, source)
		defined = append(defined, captures(text, `\.(?:Counter|Gauge|Histogram)\(\s*"(\w+)"`)...)
		defined = append(defined, captures(text, `name: +"(\w+)",\s+help:`)...)
	}
	for _, cell := range captures(underHeading(t, "docs/operations.md", "Metrics"), `(?m)^\|([^|]*)\|`) {
		documented = append(documented, captures(cell, "`(\\w+)`")...)
	}
	expectSameNames(t, defined, documented)

	for _, page := range manualPages(t) {
		for _, name := range captures(readFile(t, page), `fluentbit_datadog_logs_(\w+)`) {
			if !slices.Contains(defined, replace(name, `_(bucket|sum|count)$`, "")) {
				t.Errorf("%s names the unknown metric %s", page, name)
			}
		}
	}
}

func TestManualHasARunbookEntryForEachAlert(t *testing.T) {
	var alerts []string
	for _, rule := range strings.Split(readFile(t, "docker/alerts.yaml"), "- alert: ")[1:] {
		name, _, _ := strings.Cut(rule, "\n")
		alerts = append(alerts, name)
		if link := "runbook: docs/runbook.md#" + anchor(name) + "\n"; !strings.Contains(rule, link) {
			t.Errorf("%s lacks the annotation %s", name, link)
		}
	}
	expectSameNames(t, alerts, captures(readFile(t, "docs/runbook.md"), `(?m)^## (.*)$`))
	expectSameNames(t, alerts, captures(underHeading(t, "docs/operations.md", "Alerts"), `(?m)^\| \[(\w+)\]`))
}

// anchor is the name by which a link finds a heading.
func anchor(heading string) string {
	return strings.ReplaceAll(replace(strings.ToLower(heading), `[^\pL\pN _-]`, ""), " ", "-")
}

func TestManualLinksLeadSomewhere(t *testing.T) {
	prose := func(page string) string { return codeBlock.ReplaceAllString(readFile(t, page), "") }
	links := 0
	for _, page := range append(manualPages(t), "CHANGELOG.md") {
		// A link with a colon leads out of the project.
		for _, link := range captures(replace(prose(page), "`[^`\n]*`", ""), `\]\(([^):\s]+)\)`) {
			links++
			file, fragment, hasFragment := strings.Cut(link, "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			if _, err := os.Stat(filepath.Join("../..", target)); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, link)
				continue
			}
			isTarget := func(heading string) bool { return anchor(heading) == fragment }
			if hasFragment && !slices.ContainsFunc(captures(prose(target), `(?m)^#+ (.*)$`), isTarget) {
				t.Errorf("%s links to %s, which has no such heading", page, link)
			}
		}
	}
	if links == 0 {
		t.Fatal("no link was found")
	}
}

// An entryExample is a code block whose rows start with "setting", "record", "line" or "entry".
type entryExample struct {
	settings []string
	chunk    []byte
	entries  []string
}

// exampleRow has a label nine columns wide, and goes on in any indented lines below it.
var exampleRow = regexp.MustCompile(`(?m)^(setting  |record   |line     |entry    )(.*(?:\n .*)*)`)

func readEntryExample(t *testing.T, block string) (example entryExample) {
	t.Helper()
	for _, row := range exampleRow.FindAllStringSubmatch(block, -1) {
		switch strings.TrimSpace(row[1]) {
		case "setting":
			example.settings = append(example.settings, row[2])
		case "record":
			example.chunk = append(example.chunk, rec.Events(row[2])...)
		case "line":
			example.chunk = append(example.chunk, rec.Event(rec.Map(rec.Str("log"), rec.Str(row[2])))...)
		default:
			example.entries = append(example.entries, withoutTimestamp(t, []byte(row[2])))
		}
	}
	if rest := strings.TrimSpace(exampleRow.ReplaceAllString(block, "")); rest != "" {
		t.Fatalf("an example has a row that cannot be read: %s", rest)
	}
	return example
}

// withoutTimestamp also sorts an entry's members.
func withoutTimestamp(t *testing.T, entry []byte) string {
	t.Helper()
	var members map[string]any
	check(t, json.Unmarshal(entry, &members))
	delete(members, "timestamp")
	sorted, err := json.Marshal(members)
	check(t, err)
	return string(sorted)
}

func TestManualShowsTheEntriesThatAreSent(t *testing.T) {
	needFluentBit(t)
	examples := map[string]entryExample{}
	for _, page := range manualPages(t) {
		for i, block := range codeBlock.FindAllStringSubmatch(readFile(t, page), -1) {
			if exampleRow.MatchString(block[2]) {
				examples[fmt.Sprint(filepath.Base(page), "-", i)] = readEntryExample(t, block[2])
			}
		}
	}
	if len(examples) == 0 {
		t.Fatal("no example was found")
	}
	for name, example := range examples {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := slowIntake(t)
			h := startWith(t, outputTo(server, example.settings...))
			h.send("app", example.chunk)
			// The stop sends the rest.
			h.awaitEntries(server, 1)
			h.stop()
			var sent []string
			for _, request := range server.Accepted() {
				for _, entry := range request.Entries {
					sent = append(sent, withoutTimestamp(t, entry))
				}
			}
			slices.Sort(sent)
			slices.Sort(example.entries)
			if diff := cmp.Diff(example.entries, sent); diff != "" {
				t.Errorf("(-shown +sent):\n%s", diff)
			}
		})
	}
}

func TestManualShowsWhatAPodsRulesDo(t *testing.T) {
	needFluentBit(t)
	text := underHeading(t, "docs/containers.md", "Exclusion and processing rules")
	_, annotation, _ := strings.Cut(codeBlock.FindStringSubmatch(text)[2], "annotations:\n")
	name, value, _ := strings.Cut(strings.TrimSpace(annotation), ": |\n")
	pod := fmt.Sprintf(`{"container_name":"app","annotations":{%q:%q}}`, name, value)

	_, table, _ := strings.Cut(text, "| The container writes |")
	table, _, _ = strings.Cut(table, "\n\n")
	var chunk []byte
	for _, line := range captures(table, "(?m)^\\| `(.*?)` \\|") {
		chunk = append(chunk, rec.Events(fmt.Sprintf(`{"log":%q,"kubernetes":%s}`, line, pod))...)
	}
	server := slowIntake(t)
	h := startWith(t, outputTo(server, "provider agent"))
	h.send("app", chunk)
	h.expectMessages(server, captures(table, "(?m)\\| `([^`]*)` \\|$"))
}
