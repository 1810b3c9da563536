package entry

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"datadoglogs/batcher"
	"datadoglogs/plugin/internal/entry/lines"
	rec "datadoglogs/test/records"
)

// A node stands where Fluent Bit and the batcher would. It reads each chunk at once.
type node struct {
	*Encoder
	mu      sync.Mutex
	entries []string
	result  batcher.Result
	results map[int]batcher.Result // of the chunks that are done, by their number
	chunks  int
}

func newNode(o Options, chunks int) *node {
	o.Holds = HoldLimits{Chunks: chunks, Bytes: 16 << 20}
	n := &node{Encoder: encoderOf(o), results: map[int]batcher.Result{}}
	n.SetQueue(n)
	return n
}

func (n *node) Submit(source batcher.Source, _ time.Time, done func(batcher.Result)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	entries, _ := readSource(source)
	n.entries = append(n.entries, entries...)
	done(n.result)
}

// flush spoils a chunk's memory once it is done, as Fluent Bit frees it.
func (n *node) flush(tag string, chunk []byte) {
	number := n.chunks
	n.chunks++
	chunk = slices.Clone(chunk)
	n.Encoder.Submit(chunk, tag, time.Time{}, func(result batcher.Result) {
		n.results[number] = result
		clear(chunk)
	})
}

func (n *node) expect(t *testing.T, done int, want ...string) {
	t.Helper()
	n.mu.Lock()
	defer n.mu.Unlock()
	if got := messagesOf(t, n.entries); !slices.Equal(got, want) || len(n.results) != done {
		t.Fatalf("%d chunks are done, and the entries are %.200q", len(n.results), got)
	}
}

const trace = "2027-01-15 08:00:00 ERROR failed\njava.io.IOException: no\n\tat Shop.pay(Shop.java:9)"

func TestEntryWaitsForTheNextChunkAndNoLonger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(options(asAgent), 32)
		n.flush("a", podLines(trace, ""))
		time.Sleep(time.Second)
		n.flush("a", podLines("\tat Shop.main(Shop.java:3)", ""))
		n.expect(t, 0)
		time.Sleep(500 * time.Millisecond)
		n.expect(t, 2, trace+"\n\tat Shop.main(Shop.java:3)")

		n.entries = nil
		n.flush("a", podLines(`{"a":1}`, ""))
		n.expect(t, 3, `{"a":1}`)
	})
}

func TestChunksShareTheFateOfTheirOpenEntry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(options(asAgent), 32)
		n.flush("a", podLines(trace, ""))
		n.result = batcher.HandedBack
		n.flush("a", podLines(`{"a":1}`, ""))

		n.result = batcher.Delivered
		n.flush("b", podLines(trace, ""))
		// The batcher gives the next chunk up after its first entry.
		n.queue = halfReader{}
		n.flush("b", slices.Concat(podLines("\tat a.b(C.java:1)", ""), podLog(`{"log":"{}","stream":"stderr"}`, "")))
		n.queue = n
		n.flush("c", podLines(trace, ""))
		if abandoned := n.Close(); abandoned != 1 || len(n.results) != 5 {
			t.Errorf("%d abandoned, and the results are %v", abandoned, n.results)
		}
		for number, result := range n.results {
			if result != batcher.HandedBack {
				t.Errorf("chunk %d was acknowledged", number)
			}
		}
	})
}

type halfReader struct{}

func (halfReader) Submit(source batcher.Source, _ time.Time, done func(batcher.Result)) {
	_, _ = source.Next(nil)
	done(batcher.HandedBack)
}

func TestWaitingChunksAndTheirMemoryAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for text, waiting := range map[string]int{"2027-01-15 one line": 16, trace: 32, trace + strings.Repeat("x", 800_000): 20} {
			n := newNode(options(asAgent), 32)
			for container := range 60 {
				n.flush(fmt.Sprint(container), podLines(text, ""))
			}
			if held := 60 - len(n.results); held > waiting || held < waiting-2 {
				t.Errorf("%.30q: %d chunks wait", text, held)
			}
			n.SetImmediate(true)
			n.expect(t, 60, slices.Repeat([]string{text}, 60)...)
		}
	})
}

