package install

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func readPage(t *testing.T, page string) string {
	t.Helper()
	text, err := os.ReadFile("../../" + page)
	check(t, err)
	return string(text)
}

// version is the changelog's first heading, as in the Makefile.
func version(t *testing.T) string {
	t.Helper()
	return regexp.MustCompile(`(?m)^## ([\d.]+)`).FindStringSubmatch(readPage(t, "CHANGELOG.md"))[1]
}

// codeBlocks are those under a heading. Another count than the expected one means that a step would go untested.
func codeBlocks(t *testing.T, page, heading string, expected int) []string {
	t.Helper()
	_, section, _ := strings.Cut(readPage(t, page), "# "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n##")
	var blocks []string
	for _, match := range regexp.MustCompile("(?s)```\\w*\n(.*?)```").FindAllStringSubmatch(section, -1) {
		blocks = append(blocks, match[1])
	}
	if len(blocks) != expected {
		t.Fatalf("%q in %s has %d code blocks, and the test follows %d", heading, page, len(blocks), expected)
	}
	return blocks
}

// readme holds the code blocks of the README's steps. The last block, in YAML, is tested with the manual's other examples.
type readme struct{ install, config, preview, send string }

func readSteps(t *testing.T) readme {
	t.Helper()
	blocks := codeBlocks(t, "README.md", "Install it", 5)
	return readme{install: blocks[0], config: blocks[1], preview: blocks[2], send: blocks[3]}
}

// lineFor picks one packager's line from a block that has a line for each.
func lineFor(t *testing.T, packager, block string) string {
	t.Helper()
	line := regexp.MustCompile(`(?m)^sudo ` + packager + ` .*`).FindString(block)
	if line == "" {
		t.Fatalf("no line for %s in:\n%s", packager, block)
	}
	return line
}

// withURL puts the stand-in's address in place of Datadog's site.
func withURL(t *testing.T, config, url string) string {
	t.Helper()
	site := regexp.MustCompile(`site +datadoghq\.com`)
	if !site.MatchString(config) {
		t.Fatalf("no site to replace in:\n%s", config)
	}
	return site.ReplaceAllString(config, "url "+url)
}
