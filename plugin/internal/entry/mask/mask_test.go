package mask

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var logs = flag.String("logs", "", "pattern of log files for the benchmarks")

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

func builtIn(names ...string) *Masker {
	var finders []Finder
	for _, name := range names {
		finders = append(finders, BuiltIn(name)...)
	}
	return New(finders)
}

func TestBuiltInMasks(t *testing.T) {
	// What stands between < and > is masked.
	for _, marked := range []string{
		"<4111111111111111>", "card=<4111-1111-1111-1111>.", "paid <5555 5555 5555 4444> 12 29", "12 <3782 822463 10005>", `a\n<378282246310005>`,
		"card<6011111111111117>", "<2223003122003222>,<30569309025904>", "<4222 2222 2222 2>", "<6205500000000000004>", "1234 <4111 1111 1111 1111>",
		"4111111111111112", "1799999999000006", "41111111111111110", "0.4111111111111111", "2027-01-04 12 00 4111", "id=4000000000000000006",
		"ab4111111111111111cdef0123456789abcdef",

		"to <a.b+c@mail.example.org>, <d%40example.com>.", "user@localhost", "Object@1b6d3586", "pkg@1.2.3",

		"Authorization: Bearer <abc.DEF-123_456=>", "BEARER <abcdefgh>", "the bearer of it", "jwt=<eyJhbGciOiJub25lIn0.eyJhIjoxfQ.>;", "Bearer <eyJhbGciOiJ.e30.c2ln>",
		"<AKIAABCDEFGHIJKLMNOP>", "ASIA PACIFIC REGION ONE", "a <-----BEGIN RSA PRIVATE KEY-----\nAA\n-----END RSA PRIVATE KEY-----> b",
		"<-----BEGIN PRIVATE KEY-----\ncut off>", "-----BEGIN CERTIFICATE-----\nAA",

		"%22card%22%3A%22<4111111111111111>%22", "card%20<4111%201111%201111%201111>", "Bearer%20<abcdefgh%2Btail%3D>", "<josé@example.com> <müller@münchen.de>",
		"logo@2x.png", "Started getty@tty1.service.", "<a@mail.service.example.com>", "Bearer authentication failed", "100% <a@example.com> 5%",
	} {
		text, want := strings.NewReplacer("<", "", ">", "").Replace(marked), regexp.MustCompile(`(?s)<.*?>`).ReplaceAllString(marked, Placeholder)
		if got, changed := builtIn(Names...).Text([]byte(text)); string(got) != want || changed != (text != want) {
			t.Errorf("%q gives %q", text, got)
		}
	}
}

func TestOnlyTheFirstGroupIsMaskedAndOverlapsJoin(t *testing.T) {
	var finders []Finder
	for _, expression := range []string{`pw=(\w+)(;)|token`, `bc=d`, `x*`} {
		pattern, _ := Compile(expression)
		finders = append(finders, pattern.Finder())
	}
	if got, _ := New(finders).Text([]byte("pw=a; token pw=b; axb")); string(got) != "pw=[REDACTED]; [REDACTED] pw=[REDACTED]; a[REDACTED]b" {
		t.Errorf("%s", got)
	}
	if got, _ := builtIn(Names...).Text([]byte("4111111111111111@example.com")); string(got) != Placeholder {
		t.Errorf("%s", got)
	}
}

func expressionsOf(depth int) *rapid.Generator[string] {
	atoms := rapid.SampledFrom([]string{"a", "ab", "k", "é", "1", "-", `\d`, `\w`, `[^a]`, ".", `\b`, `\B`, "^", "$", `(?m:^)`, `(?m:$)`, `\x{FFFD}`, `(?i:ask)`, `(?i:É)`, `\s`})
	if depth == 0 {
		return atoms
	}
	return rapid.Custom(func(t *rapid.T) string {
		form := rapid.SampledFrom([]string{"%s%s", "%s%s", "(?:%s|%s)", "(%s)%s", "(?:%s)*%s", "(?:%s)+?%s", "%s(?:%s)?", "(?:%s){2,3}%s", "(?i:%s)%s"}).Draw(t, "form")
		return fmt.Sprintf(form, expressionsOf(depth-1).Draw(t, "first"), expressionsOf(rapid.IntRange(0, depth-1).Draw(t, "depth")).Draw(t, "second"))
	})
}