func TestRulesJudgeTheWholeOfAnEntryThatCouldNotWait(t *testing.T) {
	more := rules(maskRule(`PASSWORD\s+'[^']*'`, "X") + "," + filterRule("include_at_match", "ERROR"))
	n := newNode(options(asAgent), 0)
	n.flush("a", podLines("2027-01-15 ERROR ALTER PASSWORD", more))
	n.flush("a", podLines("\t'hunter2'\n\tVALID;", more))
	n.expect(t, 2, "2027-01-15 ERROR ALTER PASSWORD", "X\n\tVALID;")
}

func TestWhatKeepsLinesApart(t *testing.T) {
	const first, frame = "2027-01-15 a", "\tat a.b(C.java:1)"
	at := func(millis int) []byte {
		return rec.EventAt(rec.Time(uint32(seconds+millis/1000), uint32(millis%1000*1e6)), rec.Map(), rec.JSON(`{"log":`+quoteJSON(frame)+`}`))
	}
	on, off := func(o *Options) { o.AutoMultiLine = new(true) }, func(o *Options) { o.AutoMultiLine = new(false) }
	plain := rec.Events(`{"log":"` + first + `"}`)
	expectMessages(t, options(on), slices.Concat(plain, at(900), at(1800), at(2900)), first+"\n"+frame+"\n"+frame, frame)
	expectMessages(t, options(asAgent), slices.Concat(plain, at(0)), first, frame)
	expectMessages(t, options(on), rec.Events(`{"log":"`+first+`","file":"a"}`, `{"log":`+quoteJSON(frame)+`,"file":"b"}`), first, frame)

	expectMessages(t, options(asAgent), slices.Concat(podLines(first, ""), podLog(`{"log":`+quoteJSON(frame)+`,"stream":"stderr"}`, "")), first, frame)
	expectMessages(t, options(asAgent), slices.Concat(podLines(first, ""), podLines(frame, `,"docker_id":"2"`)), first, frame)
	expectMessages(t, options(asAgent, off), podLines(first+"\n"+frame, ""), first, frame)
	expectMessages(t, options(asAgent), podLines(first+"\n"+frame, annotated("app.logs", `[{"auto_multi_line_detection":false}]`)), first, frame)
	expectMessages(t, options(asAgent, off), podLines(first+"\n"+frame, annotated("app.logs", `[{"auto_multi_line_detection":true}]`)), first+"\n"+frame)
}

func TestEntryEndsAtTheSizeLimit(t *testing.T) {
	text := trace + strings.Repeat("\n\tat \"a\".b(C.java:1)"+strings.Repeat(" ", 1000), 2000)
	entries, _ := readAll(encoderOf(options(asAgent)), podLines(text, ""))
	if len(entries) != 3 || len(entries[0]) > lines.MaxEntryBytes+1000 || strings.Join(messagesOf(t, entries), "\n") != text {
		t.Errorf("%d entries, the first of %d bytes", len(entries), len(entries[0]))
	}
}

func dockerPiece(text string, isLast bool) []byte {
	return rec.Events(fmt.Sprintf(`{"container_name":"/app","source":"stdout","log":%s,"partial_message":"true","partial_id":"1","partial_last":"%v"}`, quoteJSON(text), isLast))
}

func TestPiecesOfALongLineAreMaskedAsOne(t *testing.T) {
	start := `{"pad":"` + strings.Repeat("x", 16_384-len(`{"pad":"","card":"41111111`)) + `","card":"`
	for _, provider := range []Provider{ProviderAgent, ProviderECS} {
		n := newNode(options(withProvider(provider), func(o *Options) { o.Masks = allMasks() }), 1)
		n.flush("a", dockerPiece(start+"41111111", false))
		n.flush("a", dockerPiece(`11111111"}`, true))
		n.expect(t, 2, start+`[REDACTED]"}`)
		if provider == ProviderAgent && strings.Contains(n.entries[0], "partial") {
			t.Error("the pieces' keys are sent")
		}
	}
}

func TestLineThatIsSentUnfinishedShowsNoHalfOfASecret(t *testing.T) {
	start := strings.Repeat("x", 1000)
	for _, c := range []struct {
		masks func(*Options)
		more  string
	}{
		{masks: func(o *Options) { o.Masks = allMasks() }},
		{masks: asAgent, more: rules(maskRule(`\d{16}`, "[REDACTED]"))},
	} {
		n := newNode(options(asAgent, c.masks), 0)
		n.flush("a", podLog(criForm("stdout", start+" 41111111", true), c.more))
		n.flush("a", podLog(criForm("stdout", "11111111 end", false), c.more))
		n.expect(t, 2, start[:1009-256]+truncationMarker, "[REDACTED] end")
	}

	n := newNode(options(asAgent), 0)
	n.flush("a", podLog(criForm("stdout", start, true), ""))
	n.expect(t, 1, start)
}

