package mask

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"datadoglogs/plugin/internal/entry/pattern"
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

		"Authorization: Basic <YW5uOnB3>", "basic <YW5uOnB3ZA==>", "Basic authentication failed", "postgres://ann:<pw>@db/shop", "redis://:<p@ss>@cache:6379",
		"postgres://ann:<wJal/K7MD+bPx=>@db/shop", "amqp://ann:<Xy9$k/2-mQ>@mq", "http://[::1]:80/@a", "https://npm.test:8443/@shop/cart", "file://c:/a@b",
		"https://shop.test:8443/a", "GET /a?access_token=<abc>&page=2", "/a#access_token=<a>", "/a?x=1&amp;pwd=<a>", `Bearer "<12|abcdefgh>"`, "/a?x=1&X-Amz-Signature=<abc> 200", "Bearer \x1b[1m<abcdefgh>",
		"git@git.shop.test:team/app.git", "save@app.js:7:3", "<ann@shop.test>:25",
		`dd.trace_id=6284039139284452187`, `{\"spanId\": \"4111111111111111\", `, "41111111-1111-4111-1111-111111111117", "trace <4111111111111111>",
		"{Authorization=Bearer <abcdefgh12345678>}", "{card=<4111 1111 1111 1111>}", `{"a":1} Bearer <abcdefgh> {"b":2}`,
	} {
		expectMasked(t, builtIn(Names...), marked)
	}
}

// expectMasked takes a text in which each secret stands between < and >.
func expectMasked(t *testing.T, m *Masker, marked string) {
	t.Helper()
	text := regexp.MustCompile(`(?s)<(.*?)>`).ReplaceAllString(marked, "$1")
	want := regexp.MustCompile(`(?s)<.*?>`).ReplaceAllString(marked, Placeholder)
	if got, changed := m.Text([]byte(text)); string(got) != want || changed != (text != want) {
		t.Errorf("%q gives %q", text, got)
	}
}

func patterns(expressions ...string) (finders []Finder) {
	for _, expression := range expressions {
		finders = append(finders, ForPattern(pattern.MustCompile(expression)))
	}
	return finders
}

func TestWholeMatchIsMaskedUnlessAGroupIsNamedSecret(t *testing.T) {
	m := New(patterns(`(?i)(password|token)[=:][^ ]+`, `pw=(?P<secret>\w+);|otp`, `bc=d`, `x*`))
	for _, marked := range []string{"a <Password=hunter2> b", "pw=<a>; <otp> a<x>b"} {
		expectMasked(t, m, marked)
	}
	expectMasked(t, builtIn(Names...), "<4111111111111111@example.com>")
}

func TestNamesInText(t *testing.T) {
	for _, marked := range []string{
		"a Password=<x,y> b=1", "password: <my pass phrase>\nnext", `got {"password":"<a\"b>","n":1} from`, "{'password': '<a b>', 'n': 1}", "{User:ann Password:<a}>", `password="<a b>" n=1`,
		"/login?password=<a>&next=1", "--password=<a> -v", `:password => "<a>"`, `user.password = <a> b`, "\x1b[36mpassword\x1b[0m=<a> b", `x {\"password\":\"<a>\"} y`,
		"{'password': b'<a, b>'}", "user[password]=<a> b", `password=Some("<a b>")`, `password="<a""b>" c`, "password == <a> b", "password=<Bearer a> b", "password:\n  <a>",
		"password%3D<a>", "old_password=1 passwords=2 password reset",
	} {
		expectMasked(t, New([]Finder{ForKey("PassWord")}), marked)
	}
}

