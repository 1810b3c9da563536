package entry

import (
	"bytes"
	"encoding/json"
	"flag"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
	"unsafe"

	"github.com/fluent/fluent-bit-go/output"
	"github.com/google/go-cmp/cmp"
	"github.com/tinylib/msgp/msgp"
	"pgregory.net/rapid"

	"datadoglogs/sender"
	rec "datadoglogs/test/records"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	rec.Seconds = seconds
	os.Exit(m.Run())
}

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// decodeEntry fails unless the entry is a JSON object in UTF-8 with distinct keys.
func decodeEntry(t failer, entry []byte) map[string]any {
	t.Helper()
	if !utf8.Valid(entry) || !json.Valid(entry) || entry[0] != '{' {
		t.Fatalf("not a JSON object in UTF-8: %.300q", entry)
	}
	decoder := json.NewDecoder(bytes.NewReader(entry))
	decoder.UseNumber()
	_, _ = decoder.Token()
	members := map[string]any{}
	for decoder.More() {
		token, _ := decoder.Token()
		if _, found := members[token.(string)]; found {
			t.Fatalf("%q stands twice in %.300q", token, entry)
		}
		var value any
		_ = decoder.Decode(&value)
		members[token.(string)] = value
	}
	return members
}

var texts = rapid.OneOf(
	rapid.String(),
	rapid.StringOfN(rapid.RuneFrom([]rune("ab, \"\\\n\x1bé☕𝄞")), 0, 300, -1),
	rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }),
)

func packedValues(keys *rapid.Generator[string], depth int) *rapid.Generator[[]byte] {
	kinds := []*rapid.Generator[[]byte]{
		rapid.Map(texts, rec.Str),
		rapid.Map(texts, func(text string) []byte { return msgp.AppendBytes(nil, []byte(text)) }),
		rapid.Map(rapid.Int64(), func(n int64) []byte { return msgp.AppendInt64(nil, n) }),
		rapid.Map(rapid.Uint64(), func(n uint64) []byte { return msgp.AppendUint64(nil, n) }),
		rapid.Map(rapid.Uint64(), func(n uint64) []byte { return msgp.AppendFloat64(nil, math.Float64frombits(n)) }),
		rapid.SampledFrom([][]byte{rec.JSON("null"), rec.JSON("true"), rec.JSON("false"), rec.Str("same"), rec.Str(""), rec.Str("stderr")}),
	}
	if depth > 0 {
		kinds = append(kinds, packedMaps(keys, depth-1),
			rapid.Map(rapid.SliceOfN(packedValues(keys, depth-1), 0, 4), func(values [][]byte) []byte { return rec.Array(values...) }))
	}
	return rapid.OneOf(kinds...)
}

func packedMaps(keys *rapid.Generator[string], depth int) *rapid.Generator[[]byte] {
	values := packedValues(keys, depth)
	member := rapid.Custom(func(t *rapid.T) [][]byte { return [][]byte{rec.Str(keys.Draw(t, "key")), values.Draw(t, "value")} })
	return rapid.Map(rapid.SliceOfN(member, 0, 6), func(members [][][]byte) []byte { return rec.Map(slices.Concat(members...)...) })
}

// asJSON is what a value from fluent-bit-go's decoder should decode to from an entry.
func asJSON(value any) any {
	switch value := value.(type) {
	case []byte:
		return string([]rune(string(value)))
	case string:
		return string([]rune(value))
	case int64:
		return json.Number(strconv.FormatInt(value, 10))
	case uint64:
		return json.Number(strconv.FormatUint(value, 10))
	case float64:
		if math.IsNaN(value) || math.IsInf(value, 0) {
			return strconv.FormatFloat(value, 'f', 0, 64)
		}
		return value
	case []any:
		list := []any{}
		for _, element := range value {
			list = append(list, asJSON(element))
		}
		return list
	case map[any]any:
		members := map[string]any{}
		for name, member := range value {
			members[name.(string)] = asJSON(member)
		}
		return members
	default:
		return value
	}
}

