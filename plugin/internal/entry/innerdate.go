package entry

import (
	"bytes"
	"slices"

	"github.com/tinylib/msgp/msgp"

	"datadoglogs/plugin/internal/entry/scan"
)

// Datadog parses a message of JSON, so a time inside it can decide too.

// innerDates is what becomes of the times in such a message.
type innerDates struct {
	rewritten []byte // the message, if any was moved
	moved     []key
	late      bool
	millis    int64 // of a good time under the date key, or 0
}

// chooseInner takes a message, and those of its members that may be times.
func (f *format) chooseInner(r timeRange, object []byte, members []scan.Member) (result innerDates) {
	var dateRoom [4]date
	var memberRoom [4]scan.Member
	dates, found := dateRoom[:0], memberRoom[:0]
	for _, k := range f.dateKeys {
		for _, m := range members {
			if k.isNamed(m.Name()) {
				dates = append(dates, date{value: bytes.TrimSpace(m.Value), isDateKey: k.is(f.date)})
				found = append(found, m)
			}
		}
	}
	_, result.late = r.chooseTimestamp(dates)
	var moved []scan.Member
	for i, d := range dates {
		if d.moved {
			moved = append(moved, found[i])
		} else if millis, readable := r.read(d.value); d.isDateKey && readable {
			result.millis = millis
		}
	}
	if moved == nil {
		return result
	}
	const maxMoved = 32 // only a key that is repeated gives more
	if len(moved) > maxMoved || !scan.IsValid(object) {
		return innerDates{}
	}
	slices.SortFunc(moved, func(a, b scan.Member) int { return a.At - b.At })
	isTaken := func(k key) bool { return bytes.Contains(object, k.member[len(","):len(k.member)-len(":")]) }
	copied := 0
	for _, m := range moved {
		k := newKey(string(m.Name()))
		result.moved = append(result.moved, k)
		result.rewritten = append(result.rewritten, object[copied:m.At]...)
		result.rewritten = append(result.rewritten, appendOriginalName(nil, k, isTaken)[len(","):]...)
		copied = m.At + len(m.Key)
	}
	result.rewritten = append(result.rewritten, object[copied:]...)
	return result
}

func (e *Encoder) checkInnerDates() {
	if len(e.inner.dates) == 0 {
		return
	}
	inner := e.format.chooseInner(e.accepted, e.inner.object, e.inner.dates)
	if inner.millis != 0 {
		// Datadog does not say which of two members of one name wins, so both give this time.
		e.event.seconds = inner.millis / 1000
		e.event.nanos = inner.millis % 1000 * 1e6
	}
	if inner.rewritten == nil {
		return
	}
	e.record.replace(e.message, msgp.AppendStringFromBytes(nil, inner.rewritten))
	for _, k := range inner.moved {
		e.noticeMove(k.name)
	}
	if inner.late && len(e.dates) == 0 && e.accepted.holds(e.event.millis()) {
		e.tally.Redated++
	}
}

func (e *Encoder) noticeMove(name []byte) {
	if !e.noticed[string(name)] {
		e.noticed[string(name)] = true
		e.noticeOnce("a record's " + string(name) + " is not a time that Datadog accepts, so it is sent as " + string(name) +
			"_original; if a Datadog pipeline reads it, use that name there, or set keep_times on")
	}
}

// redateMessage returns the JSON string of a message whose own time has grown too old, or nil.
func (f *format) redateMessage(r timeRange, value []byte) []byte {
	if !bytes.HasPrefix(bytes.TrimLeft(value, `" `), []byte("{")) {
		return nil
	}
	object := scan.AsObject(scan.AppendText(nil, value))
	if rewritten := f.chooseInner(r, object, slices.Collect(scan.Members(object))).rewritten; rewritten != nil {
		return appendQuoted(nil, rewritten)
	}
	return nil
}
