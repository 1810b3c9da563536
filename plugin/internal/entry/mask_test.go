package entry

import (
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tinylib/msgp/msgp"
	"pgregory.net/rapid"

	"datadoglogs/plugin/internal/entry/mask"
	"datadoglogs/plugin/internal/entry/packed"
	"datadoglogs/plugin/internal/entry/pattern"
	rec "datadoglogs/test/records"
)

func allMasks() (finders []mask.Finder) {
	for _, name := range mask.Names {
		finders = append(finders, mask.BuiltIn(name)...)
	}
	return finders
}

func patterns(expressions ...string) (finders []mask.Finder) {
	for _, expression := range expressions {
		finders = append(finders, mask.ForPattern(pattern.MustCompile(expression)))
	}
	return finders
}

// A masked record gives the entry that the same record gives after plain regexp
// has been over each of its strings. These patterns name no key. A string under `log` has a test of its own,
// as what is masked in it is masked in the other fields too.
func TestMaskingEqualsRegexpOnTheDecodedRecord(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"sec", "ret", "secret", "\"", "\n", "\xff", "é", " ", "12", "-", ","})
	texts := rapid.Map(rapid.SliceOfN(pieces, 0, 8), func(pieces []string) string { return strings.Join(pieces, "") })
	rapid.Check(t, func(t *rapid.T) {
		expression := rapid.SampledFrom([]string{`[sz][ez][cz][rz]`, `[cz]["\n]+[rz]`, `^[sz]..[rz]`, `\d+-\d+$`, `\b[rz]..\b`, `(?i)É.`, `[^ ]{11,}`}).Draw(t, "pattern")
		plain := regexp.MustCompile(expression)
		// Each value is made twice: as it is, and masked.
		var value func(depth int) [2][]byte
		text := func(pack func(string) []byte) [2][]byte {
			text := texts.Draw(t, "text")
			return [2][]byte{pack(text), pack(plain.ReplaceAllLiteralString(text, mask.Placeholder))}
		}
		value = func(depth int) (both [2][]byte) {
			switch kind := rapid.IntRange(0, 2+2*min(depth, 1)).Draw(t, "kind"); kind {
			case 0:
				return text(rec.Str)
			case 1:
				return text(func(text string) []byte { return msgp.AppendBytes(nil, []byte(text)) })
			case 2:
				return text(func(text string) []byte {
					if strings.Contains(text, mask.Placeholder) {
						return rec.Str(text) // a masked extension is plain text
					}
					return append([]byte{0xc8, 0, byte(len(text)), 42}, text...)
				})
			default:
				first, second := text(rec.Str), value(depth-1)
				for i := range both {
					both[i] = map[int]func(...[]byte) []byte{3: rec.Map, 4: rec.Array}[kind](first[i], second[i])
				}
				return both
			}
		}
		var chunks [2][]byte
		var members [2][][]byte
		for range 12 {
			key, next := rapid.SampledFrom([]string{"log", "a", "b", "ddtags", "service"}).Draw(t, "key"), value(2)
			if key == "log" && packed.Value(next[0]).Kind() == msgp.StrType {
				key = "message"
			}
			keep, metadata := rapid.IntRange(0, len(members[0])/2).Draw(t, "kept"), value(1)
			inGroup := rapid.IntRange(0, 3).Draw(t, "in a group") == 0
			for i := range chunks {
				members[i] = append(members[i][:2*keep], rec.Str(key), next[i])
				record := rec.Event(rec.Map(members[i]...))
				if attributes := rec.Map(rec.Str("attributes"), rec.Map(rec.Str("msg"), metadata[i], rec.Str("env"), metadata[i])); inGroup {
					start := rec.EventAt(rec.Time(groupStart, 0), rec.Map(), rec.Map(rec.Str("resource"), attributes))
					record = slices.Concat(start, rec.EventAt(rec.Time(seconds, 0), rec.Map(rec.Str("o"), attributes), rec.Map(members[i]...)), rec.InGroup(`{}`, nil))
				}
				chunks[i] = append(chunks[i], record...)
			}
		}
		o := options(withService("$a"), withTags("$b,k:$a"))
		want, _ := readAll(encoderOf(o), chunks[1])
		o.Masks = patterns(expression)
		got, _ := readAll(encoderOf(o), chunks[0])
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestMaskingComesBeforeShorteningAndCoversTagsAndKeys(t *testing.T) {
	const card = "4111 1111 1111 1111"
	o := options(asAgent, func(o *Options) { o.Masks, o.TagKey = append(allMasks(), patterns(`^app\.(?P<secret>\w+)`)...), "tag" })
	n := &notes{}
	encoder := NewEncoder(o, n)
	entries, _ := readAll(encoder, slices.Concat(
		podLog(`{"log":"`+strings.Repeat(card+";", 60_000)+`","a@example.com":1}`, annotated("tags", `{"owner":"b@example.com"}`)), podLog(`{"log":"plain"}`, "")))
	for limit := 1024; limit < 1050; limit++ {
		if short := string(encoder.Shorten([]byte(entries[0]), limit)); strings.Contains(short, "4111") || strings.Contains(short, "example.com") ||
			!strings.Contains(short, `"tag":"app.[REDACTED].web"`) || !strings.Contains(short, "owner:[REDACTED]") {
			t.Fatal(short)
		}
	}
	if tag := encoder.Chunk(nil, "a@example.com").Tag(); tag != mask.Placeholder {
		t.Errorf("messages would show the tag %s", tag)
	}
	if n.Masked != 1 {
		t.Errorf("%+v", n.Tally)
	}
}

func TestPatternsAndNamesReachParsedFields(t *testing.T) {
	const body = `{"user":"a","password":"hunter 2","req":{"Password":"hunter2","pin":{"n":[28520]}},"pin":28520}`
	const want = stamp + `,"user":"a","password":"[REDACTED]","req":{"Password":"[REDACTED]","pin":"[REDACTED]"},"pin":"[REDACTED]"}`
	for _, finders := range [][]mask.Finder{
		patterns(`(?i)"password":"([^"]+)"`, `"pin":.`),
		patterns(`(?i)password[=:]\s*(?P<secret>\S+)`, `pin=\S+`),
		patterns(`(?i)(password|pin)[=:][^ ]+`),
		{mask.ForKey("PASSWORD"), mask.ForKey("pin")},
	} {
		expect(t, options(func(o *Options) { o.Masks = finders }), rec.Events(body), want)
	}
}

func TestPatternsReachSmallNumbers(t *testing.T) {
	expect(t, options(func(o *Options) { o.Masks = patterns(`\b\d{9}\b`) }), rec.Events(`{"a":123456789,"b":[-123456789,1]}`),
		stamp+`,"a":"[REDACTED]","b":["-[REDACTED]",1]}`)
}

func TestSecretAppearsNowhere(t *testing.T) {
	type secret struct {
		finders    []mask.Finder
		text, core string // the core must be gone
	}
	secrets := []secret{
		{allMasks(), "4111111111111111", "41111111"},
		{allMasks(), "zq.ann@example.com", "zq.ann"},
		{allMasks(), "Bearer zq/abc+def=", "abc"},
		{allMasks(), "postgres://ann:zq7@db", "zq7"},
		{patterns(`Zq\d+`), "Zq28520", "28520"},
		{patterns(`(?i)(password|token)[=:][^ ]+`), `password=zq"28520`, "28520"},
		{[]mask.Finder{mask.ForKey("pin")}, "PIN=28520", "28520"},
	}
	quote := func(text string) string {
		quoted, _ := json.Marshal(text)
		return string(quoted)
	}
	inText := []func(string) string{
		func(s string) string { return "got " + s + " from ann" },
		func(s string) string { return `{"n":1,"a":[` + quote(s) + `]}` },
		func(s string) string { return `{` + quote(s) + `:1}` },
		func(s string) string { return "{'a': " + s + " }" },
		func(s string) string { return "body=" + quote(s) },
		func(s string) string { return "/a?q= " + url.PathEscape(s) + " " },
	}
	inRecord := []func(string) string{
		func(s string) string { return `{"log":` + quote(s) + `}` },
		func(s string) string { return `{"a":{"b":[1,` + quote(s) + `]}}` },
		func(s string) string { return `{"a":{` + quote(s) + `:1}}` },
		func(s string) string { return `{` + quote(s) + `:1}` },
		func(s string) string { return `{"ddtags":` + quote("k: "+s) + `,"service":` + quote(s) + `}` },
		func(s string) string {
			return `{"log":` + quote(strings.Repeat("x ", 470)+s+strings.Repeat(" y", 500)) + `}`
		},
	}
	rapid.Check(t, func(t *rapid.T) {
		s := rapid.SampledFrom(secrets).Draw(t, "secret")
		n := &notes{}
		encoder := NewEncoder(options(withTags("t:$a,$log"), withProvider(Provider(rapid.IntRange(0, 3).Draw(t, "provider"))), func(o *Options) { o.Masks = s.finders }), n)
		for range 10 {
			text := s.text
			for _, wrap := range rapid.SliceOfN(rapid.SampledFrom(inText), 0, 3).Draw(t, "layers") {
				text = wrap(text)
			}
			body := rapid.SampledFrom(inRecord).Draw(t, "place")(text)
			if text == "4111111111111111" {
				body = `{"a":[` + text + `],"b":` + text + `.0}`
			}
			entries, _ := readAll(encoder, podLog(body, ""))
			short := encoder.Shorten([]byte(entries[0]), rapid.IntRange(1024, 1400).Draw(t, "limit"))
			decodeEntry(t, short)
			if all := fmt.Sprint(entries, string(short), n); strings.Contains(all, s.core) {
				t.Fatalf("%s gives %s", body, all)
			}
		}
	})
}
