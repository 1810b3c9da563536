package entry

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"datadoglogs/plugin/internal/entry/reserved"
	"datadoglogs/sender"
	"datadoglogs/test/intake"
	rec "datadoglogs/test/records"
)

func keepingLate(o *Options) { o.KeepLate = true }

func withDateKey(key string) func(*Options) { return func(o *Options) { o.DateKey = key } }

var (
	goodTimes = []string{
		`1799999999000`, `1799999999000.5`, `"2027-01-15T07:00:00Z"`, `"2027-01-15T09:00:00.123456789+02:00"`, `"2027-01-15T02:00:00.123-0500"`,
		`"2027-01-15T07:00:00,5+01"`, `"2027-01-15T07:00:00"`, `"Jan 15 07:00:00"`, `"2027-01-14T15:01:00Z"`, `"2027-01-15T09:40:00Z"`,
		`"20270115T070000Z"`, `"2027-01-15T07:00Z"`, `"2027-01-15T07+00"`, `"20270115T0700,5-0030"`, `"2027-015T07:00:00Z"`, `"2027-W02-5T07:00:00Z"`, `"2027-01-14T24:00:00Z"`,
	}
	unreadableTimes = []string{
		`1799999999`, `1799999999.25`, `1799999999000000`, `1799999999000000000`, `0`, `-1`, `"1799999999"`, `"1799999999000"`, `""`, `false`, `{}`, `[1]`,
		`"15/Jan/2027:07:47:29 +0000"`, `"2027-01-15 07:00:00"`, `"2027-01-15"`, `"2027-01-15T7:00:00Z"`, `"2027-13-15T07:00:00Z"`, `"2027-01-15T07:00:00 UTC"`, `"2027-02-30T07:00:00Z"`,
	}
	lateTimes = []string{`1799900000000`, `"2027-01-14T14:59:00Z"`, `"2027-01-15T09:50:00Z"`, `"Dec 31 23:59:59"`, `"0001-01-01T00:00:00Z"`}
)

func TestOwnTimeStaysOnlyIfDatadogAcceptsIt(t *testing.T) {
	for _, value := range goodTimes {
		expect(t, options(), rec.Events(`{"timestamp":`+value+`}`), `{"timestamp":`+value+`}`)
	}
	for _, value := range slices.Concat(unreadableTimes, lateTimes) {
		for _, name := range []string{"timestamp", "@timestamp"} {
			n := expect(t, options(), rec.Events(`{"`+name+`":`+value+`}`), stamp+`,"`+name+`_original":`+value+`}`)
			if (n.Redated == 1) != slices.Contains(lateTimes, value) {
				t.Errorf("%s: %+v", value, n.Tally)
			}
		}
	}
	for _, value := range lateTimes[:4] {
		expect(t, options(keepingLate), rec.Events(`{"timestamp":`+value+`}`), `{"timestamp":`+value+`}`)
	}
}

func TestOnlyTheTimeThatWouldDecideIsMoved(t *testing.T) {
	expect(t, options(), rec.Events(`{"date":"1990-01-01"}`, `{"timestamp":null}`, `{"timestamp":5,"timestamp_original":"kept"}`),
		stamp+`,"date":"1990-01-01"}`, stamp+`}`, stamp+`,"timestamp_original_original":5,"timestamp_original":"kept"}`)
	expect(t, options(withDateKey("date")), rec.Events(`{"eventTime":1799999999}`, `{"timestamp":1799999999000,"eventTime":5}`),
		`{"date":1800000000000,"eventTime_original":1799999999}`, `{"date":1800000000000,"timestamp":1799999999000,"eventTime":5}`)
	expect(t, options(withDateKey("at")), rec.Events(`{"syslog":{"timestamp":5}}`, `{"syslog":{"timestamp":"Jan 15 07:00:00"}}`),
		`{"at":1800000000000,"timestamp":1800000000000,"syslog":{"timestamp":5}}`,
		`{"at":1800000000000,"timestamp":1799996400000,"syslog":{"timestamp":"Jan 15 07:00:00"}}`)
}

func TestLateEventGetsThePresentTime(t *testing.T) {
	chunk := slices.Concat(rec.Array(rec.Int(1000), rec.Map()), rec.Array(rec.Int(seconds+7200), rec.JSON(`{"timestamp":"soon"}`)))
	n := expect(t, options(), chunk, `{"timestamp_original":1000000,"timestamp":1800000000000}`,
		`{"timestamp_original_original":1800007200000,"timestamp":1800000000000,"timestamp_original":"soon"}`)
	kept := expect(t, options(keepingLate), chunk, `{"timestamp":1000000}`, `{"timestamp":1800007200000,"timestamp_original":"soon"}`)
	if n.Redated != 2 || kept.Redated != 0 {
		t.Errorf("%+v, and with late_logs keep %+v", n.Tally, kept.Tally)
	}
}