// Ruling text out never changes what a pattern finds.
func TestPatternsFindWhatRegexpFinds(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"a", "b", "ab", "A", "k", "K", "\u212a", "é", "É", "1", "-", " ", "\n", "\xff", "\xc3", "ASK", "a\u017fk", "_"})
	rapid.Check(t, func(t *rapid.T) {
		for range 30 {
			expression := expressionsOf(rapid.IntRange(0, 3).Draw(t, "depth")).Draw(t, "expression")
			pattern, _ := Compile(expression)
			plain := regexp.MustCompile(expression)
			for range 10 {
				text := []byte(strings.Join(rapid.SliceOfN(pieces, 0, 60).Draw(t, "text"), ""))
				var want []span
				for _, match := range plain.FindAllSubmatchIndex(text, -1) {
					if len(match) > 2 && match[2] >= 0 {
						match = match[2:]
					}
					if match[1] > match[0] {
						want = append(want, span{match[0], match[1]})
					}
				}
				if got := pattern.appendSpans(nil, text); fmt.Sprint(got) != fmt.Sprint(want) || pattern.Match(text) != plain.Match(text) {
					t.Fatalf("%s in %q: %v, want %v", expression, text, got, want)
				}
			}
		}
	})
}

// Any valid number is found, whatever stands around it.
func TestCardsAreFoundInAnyPlace(t *testing.T) {
	around := rapid.StringOfN(rapid.RuneFrom([]rune("0123456789 -=x\"")), 0, 20, -1)
	rapid.Check(t, func(t *rapid.T) {
		number := rapid.StringMatching(`(4\d{14}|5[1-5]\d{13}|3[47]\d{12}|6011\d{11})`).Draw(t, "number")
		sum := 0
		for i := range number {
			digit := int(number[len(number)-1-i] - '0')
			sum += map[bool]int{true: []int{0, 2, 4, 6, 8, 1, 3, 5, 7, 9}[digit], false: digit}[i%2 == 0]
		}
		number += fmt.Sprint((10 - sum%10) % 10)
		between := rapid.SampledFrom([]string{"", " ", "-"}).Draw(t, "between")
		card := strings.Join([]string{number[:4], number[4:8], number[8:12], number[12:]}, between)
		edge := rapid.SampledFrom([]string{" ", "-", "x", "\""})
		before := around.Draw(t, "before") + edge.Draw(t, "edge")
		text := before + card + edge.Draw(t, "edge") + around.Draw(t, "after")
		if slices.Contains(appendCards(nil, []byte(text)), (span{len(before), len(before) + len(card)})) {
			return
		}
		t.Fatalf("%q is not found in %q", card, text)
	})
}

func realLines(b *testing.B) (lines [][]byte) {
	b.Helper()
	paths, _ := filepath.Glob(*logs)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			b.Fatal(err)
		}
		lines = append(lines, bytes.Split(bytes.TrimSpace(text), []byte("\n"))...)
	}
	if lines == nil {
		b.Skip("name some log files with -logs")
	}
	return lines
}

// perLine reports the time for each line, and the number of lines that match.
func perLine(lines [][]byte, matches func([]byte) bool) func(*testing.B) {
	return func(b *testing.B) {
		found := 0
		for b.Loop() {
			for _, line := range lines {
				if matches(line) {
					found++
				}
			}
		}
		b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(lines)), "ns/line")
		b.ReportMetric(float64(found/b.N), "matching")
	}
}

