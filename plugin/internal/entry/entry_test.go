package entry

import (
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/tinylib/msgp/msgp"

	"datadoglogs/batcher"
	rec "datadoglogs/test/records"
)

// seconds is the present time and that of each record, 2027-01-15T08:00:00Z. Stamp opens an entry of that time.
const seconds, stamp = 1_800_000_000, `{"timestamp":1800000000000`

// A notes is an Observer.
type notes struct {
	Tally
	notices        []Notice
	entries, bytes map[string]int // by service
}

func (n *notes) Tallied(_ string, t Tally) {
	n.Redated += t.Redated
	n.Masked += t.Masked
	n.Excluded += t.Excluded
	n.Skipped += t.Skipped
	n.NoMetadata += t.NoMetadata
	n.Unfiltered += t.Unfiltered
	n.RateLimited += t.RateLimited
	n.Withheld += t.Withheld
}

func (n *notes) Encoded(service string, entries, bytes int) {
	if n.entries == nil {
		n.entries = map[string]int{}
		n.bytes = map[string]int{}
	}
	n.entries[service] += entries
	n.bytes[service] += bytes
}

func (n *notes) Noticed(notice Notice) { n.notices = append(n.notices, notice) }

func encoderOf(o Options) *Encoder { return NewEncoder(o, &notes{}) }

func options(changes ...func(*Options)) Options {
	o := Options{MessageKey: "log", DateKey: "timestamp", Now: func() time.Time { return time.Unix(seconds, 0) }}
	for _, change := range changes {
		change(&o)
	}
	return o
}

func template(text string) Template {
	parsed, err := ParseTemplate(text)
	if err != nil {
		panic(err)
	}
	return parsed
}

func withService(text string) func(*Options) { return func(o *Options) { o.Service = template(text) } }

func withTags(text string) func(*Options) {
	tags, err := ParseTags(text)
	if err != nil {
		panic(err)
	}
	return func(o *Options) { o.Tags = tags }
}

// readAll returns a chunk's entries, and its error unless that is io.EOF.
func readAll(e *Encoder, chunk []byte) (entries []string, err error) {
	return readSource(e.Chunk(chunk, "app.shop.web"))
}

func readSource(source batcher.Source) (entries []string, err error) {
	for {
		entry, err := source.Next(nil)
		if errors.Is(err, io.EOF) {
			return entries, nil
		} else if err != nil {
			return entries, err
		}
		entries = append(entries, string(entry.JSON))
	}
}

func expect(t *testing.T, o Options, chunk []byte, want ...string) *notes {
	t.Helper()
	n := &notes{}
	got, err := readAll(NewEncoder(o, n), chunk)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("entries (-want +got):\n%s", diff)
	}
	return n
}

func TestMessageAndRepeatedKeys(t *testing.T) {
	expect(t, options(), rec.Events(
		`{"log":"a"}`, `{"message":"parsed","log":"raw"}`, `{"log":"b"}`, `{}`,
		`{"a":1,"log":"x","a":2,"log":"y"}`, `{"a":{"b":1,"b":2}}`,
	),
		stamp+`,"message":"a"}`, stamp+`,"message":"parsed","log":"raw"}`, stamp+`,"message":"b"}`, stamp+`}`,
		stamp+`,"a":2,"message":"y"}`, stamp+`,"a":{"b":1,"b":2}}`)

	expect(t, options(func(o *Options) { o.MessageKey = "msg" }), rec.Events(`{"log":"a","msg":"b"}`), stamp+`,"log":"a","message":"b"}`)
}

func TestKeysThatDifferOnlyBeforeEncodingStandOnce(t *testing.T) {
	body := rec.Map(rec.Int(1), rec.Int(1), rec.Str("1"), rec.Int(2), rec.Str("\xff"), rec.Int(3), rec.Str("\xfe"), rec.Int(4))
	expect(t, options(), rec.Event(body), stamp+",\"1\":2,\"\uFFFD\":4}")
}

func TestEveryFormOfTimeGivesTheSameMilliseconds(t *testing.T) {
	body := rec.Map()
	longExtension := append([]byte{0xc7, 8, 0}, rec.Time(seconds, 0)[2:]...)
	for _, time := range [][]byte{rec.Int(seconds), msgp.AppendFloat64(nil, seconds), rec.Time(seconds, 0), longExtension} {
		expect(t, options(), slices.Concat(rec.EventAt(time, rec.Map(), body), rec.Array(time, body)), stamp+"}", stamp+"}")
	}
	for _, time := range [][]byte{msgp.AppendFloat64(nil, seconds+0.123), rec.Time(seconds, 122_500_000), rec.Time(seconds, 123_499_999)} {
		expect(t, options(), rec.Array(time, body), `{"timestamp":1800000000123}`)
	}
	const year2040 = 2_208_988_800
	expect(t, options(keepingLate), rec.InGroup(`{}`, rec.EventAt(rec.Time(year2040, 0), rec.Map(), body)), `{"timestamp":2208988800000}`)
}