// For any record and date key, Datadog keeps the entry, after any wait too, and no value is lost.
func TestDatadogKeepsEveryEntry(t *testing.T) {
	names := rapid.SampledFrom(append(slices.Clone(reserved.Names(reserved.Time)), "at", "syslog", "timestamp_original", "date_original"))
	values := rapid.OneOf(rapid.SampledFrom(goodTimes), rapid.SampledFrom(lateTimes), rapid.SampledFrom(unreadableTimes))
	rapid.Check(t, func(t *rapid.T) {
		now := time.Unix(seconds, 0)
		encoder := encoderOf(options(withDateKey(names.Filter(func(name string) bool { return name != "syslog" }).Draw(t, "json_date_key")),
			func(o *Options) { o.Now = func() time.Time { return now } }))
		for range 20 {
			now = time.Unix(seconds, 0)
			record, body := rapid.MapOfN(names, values, 0, 5).Draw(t, "record"), map[string]json.RawMessage{}
			for name, value := range record {
				if name == "syslog" {
					value = `{"timestamp":` + value + `}`
				}
				body[name] = json.RawMessage(value)
			}
			text, _ := json.Marshal(body)
			age := rapid.SampledFrom([]int{0, 16 * 3600, 20 * 3600, -3 * 3600, seconds}).Draw(t, "age")
			entries, _ := readAll(encoder, rec.Array(rec.Int(seconds-age), rec.JSON(string(text))))

			// The sender leaves a batch alone for 30 minutes, and a request may take some more.
			check := func(entry []byte) {
				members := decodeEntry(t, entry)
				for _, wait := range []time.Duration{0, 45 * time.Minute} {
					if _, kept := intake.TimeOf(entry, now.Add(wait)); !kept {
						t.Fatalf("%s is discarded at %s", entry, now.Add(wait))
					}
				}
				for name, want := range decodeEntry(t, text) {
					for fmt.Sprint(members[name]) != fmt.Sprint(want) {
						name += "_original"
						if len(name) > 100 {
							t.Fatalf("a value of %s is lost in %s", text, entry)
						}
					}
				}
			}
			check([]byte(entries[0]))
			now = now.Add(rapid.SampledFrom([]time.Duration{time.Hour, 30 * time.Hour, -5 * time.Hour}).Draw(t, "wait"))
			array, _ := encoder.Redate([]byte("[" + entries[0] + "]"))
			check(array[1 : len(array)-1])
		}
	})
}

func TestRedateChangesOnlyWhatIsLate(t *testing.T) {
	const fresh, late = stamp + `,"a":"},{"}`, `{"n":1,"timestamp":1799900000000}`
	const redated = stamp + `,"n":1,"timestamp_original":1799900000000}`
	array, count := encoderOf(options()).Redate([]byte("[" + late + "," + fresh + "," + late + "," + fresh + "]"))
	if string(array) != "["+redated+","+fresh+","+redated+","+fresh+"]" || count != 2 {
		t.Errorf("%d in %s", count, array)
	}
	if _, count := encoderOf(options(keepingLate)).Redate([]byte("[" + late + "]")); count > 0 {
		t.Error("late_logs keep is ignored")
	}
	full := late[:len(late)-1] + `,"message":"` + strings.Repeat("x", sender.MaxEntryBytes-len(late)-len(`,"message":""`)) + `"}`
	array, _ = encoderOf(options()).Redate([]byte("[" + full + "]"))
	if len(array) > sender.MaxEntryBytes+2 {
		t.Errorf("the entry has grown to %d bytes", len(array)-2)
	}
}

func TestTimeInsideAMessageIsCheckedToo(t *testing.T) {
	for line, want := range map[string]string{
		`{\"timestamp\":1799999999,\"a\":1}`:       stamp + `,"message":"{\"timestamp_original\":1799999999,\"a\":1}"}`,
		`{\"a\":1, \"@timestamp\": \"yesterday\"}`: stamp + `,"message":"{\"a\":1, \"@timestamp_original\": \"yesterday\"}"}`,
		`{\"timestamp\":1799999999000}`:            `{"timestamp":1799999999000,"message":"{\"timestamp\":1799999999000}"}`,
		`{\"timestamp\":5,broken}`:                 stamp + `,"message":"{\"timestamp\":5,broken}"}`,
	} {
		expect(t, options(), slices.Repeat(rec.Events(`{"log":"`+line+`"}`), 2), want, want)
	}
	array, _ := encoderOf(options()).Redate([]byte(`[` + stamp + `,"message":"{\"@timestamp\":1799900000000}"}]`))
	if string(array) != `[`+stamp+`,"message":"{\"@timestamp_original\":1799900000000}"}]` {
		t.Errorf("after a wait: %s", array)
	}
}

func TestFirstMoveOfEachTimeIsReportedAndKeepTimesMovesNone(t *testing.T) {
	chunk := rec.Events(`{"timestamp":1799999999}`, `{"timestamp":1799999998}`, `{"log":"{\"@timestamp\":1}"}`)
	n := &notes{}
	drain(NewEncoder(options(), n), chunk)
	if len(n.notices) != 2 || !strings.Contains(n.notices[0].Message, "timestamp_original") || !strings.Contains(n.notices[1].Message, "keep_times on") {
		t.Errorf("%+v", n.notices)
	}
	n = expect(t, options(func(o *Options) { o.KeepTimes = true }), chunk,
		`{"timestamp":1799999999}`, `{"timestamp":1799999998}`, stamp+`,"message":"{\"@timestamp\":1}"}`)
	if n.notices != nil {
		t.Errorf("%+v", n.notices)
	}
}