// After a crash, Fluent Bit sends its stored chunks among the new ones.
func TestPieceIsNotJoinedToALineOfAnotherTime(t *testing.T) {
	at := func(offset time.Duration, text string) []byte {
		return podLines(time.Unix(seconds, 0).Add(offset).UTC().Format(time.RFC3339Nano)+" stdout "+text, "")
	}
	expectMessages(t, options(asAgent), slices.Concat(at(0, "P a"), at(time.Second, "P b"), at(2*time.Second, "F c")), "abc")
	expectMessages(t, options(asAgent), slices.Concat(at(0, "P a"), at(-time.Millisecond, "F b")), "a", "b")
	expectMessages(t, options(asAgent), slices.Concat(at(0, "P a"), at(2*time.Second, "F b")), "a", "b")
}

// A written line is one record of one of a node's streams.
type writtenLine struct {
	stream int
	record []byte
	mark   string // is in no other line
}

// A recordForm is how a container's line, or a piece of it, reaches the plugin.
type recordForm func(stream, text string, isPiece bool) (json string)

var (
	writtenAt = time.Unix(seconds, 0).UTC().Format(time.RFC3339)
	criMarks  = map[bool]string{true: "P", false: "F"}
)

func parsedForm(stream, text string, isPiece bool) string {
	return `{"stream":"` + stream + `","logtag":"` + criMarks[isPiece] + `","log":` + quoteJSON(text) + `}`
}

func criForm(stream, text string, isPiece bool) string {
	return `{"log":` + quoteJSON(writtenAt+" "+stream+" "+criMarks[isPiece]+" "+text) + `}`
}

func dockerForm(stream, text string, isPiece bool) string {
	if !isPiece {
		text += "\n"
	}
	return `{"log":` + quoteJSON(`{"log":`+quoteJSON(text)+`,"stream":"`+stream+`","time":"`+writtenAt+`"}`) + `}`
}

func TestOnlyARuntimesOwnFormatIsUnwrapped(t *testing.T) {
	for _, line := range []string{"today stdout F a", writtenAt + " stdin F a", writtenAt + " stdout X a", `{"log":"a","stream":"stdout"}`, `{"log":"a`} {
		expectMessages(t, options(asAgent), podLines(line, ""), line)
	}
	line := writtenAt + " stdout F a"
	expectMessages(t, options(asAgent), podLines(line, ""), "a")
	expectMessages(t, options(asAgent), podLog(parsedForm("stdout", line, false), ""), line)
	expectMessages(t, options(asAgent), rec.Events(criForm("stdout", "a", false)), "a")
	expectMessages(t, options(), podLines(line, ""), line)
}

func drawLines(t *rapid.T) (written []writtenLine, want [4][]string) {
	texts := []string{
		"2027-01-15 08:00:00 INFO @",
		`{"msg":"@"}`,
		"2027-01-15 08:00:00 ERROR @\njava.io.IOException: @\n\tat a.@(C.java:1)\nCaused by: @\n\tat a.@(C.java:1)",
		"{\n  \"a\": \"@\",\n  \"b\": [\"@\"]\n}",
		"panic: @\n\ngoroutine 1 [running]:\nmain.@()\n\t/@.go:5 +0x1d",
		"ERROR:root:@\nTraceback (most recent call last):\n  File \"@\", line 1\nValueError: @",
	}
	var queues [4][]writtenLine
	marks := 0
	for stream := range queues {
		more := fmt.Sprintf(`,"docker_id":"%d"`, stream/2)
		name := []string{"stdout", "stderr"}[stream%2]
		form := rapid.SampledFrom([]recordForm{parsedForm, criForm, dockerForm}).Draw(t, "form")
		record := func(text string, isPiece bool) []byte { return podLog(form(name, text, isPiece), more) }
		for _, text := range rapid.SliceOfN(rapid.SampledFrom(texts), 0, 5).Draw(t, "entries") {
			var entry []string
			for line := range strings.SplitSeq(text, "\n") {
				marks++
				mark := fmt.Sprintf("m%dx", marks)
				line = strings.ReplaceAll(line, "@", mark)
				entry = append(entry, line)
				if !strings.Contains(line, mark) {
					mark = ""
				}
				if len(line) > 2 && rapid.IntRange(0, 5).Draw(t, "in pieces") == 0 {
					queues[stream] = append(queues[stream], writtenLine{stream, record(line[:2], true), ""})
					line = line[2:]
				}
				if !strings.Contains(line, mark) {
					mark = ""
				}
				queues[stream] = append(queues[stream], writtenLine{stream, record(line, false), mark})
			}
			want[stream] = append(want[stream], strings.Join(entry, "\n"))
		}
	}
	for slices.ContainsFunc(queues[:], func(q []writtenLine) bool { return len(q) > 0 }) {
		stream := rapid.IntRange(0, 3).Draw(t, "next")
		for len(queues[stream]) == 0 {
			stream = (stream + 1) % 4
		}
		written = append(written, queues[stream][0])
		queues[stream] = queues[stream][1:]
	}
	return written, want
}

