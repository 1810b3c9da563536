package entry

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"datadoglogs/sender"
	rec "datadoglogs/test/records"
)

func shortenedToLimit(t *testing.T, body []byte) map[string]any {
	t.Helper()
	encoder := encoderOf(options(withService("web")))
	entries, err := readAll(encoder, rec.Event(body))
	if err != nil || len(entries[0]) <= sender.MaxEntryBytes {
		t.Fatalf("the record is not oversize, or fails: %v", err)
	}
	members := checkShortened(t, encoder, []byte(entries[0]), sender.MaxEntryBytes)
	if members["service"] != "web" || members["timestamp"] == nil {
		t.Error("a small attribute is gone")
	}
	return members
}

func TestLongestValuesAreCutToOneLength(t *testing.T) {
	medium := strings.Repeat("m", 100_000)
	members := shortenedToLimit(t, rec.Map(rec.Str("log"), rec.Str(strings.Repeat("☕", 500_000)), rec.Str("medium"), rec.Str(medium),
		rec.Str("error"), rec.Map(rec.Str("code"), rec.Int(5), rec.Str("stack"), rec.Str(strings.Repeat("\x1b", 200_000)))))

	message, marked := strings.CutSuffix(members["message"].(string), truncationMarker)
	if !marked || strings.Trim(message, "☕") != "" || len(message) < 449_000 {
		t.Errorf("the message has %d bytes, marked %v", len(message), marked)
	}
	inner := members["error"].(map[string]any)
	if members["medium"] != medium || inner["code"] == nil || !strings.HasSuffix(inner["stack"].(string), "\x1b"+truncationMarker) {
		t.Error("the other values lost their size or shape")
	}
}

func TestHugeArrayBecomesText(t *testing.T) {
	members := shortenedToLimit(t, rec.Map(rec.Str("v"), rec.Array(slices.Repeat([][]byte{rec.Int(1234)}, 300_000)...)))
	if text := members["v"].(string); !strings.HasPrefix(text, "[1234,1234") || !strings.HasSuffix(text, truncationMarker) {
		t.Errorf("got %.40s", text)
	}
}

func manyKeys(count int) (members [][]byte) {
	for i := range count {
		members = append(members, rec.Str("key"+strconv.Itoa(i)), rec.Int(i))
	}
	return members
}

func TestTooManyKeysKeepTheFirstAndDatadogsAttributes(t *testing.T) {
	kept := []string{"level", "dd.trace_id", "dd.span_id", "host", "syslog.severity", "dd", "date"}
	for _, keys := range []int{100_000, 200_000} {
		body := append(manyKeys(keys), rec.Str("log"), rec.Str("text"))
		for i, name := range kept {
			body = append(body, rec.Str(name), rec.Str(name), rec.Str("between"+strconv.Itoa(i)), rec.Int(i))
		}
		members := shortenedToLimit(t, rec.Map(body...))
		if members["message"] != "text" || members["key0"] == nil || members[truncationMarker] != true {
			t.Errorf("%d keys: message %v, first key %v, marker %v", keys, members["message"], members["key0"], members[truncationMarker])
		}
		for _, name := range kept {
			if members[name] != name {
				t.Errorf("%d keys: %s is %v", keys, name, members[name])
			}
		}
	}
}

// memoryFor is how much heap and stack it takes to read a chunk and fit its entries to the limit.
func memoryFor(chunk []byte) int {
	encoder := encoderOf(everyOption(ProviderKubernetes))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	source := encoder.Chunk(chunk, "")
	for entry, err := source.Next(nil); err == nil; entry, err = source.Next(nil) {
		if len(entry.JSON) > sender.MaxEntryBytes {
			encoder.Shorten(entry.JSON, sender.MaxEntryBytes)
		}
	}
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc-before.TotalAlloc) + max(int(after.StackInuse)-int(before.StackInuse), 0)
}

func TestClaimsAndNestingCostNoMoreThanTheChunk(t *testing.T) {
	const fixedCost = 200 << 10
	claim := []byte{0xff, 0xff, 0xff, 0xff}
	for name, value := range map[string][]byte{
		"string":       append([]byte{0xdb}, claim...),
		"binary":       append([]byte{0xc6}, claim...),
		"extension":    append([]byte{0xc9}, claim...),
		"array":        append([]byte{0xdd}, claim...),
		"map":          append([]byte{0xdf}, claim...),
		"nesting":      append(bytes.Repeat([]byte{0x91}, 100_000), 1),
		"keys in keys": slices.Concat(bytes.Repeat([]byte{0x81}, 100_000), rec.Str(`"`), bytes.Repeat([]byte{1}, 100_000)),
	} {
		for _, chunk := range [][]byte{rec.Event(value), rec.Event(rec.Map(rec.Str("b"), value)), rec.EventAt(rec.Int(1), value, rec.Map())} {
			if used := memoryFor(chunk); used > len(chunk)+fixedCost {
				t.Errorf("%s: a chunk of %d bytes took %d", name, len(chunk), used)
			}
		}
	}
}

