package entry

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tinylib/msgp/msgp"
	"pgregory.net/rapid"

	"datadoglogs/plugin/internal/entry/mask"
	"datadoglogs/plugin/internal/entry/packed"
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
		pattern, err := mask.Compile(expression)
		if err != nil {
			panic(err)
		}
		finders = append(finders, pattern.Finder())
	}
	return finders
}

// A masked record gives the entry that the same record gives after plain regexp
// has been over each of its strings. A string under `log` has a test of its own,
// as what is masked in it is masked in the other fields too.
func TestMaskingEqualsRegexpOnTheDecodedRecord(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"sec", "ret", "secret", "\"", "\n", "\\", "\xff", "é", " ", "12", "-", ","})
	texts := rapid.Map(rapid.SliceOfN(pieces, 0, 8), func(pieces []string) string { return strings.Join(pieces, "") })
	rapid.Check(t, func(t *rapid.T) {
		expression := rapid.SampledFrom([]string{`secret`, `sec["\n\\]+ret`, `^sec`, `\d+-\d+$`, `\bret\b`, `(?i)É.`, `[^ ]{11,}`}).Draw(t, "pattern")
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
	o := options(asAgent, func(o *Options) { o.Masks, o.TagKey = append(allMasks(), patterns(`^app\.(\w+)`)...), "tag" })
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