func TestIDsAreLeftAlone(t *testing.T) {
	random, m := rand.New(rand.NewPCG(1, 2)), builtIn(Names...)
	// Hex digits that are mostly decimal are far likelier to look like a card than random ones.
	hex := func(digits int) (text string) {
		for range digits {
			text += string("01234567890123456789012345678944444abcdef"[random.IntN(41)])
		}
		return text
	}
	for n := range 40_000 {
		id := [][2]string{
			{"dd.trace_id", fmt.Sprint(random.Uint64() >> 1)}, {"dd.span_id", fmt.Sprint(random.Uint64() >> random.IntN(16))},
			{"traceId", hex(32)}, {"span_id", hex(16)}, {"traceparent", "00-" + hex(32) + "-" + hex(16) + "-01"},
			{"request_id", hex(8) + "-" + hex(4) + "-4" + hex(3) + "-" + hex(4) + "-" + hex(12)},
		}[n%6]
		for _, form := range []string{`{"%s":"%s"}`, "done [%s=%s]"} {
			if got, changed := m.Text(fmt.Appendf(nil, form, id[0], id[1])); changed {
				t.Fatalf("%v gives %s", id, got)
			}
		}
		if _, changed := m.textUnder([]byte(id[0]), 0, []byte(id[1])); changed {
			t.Fatalf("the field %v is masked", id)
		}
	}
}

// Each search for such a pattern reads to the end of the text.
func TestPatternThatRereadsTheTextMasksTheRestAtOnce(t *testing.T) {
	got, _ := New(patterns(`\d[^;]*cvv|\d`)).Text(bytes.Repeat([]byte("id=1 "), 20_000))
	if bytes.Contains(got, []byte("1")) || len(got) > 100_000 {
		t.Errorf("%d bytes are left", len(got))
	}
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
		if slices.Contains(appendCards(nil, []byte(text)), (span{from: len(before), to: len(before) + len(card)})) {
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
		plain := regexp.MustCompile(expression)
		b.Run(name+"/ours", perLine(lines, masks(New(patterns(expression)))))
		b.Run(name+"/regexp", perLine(lines, func(line []byte) bool { return plain.FindAllSubmatchIndex(line, -1) != nil }))
	}
}

func TestLineOfJSONIsSeenUnescapedAndStaysJSON(t *testing.T) {
	masker := New(slices.Concat(builtIn(Names...).finders, patterns(`pin=\S+`, `secret"?[=:]"?(?P<secret>[^\s}]+)`, `"u":"ann","p":"[^"]*"`), []Finder{ForKey("otp")}))
	for line, want := range map[string]string{
		`{"a":"to:\nbob@example.com\u003e"}`:                      `{"a":"to:\n*\u003e"}`,
		`{"a":"\u0022\u0034111111111111111\u0022"}`:               `{"a":"\u0022*\u0022"}`,
		`{"a":"Bearer abcdefgh\/tail\"","b":1}`:                   `{"a":"Bearer *\"","b":1}`,
		`{"a":"\ud83d\ude00 %22a%2Bb%40example.com"}`:             `{"a":"\ud83d\ude00 %22*"}`,
		`{"a":"x\n@app.route"}`:                                   `{"a":"x\n@app.route"}`,
		`{"card":4111111111111111,"b":[4111111111111111]}`:        `{"card":"*","b":["*"]}`,
		`{"msg":"secret=a%20b","level":"info"}`:                   `{"msg":"secret=*","level":"info"}`,
		`{"args":["--secret=a","-v"],"level":"info"}`:             `{"args":["--secret=*","-v"],"level":"info"}`,
		`{"a":-4111111111111111.0}`:                               `{"a":"*"}`,
		`{"msg":"pin=1","level":"info"}`:                          `{"msg":"*","level":"info"}`,
		`{"pin": 12, "a": {"otp": {"b": [1]}}, "OTP": "a\"b"}`:    `{"pin": "*", "a": {"otp": "*"}, "OTP": "*"}`,
		`{"body":"{\"otp\":12,\"n\":1}"}`:                         `{"body":"{\"otp\":\"*\",\"n\":1}"}`,
		`{"u":"ann","p":"x","n":1}`:                               `{"u":"*","p":"*","n":1}`,
		`{"trace_id":"4111111111111111","id":"4111111111111111"}`: `{"trace_id":"4111111111111111","id":"*"}`,
		`{"msg":"secret=a","secret":12}`:                          `{"msg":"secret=*","secret":"*"}`,
	} {
		if got, _ := masker.Text([]byte(line)); string(got) != strings.ReplaceAll(want, "*", Placeholder) || !json.Valid(got) {
			t.Errorf("%s gives %s", line, got)
		}
	}
}