// hugeChunks make a chunk of about the given size.
var hugeChunks = map[string]func(size int) []byte{
	"records": func(size int) []byte { return rec.Numbered(0, size/35) },
	"string":  func(size int) []byte { return rec.WithLog(0, strings.Repeat("\x1b", size)) },
	"keys":    func(size int) []byte { return rec.Event(rec.Map(manyKeys(size / 15)...)) },
	"markers": func(size int) []byte {
		return append(rec.Event(rec.Map(manyKeys(size/30)...)), bytes.Repeat(rec.InGroup(`{}`, rec.Events(`{"a":1}`)), size/160)...)
	},
	"array": func(size int) []byte {
		return rec.Event(rec.Array(slices.Repeat([][]byte{rec.Str("123456789")}, size/10)...))
	},
	"tags": func(size int) []byte { return rec.Event(rec.Map(rec.Str("ddtags"), rec.Map(manyKeys(size/15)...))) },
}

func TestMemoryGrowsInLineWithSize(t *testing.T) {
	for name, build := range hugeChunks {
		small, large := memoryFor(build(2_500_000)), memoryFor(build(10_000_000))
		if large > 6*small+100_000 {
			t.Errorf("%s: 2.5 MB took %d bytes, and 10 MB took %d", name, small, large)
		}
	}
}

// workloadSize is more records than a branch predictor can learn.
const workloadSize = 20_000

type workload struct {
	options Options
	chunk   []byte
}

func withSixMasks(o *Options) {
	o.Masks = append(allMasks(), patterns(`(?i)(password|token)[=:][^ ]+`, `\b\d{3}-\d{2}-\d{4}\b`, `sk_live_\w+`)...)
}

func jsonLine(n int) []byte {
	line := fmt.Sprintf(`{"level":"info","service":"shop","msg":%q,"http":{"method":"GET","status":200}}`, rec.Text(n))
	return rec.Event(rec.Map(rec.Str("time"), rec.Str("2027-01-15T08:00:00.000000000Z"), rec.Str("log"), rec.Str(line), rec.Str("kubernetes"), rec.Map()))
}

func workloads() map[string]workload {
	return map[string]workload{
		"agent":                 {options(asAgent), rec.Sample(rec.Kubernetes).Chunk(0, workloadSize)},
		"agent on ECS":          {options(asAgent), rec.Sample(rec.FireLens).Chunk(0, workloadSize)},
		"masks":                 {options(func(o *Options) { o.Masks = allMasks() }), rec.Sample(rec.Plain).Chunk(0, workloadSize)},
		"all masks":             {options(withSixMasks), rec.Sample(rec.Plain).Chunk(0, workloadSize)},
		"all masks, structured": {options(withSixMasks), rec.Sample(rec.Structured).Chunk(0, workloadSize)},
		"agent, JSON":           {options(asAgent), rec.Sample(jsonLine).Chunk(0, workloadSize)},
		"status":                {options(func(o *Options) { o.Status = template("$absent || $level") }), rec.Sample(rec.Structured).Chunk(0, workloadSize)},
		"own time":              {options(), slices.Repeat(rec.Events(`{"timestamp":"2027-01-15T07:00:00.123Z"}`, `{"timestamp":1800000000.5}`), workloadSize/2)},
		"plain":                 {options(withService("web"), withTags("env:prod")), rec.Sample(rec.Plain).Chunk(0, workloadSize)},
		"structured":            {options(withService("web"), withTags("env:prod")), rec.Sample(rec.Structured).Chunk(0, workloadSize)},
		"accessors":             {options(withService("$level"), withTags("id:$request_id")), rec.Sample(rec.Structured).Chunk(0, workloadSize)},
		"kubernetes":            {options(withProvider(ProviderKubernetes), withService("$kubernetes['labels']['app']")), rec.Sample(rec.Kubernetes).Chunk(0, workloadSize)},
		"ecs":                   {options(withProvider(ProviderECS)), rec.Sample(rec.FireLens).Chunk(0, workloadSize)},
		"otlp":                  {options(), rec.InGroup(`{"resource":{"attributes":{"service.name":"a"}}}`, rec.Sample(rec.OTLP).Chunk(0, workloadSize))},
		"mixed": {options(withService("web"), withTags("env:prod,team:a")), rec.Sample(func(n int) []byte {
			return []rec.Sample{rec.Plain, rec.Structured, rec.Kubernetes, rec.FireLens}[n%4](n)
		}).Chunk(0, workloadSize)},
	}
}

func drain(e *Encoder, chunk []byte) (entries int) {
	source := e.Chunk(chunk, "tag")
	for _, err := source.Next(nil); err == nil; _, err = source.Next(nil) {
		entries++
	}
	return entries
}

func BenchmarkEncode(b *testing.B) {
	for name, workload := range workloads() {
		b.Run(name, func(b *testing.B) {
			encoder, entries := encoderOf(workload.options), 0
			for b.Loop() {
				entries += drain(encoder, workload.chunk)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(entries), "ns/record")
		})
	}
}

func BenchmarkHugeChunks(b *testing.B) {
	for name, build := range hugeChunks {
		for _, megabytes := range []int{2, 10, 20} {
			b.Run(name+"/"+strconv.Itoa(megabytes)+"MB", func(b *testing.B) {
				chunk := build(megabytes * 1_000_000)
				b.SetBytes(int64(len(chunk)))
				for b.Loop() {
					memoryFor(chunk)
				}
			})
		}
	}
}