// No chunk is acknowledged before its lines are sent, so a kill at any moment loses none.
func TestEntriesDoNotDependOnWhereChunksAreCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		written, want := drawLines(t)
		rapid.SyncTest(t, func(t *rapid.T) {
			n := newNode(options(asAgent), 1000)
			var chunks [][]writtenLine
			for rest := written; len(rest) > 0; {
				size := rapid.IntRange(1, min(len(rest), 8)).Draw(t, "size")
				var chunk []byte
				for _, line := range rest[:size] {
					chunk = append(chunk, line.record...)
				}
				chunks = append(chunks, rest[:size])
				rest = rest[size:]
				n.flush("tag", chunk)
				n.mu.Lock()
				sent, done := strings.Join(n.entries, ""), slices.Collect(maps.Keys(n.results))
				n.mu.Unlock()
				for _, number := range done {
					if slices.ContainsFunc(chunks[number], func(line writtenLine) bool { return !strings.Contains(sent, line.mark) }) {
						t.Fatalf("chunk %d is acknowledged too early", number)
					}
				}
			}
			if rapid.Bool().Draw(t, "stops or reloads") {
				n.SetImmediate(true)
			} else {
				time.Sleep(1500 * time.Millisecond)
			}
			n.mu.Lock()
			defer n.mu.Unlock()
			var got [4][]string
			for i, message := range messagesOf(t, n.entries) {
				stream := 2*strings.Count(n.entries[i], "container_id:1") + strings.Count(n.entries[i], `"stderr"`)
				got[stream] = append(got[stream], message)
			}
			if diff := cmp.Diff(want, got); diff != "" || len(n.results) != n.chunks {
				t.Fatalf("%d of %d chunks are done; entries (-want +got):\n%s", len(n.results), n.chunks, diff)
			}
		})
	})
}

func TestSectionsMasksReadWhatWasSentBefore(t *testing.T) {
	n := newNode(options(asAgent, func(o *Options) { o.Masks = patterns(`password=(?P<secret>\S+)`) }), 0)
	n.flush("a", dockerPiece("login password=", false))
	n.flush("a", dockerPiece("hunter2 ok", true))
	n.expect(t, 2, truncationMarker, "[REDACTED] ok")
}

func TestRecordOfNoContainerIsSentThoughItsLineIsBlank(t *testing.T) {
	for _, change := range []func(*Options){withRules(filterRule("exclude_at_match", "health")), func(o *Options) { o.AutoMultiLine = new(true) }} {
		expect(t, options(change), rec.Events(`{"log":"","event":"payment"}`), stamp+`,"message":"","event":"payment"}`)
	}
}

func TestRestOfAnEntryFromBeforeARestartFailsClosed(t *testing.T) {
	const text = "\t'hunter2';\n2027-01-15 next\n\tgoes on"
	restarted := options(asAgent, func(o *Options) { o.FirstStart = func() time.Time { return time.Unix(seconds-60, 0) } })
	spanning := rules(maskRule(`PASSWORD\s+'[^']*'`, "X"))
	expectMessages(t, restarted, podLines(text, spanning), withheldNotice+causeNoStart, "2027-01-15 next\n\tgoes on")
	expectMessages(t, restarted, podLines("\tbanner", rules(maskRule(`pin=\d+`, "X"))), "\tbanner")
	expectMessages(t, options(asAgent), podLines("\tbanner", spanning), "\tbanner")
}