var sameFloat = cmp.FilterValues(func(a, b any) bool {
	_, aIsFloat := a.(float64)
	_, bIsFloat := b.(float64)
	return aIsFloat != bIsFloat
}, cmp.Transformer("float", func(value any) any {
	if number, isNumber := value.(json.Number); isNumber {
		float, _ := number.Float64()
		return [1]float64{float}
	}
	if float, isFloat := value.(float64); isFloat {
		return [1]float64{float}
	}
	return [1]any{value}
}))

func TestEntriesAgreeWithAnIndependentDecode(t *testing.T) {
	// That decoder merges the values of a repeated key, so these keys are distinct.
	rapid.Check(t, func(t *rapid.T) {
		count := 0
		keys := rapid.Map(rapid.StringN(0, 5, -1), func(key string) string { count++; return key + "#" + strconv.Itoa(count) })
		body := packedMaps(keys, 2).Draw(t, "body")
		chunk := rec.Event(body)
		entries, err := readAll(encoderOf(options()), chunk)
		if err != nil {
			t.Fatal(err)
		}
		status, _, record := output.GetRecord(output.NewDecoder(unsafe.Pointer(&chunk[0]), len(chunk)))
		if status != 0 {
			t.Fatalf("the other decoder fails with %d", status)
		}
		want := asJSON(record).(map[string]any)
		want["timestamp"] = json.Number("1800000000000")
		if diff := cmp.Diff(want, decodeEntry(t, []byte(entries[0])), sameFloat); diff != "" {
			t.Fatal(diff)
		}
	})
}

func everyOption(provider Provider) Options {
	return options(withService("$a-$TAG[1]"), withTags("env:x,$b,k:$kubernetes['pod_name']"), withProvider(provider), func(o *Options) {
		o.Hostname, o.TagKey, o.DeleteExtracted = template("$log"), "b", true
	})
}

// The encoder carries work over from one record to the next, which must never show.
func TestAnEntryDoesNotDependOnItsNeighbours(t *testing.T) {
	keys := rapid.SampledFrom([]string{
		"a", "b", "log", "message", "timestamp", "timestamp_original", "service", "ddtags", "kubernetes", "pod_name", "ecs_cluster",
		"status", "level", "stream", "@timestamp", "container_name", "service.name",
	})
	values := packedValues(keys, 1)
	rapid.Check(t, func(t *rapid.T) {
		o := everyOption(Provider(rapid.IntRange(0, 3).Draw(t, "provider")))
		if rapid.Bool().Draw(t, "status and masks") {
			o.Status, o.Masks = template("$level || $a"), patterns("a.", "^s")
		}
		o.AutoMultiLine = new(false)
		var members [][]byte
		var chunk []byte
		var want []string
		for range 40 {
			switch change := rapid.IntRange(0, 5).Draw(t, "change"); {
			case change == 0 || len(members) == 0:
				members = append(members, rec.Str(keys.Draw(t, "key")), values.Draw(t, "value"))
			case change == 1:
				members = members[:len(members)-2]
			case change == 2:
				members[2*rapid.IntRange(0, len(members)/2-1).Draw(t, "at")] = rec.Str(keys.Draw(t, "key"))
			case change < 5:
				members[2*rapid.IntRange(0, len(members)/2-1).Draw(t, "at")+1] = values.Draw(t, "value")
			}
			record := rec.Event(rec.Map(members...))
			if rapid.IntRange(0, 9).Draw(t, "grouped") == 0 {
				record = rec.InGroup(`{"resource":{"attributes":{"service.version":"`+rapid.SampledFrom([]string{"1", "2"}).Draw(t, "version")+`"}}}`, record)
			}
			alone, _ := readAll(encoderOf(o), record)
			for _, entry := range alone { // a container's blank line gives none
				decodeEntry(t, []byte(entry))
			}
			chunk, want = append(chunk, record...), append(want, alone...)
		}
		got, _ := readAll(encoderOf(o), chunk)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatal(diff)
		}
	})
}