func masks(m *Masker) func([]byte) bool {
	return func(line []byte) bool { _, changed := m.Text(line); return changed }
}

func BenchmarkBuiltIn(b *testing.B) {
	lines := realLines(b)
	b.Run("all", perLine(lines, masks(builtIn(Names...))))
	for _, name := range Names {
		b.Run(name, perLine(lines, masks(builtIn(name))))
	}
}

func BenchmarkPatterns(b *testing.B) {
	lines := realLines(b)
	for name, expression := range map[string]string{
		"password": `(?i)password[=:]\s*(\S+)`, "social security": `\b\d{3}-\d{2}-\d{4}\b`, "card": `\b(?:\d[ -]?){15}\d\b`,
		"IBAN": `\b[A-Z]{2}\d{2}[A-Z0-9]{11,30}\b`, "key names": `(?:api_key|secret|session)=(\w+)`, "hex key": `[0-9a-f]{40}`,
		"phone": `\+\d{1,3}[ -]\d{3}[ -]\d{4,}`, "prefix": `sk_live_\w+`,
	} {
		pattern, _ := Compile(expression)
		b.Run(name+"/ours", perLine(lines, masks(New([]Finder{pattern.Finder()}))))
		b.Run(name+"/regexp", perLine(lines, func(line []byte) bool { return pattern.FindAllSubmatchIndex(line, -1) != nil }))
	}
}

func TestLineOfJSONIsSeenUnescapedAndStaysJSON(t *testing.T) {
	pin, _ := Compile(`pin=\S+`)
	greedy, _ := Compile(`secret"?[=:]"?([^\s}]+)`)
	masker := New(append(builtIn(Names...).finders, pin.Finder(), greedy.Finder()))
	for line, want := range map[string]string{
		`{"a":"to:\nbob@example.com\u003e"}`:               `{"a":"to:\n*\u003e"}`,
		`{"a":"\u0022\u0034111111111111111\u0022"}`:        `{"a":"\u0022*\u0022"}`,
		`{"a":"Bearer abcdefgh\/tail\"","b":1}`:            `{"a":"Bearer *\"","b":1}`,
		`{"a":"\ud83d\ude00 %22a%2Bb%40example.com"}`:      `{"a":"\ud83d\ude00 %22*"}`,
		`{"a":"x\n@app.route"}`:                            `{"a":"x*"}`,
		`{"card":4111111111111111,"b":[4111111111111111]}`: `{"card":"*","b":["*"]}`,
		`{"msg":"secret=a%20b","level":"info"}`:            `{"msg":"secret=*","level":"info"}`,
		`{"args":["--secret=a","-v"],"level":"info"}`:      `{"args":["--secret=*","-v"],"level":"info"}`,
		`{"a":-4111111111111111.0}`:                        `{"a":"*"}`,
		`{"msg":"pin=1","level":"info"}`:                   `{"msg":"*","level":"info"}`,
		`{"msg":"secret=a","secret":12}`:                   `{"msg":"secret=*","secret":"*"}`,
	} {
		if got, _ := masker.Text([]byte(line)); string(got) != strings.ReplaceAll(want, "*", Placeholder) || !json.Valid(got) {
			t.Errorf("%s gives %s", line, got)
		}
	}
}

// Each search for such a pattern reads to the end of the text.
func TestPatternThatRereadsTheTextMasksTheRestAtOnce(t *testing.T) {
	text := bytes.Repeat([]byte("id=1 "), 1000)
	for expression, want := range map[string]int{`\d[^;]*cvv|\d`: MostReadings + 1, `\d[^ ]*cvv|\d.`: 1000} {
		pattern, _ := Compile(expression)
		if spans := pattern.appendSpans(nil, text); len(spans) > want+1 || len(spans) < want || spans[len(spans)-1].to != len(text) {
			t.Errorf("%s: %d matches", expression, len(spans))
		}
	}
}