func TestOwnAttributesBeatConfiguredOnes(t *testing.T) {
	o := options(withService("web"), func(o *Options) {
		o.Source, o.SourceCategory, o.Hostname, o.TagKey = template("go"), template("http"), template("node"), "tagkey"
	})
	const added = `,"ddsource":"go","ddsourcecategory":"http","service":"web","hostname":"node","tagkey":"app.shop.web"`
	const own = `,"service":"a","ddsource":"b","hostname":"c","ddsourcecategory":"d","tagkey":"e"}`
	expect(t, o, rec.Events(`{}`, `{`+own[1:], `{"service":null}`), stamp+added+`}`, stamp+own, stamp+added+`}`)
}

func TestTagKeyMayNameADatadogAttribute(t *testing.T) {
	tagKey := func(name string) func(*Options) { return func(o *Options) { o.TagKey = name } }
	expect(t, options(tagKey("service")), rec.Events(`{}`), stamp+`,"service":"app.shop.web"}`)
	expect(t, options(tagKey("service"), withService("web")), rec.Events(`{}`), stamp+`,"service":"web"}`)
	expect(t, options(tagKey("ddtags"), withTags("a:1")), rec.Events(`{}`), stamp+`,"ddtags":"a:1,app.shop.web"}`)
}

func TestOddValuesAreDegradedAndKept(t *testing.T) {
	binary := msgp.AppendBytes(nil, []byte("bin\xff"))
	for want, value := range map[string][]byte{
		"\"a\uFFFD\uFFFDb\"":           rec.Str("a\xe2\x82b"),
		`"\"\\\n\r\t\u001b\u0000é☕"`:   rec.Str("\"\\\n\r\t\x1b\x00é☕"),
		`"NaN"`:                        msgp.AppendFloat64(nil, math.NaN()),
		`"+Inf"`:                       msgp.AppendFloat32(nil, float32(math.Inf(1))),
		`"-Inf"`:                       msgp.AppendFloat64(nil, math.Inf(-1)),
		`0.1`:                          msgp.AppendFloat32(nil, 0.1),
		`0.30000000000000004`:          msgp.AppendFloat64(nil, 0.30000000000000004),
		`18446744073709551615`:         msgp.AppendUint64(nil, math.MaxUint64),
		`-9223372036854775808`:         msgp.AppendInt64(nil, math.MinInt64),
		"[{\"k\":\"bin\uFFFD\"}]":      rec.Array(rec.Map(rec.Str("k"), binary)),
		`{"1":1,"null":2,"[\"a\"]":3}`: rec.Map(rec.Int(1), rec.Int(1), rec.JSON("null"), rec.Int(2), rec.JSON(`["a"]`), rec.Int(3)),
		`"2027-01-15T08:00:00.5Z"`:     rec.Time(seconds, 5e8),
		`"abc"`:                        {0xc7, 3, 42, 'a', 'b', 'c'},
		`"ab"`:                         {0xd5, 5, 'a', 'b'},
	} {
		expect(t, options(), rec.Event(rec.Map(rec.Str("v"), value)), stamp+`,"v":`+want+`}`)
	}
}

func TestBodyThatIsNoMapBecomesTheMessage(t *testing.T) {
	expect(t, options(), rec.Events(`{"a":1}`, `"text"`, `[1]`, `{"a":2}`),
		stamp+`,"a":1}`, stamp+`,"message":"text"}`, stamp+`,"message":[1]}`, stamp+`,"a":2}`)
}

func TestNestingIsCutPast128Levels(t *testing.T) {
	nested := func(levels int, core string) string {
		return strings.Repeat("[", levels) + core + strings.Repeat("]", levels)
	}
	source := encoderOf(options()).Chunk(rec.Events(`{"v":`+nested(127, "1")+`}`, `{"v":`+nested(500, "1")+`,"w":2}`), "")
	for _, want := range []batcher.Entry{
		{JSON: []byte(stamp + `,"v":` + nested(127, "1") + `}`)},
		{JSON: []byte(stamp + `,"v":` + nested(127, `"...TRUNCATED..."`) + `,"w":2}`), Truncated: true},
	} {
		if got, err := source.Next(nil); err != nil || !cmp.Equal(got, want) {
			t.Errorf("got %s, truncated %v, error %v", got.JSON, got.Truncated, err)
		}
	}
}

func TestDamageEndsTheChunkWithAnError(t *testing.T) {
	good, last := rec.Numbered(0, 2), rec.Event(rec.JSON(`{"a":[1,2.5,{"b":"text"}],"c":true}`))
	damages := [][]byte{{0xc1}, rec.Str("no event"), rec.Array(rec.Int(1))}
	for size := 1; size < len(last); size++ {
		damages = append(damages, last[:size])
	}
	encoder := encoderOf(options())
	for _, damage := range damages {
		chunk := slices.Concat(good, damage)
		entries, err := readAll(encoder, chunk)
		if remaining := encoder.Chunk(chunk, "").Remaining(); len(entries) != 2 || remaining != 2 || err == nil {
			t.Errorf("after %x: %d entries, %d counted, error %v", damage, len(entries), remaining, err)
		}
	}
}

func TestNothingOfAChunkIsReadAfterItsEnd(t *testing.T) {
	encoder, chunk := encoderOf(options(withService("$TAG-$a"))), rec.Events(`{"a":"old"}`)
	for _, value := range []string{"old", "new"} {
		copy(chunk, rec.Events(`{"a":"`+value+`"}`))
		got, _ := readAll(encoder, chunk)
		if want := stamp + `,"service":"app.shop.web-` + value + `","a":"` + value + `"}`; !slices.Equal(got, []string{want}) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