func checkShortened(t failer, e *Encoder, entry []byte, limit int) map[string]any {
	t.Helper()
	short := e.Shorten(entry, limit)
	if len(short) > limit || len(entry) > limit && !bytes.Contains(short, []byte(truncationMarker)) {
		t.Fatalf("%d bytes became %d for a limit of %d: %.300q", len(entry), len(short), limit, short)
	}
	return decodeEntry(t, short)
}

func TestShortenedEntriesFitAndKeepTheirBeginnings(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		long := strings.Repeat(texts.Draw(t, "text"), rapid.IntRange(1, 200).Draw(t, "repeats"))
		body := rec.Map(rec.Str("log"), rec.Str(long), rec.Str("small"), rec.Int(7),
			rec.Str("nested"), rec.Array(rec.Str(long), packedMaps(texts, 2).Draw(t, "map")))
		encoder := encoderOf(options())
		entries, _ := readAll(encoder, rec.Event(body))
		whole := decodeEntry(t, []byte(entries[0]))
		short := checkShortened(t, encoder, []byte(entries[0]), rapid.IntRange(sender.MinEntryBytes, 4000).Draw(t, "limit"))
		kept := strings.TrimSuffix(short["message"].(string), truncationMarker)
		if !strings.HasPrefix(whole["message"].(string), kept) || short["small"] != json.Number("7") {
			t.Fatalf("shortened to %v", short)
		}
	})
}

func FuzzChunk(f *testing.F) {
	for _, sample := range []rec.Sample{rec.Plain, rec.Kubernetes, rec.Structured, rec.FireLens} {
		f.Add(sample.Chunk(0, 2))
	}
	f.Add(rec.InGroup(`{"resource":{"attributes":{"service.name":"a"}},"scope":{"name":"b"}}`, rec.OTLP(0)))
	f.Add(rec.Events(`{"timestamp":1,"ddtags":["a",{"b":1}],"a":"x","b":{"c":"d"}}`, `"text"`))
	f.Add(podLog(`{"log":"{\"a\":\"secret\"}","a":"secret","stream":"stderr"}`, rules(`{"type":"mask_sequences","pattern":"sec"}`)))
	agent := everyOption(ProviderAgent)
	agent.Status, agent.Masks = template("$a || $b"), allMasks()
	encoders := []*Encoder{encoderOf(everyOption(ProviderECS)), encoderOf(everyOption(ProviderKubernetes)), encoderOf(agent)}
	f.Fuzz(func(t *testing.T, chunk []byte) {
		encoder := encoders[len(chunk)%3]
		counted := encoder.Chunk(chunk, "").Remaining()
		entries, _ := readAll(encoder, chunk)
		if counted < len(entries) || counted > len(entries) && encoder.format.provider != ProviderAgent {
			t.Fatalf("%d records were counted and %d read", counted, len(entries))
		}
		for _, entry := range entries {
			decodeEntry(t, []byte(entry))
		}
	})
}

func FuzzShorten(f *testing.F) {
	f.Add(rec.JSON(`["a\"\\\u001b☕",{"k":[1,"text"]}]`), "k", uint8(9), uint16(0))
	encoder := encoderOf(options())
	f.Fuzz(func(t *testing.T, value []byte, text string, repeats uint8, extra uint16) {
		long := rec.Str(strings.Repeat(text, int(repeats)))
		members := [][]byte{rec.Str("log"), long, long, rec.Array(long, rec.Map(long, long))}
		for i := range int(repeats) {
			members = append(members, rec.Str(text+strconv.Itoa(i)), value)
		}
		entries, _ := readAll(encoder, rec.Event(rec.Map(members...)))
		for _, entry := range entries {
			checkShortened(t, encoder, []byte(entry), sender.MinEntryBytes+int(extra))
		}
	})
}
