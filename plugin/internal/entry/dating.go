package entry

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/tinylib/msgp/msgp"

	"datadoglogs/plugin/internal/entry/scan"
	"datadoglogs/sender"
)

// An ownDate is the field behind one of the encoder's dates.
type ownDate struct {
	field *field
	aside []byte // `,"timestamp_original":`
}

func (e *Encoder) findOwnDates() {
	e.dates, e.ownDates, e.syslog = e.dates[:0], e.ownDates[:0], nil
	for _, k := range e.format.dateKeys {
		if f := e.own(k); f != nil && !f.omitted {
			e.dates, e.ownDates = append(e.dates, date{isDateKey: k.is(e.format.date)}), append(e.ownDates, ownDate{f, e.asideFor(k)})
		}
	}
	if e.format.dateKeyIsCustom {
		e.syslog = e.own(syslogKey)
	}
}

// appendDate adds the event's time, unless the record has a good one under the same key.
func (e *Encoder) appendDate(out []byte) []byte {
	millis := e.event.millis()
	if len(e.dates) == 0 && e.syslog == nil && e.window.holds(millis) {
		return e.appendEventTime(out, millis)
	}

	for i, own := range e.ownDates {
		e.dates[i].value = own.field.member[own.field.valueAt:]
	}
	dateKeyStays, late := e.window.settle(e.dates)
	ownDecides := false
	for i, own := range e.ownDates {
		d, f := &e.dates[i], own.field
		if f.rename, f.omitted = nil, d.isDateKey && msgp.IsNil(f.value); d.moved {
			f.rename = own.aside
		}
		ownDecides = ownDecides || !d.moved && (!d.isDateKey || !e.format.dateKeyIsCustom)
	}
	if !e.window.holds(millis) && !e.format.keepLate {
		// A late time of the record's own is the true one already.
		if !dateKeyStays && !late {
			out = e.json.appendInt(appendAside(out, timestampKey, e.isTaken), millis)
			late = !ownDecides
		}
		millis = e.window.now
	}
	if !dateKeyStays {
		out = e.appendEventTime(out, millis)
	}
	if late {
		e.tally.Redated++
	}
	if e.syslog != nil && !ownDecides {
		out = e.outrankSyslogDate(out, millis)
	}
	return out
}

// appendEventTime writes only the last three digits anew, as neighbours mostly share their second.
func (e *Encoder) appendEventTime(out []byte, millis int64) []byte {
	if millis < 1000 {
		return e.json.appendInt(append(out, e.format.date.member...), millis)
	}
	second, fraction := millis/1000, uint(millis%1000)
	if second != e.second {
		e.second, e.secondMember = second, e.json.appendInt(append(e.secondMember[:0], e.format.date.member...), second)
	}
	return append(append(out, e.secondMember...), byte('0'+fraction/100), byte('0'+fraction/10%10), byte('0'+fraction%10))
}

// outrankSyslogDate puts `timestamp` before a date inside a map, which cannot be moved aside.
func (e *Encoder) outrankSyslogDate(out []byte, millis int64) []byte {
	value := e.syslog.value.Member("timestamp")
	if value == nil {
		return out
	}
	e.rendered, _, _ = e.json.appendValue(e.rendered[:0], value) // the record has been read whole
	if own, readable := e.window.read(e.rendered); readable && e.window.holds(own) {
		millis = own
	}
	return e.json.appendInt(append(out, timestampKey.member...), millis)
}

// Redate is for a batch that has waited. It gives the present time to each entry
// that Datadog would now discard, and returns the array and their number. Any
// goroutine may call it.
func (e *Encoder) Redate(array []byte) (redated []byte, count int) {
	if e.format.keepLate {
		return array, 0
	}
	f, w := e.format, e.format.window()
	var members []scan.Member
	var dates []date
	var at []int // of each date among the members
	copied := 0
	for start := 1; start < len(array); {
		end := scan.ValueEnd(array, start)
		members = slices.AppendSeq(members[:0], scan.Members(array[start:end]))
		dates, at = dates[:0], at[:0]
		for _, k := range f.dateKeys {
			if i := slices.IndexFunc(members, k.names); i >= 0 {
				dates, at = append(dates, date{value: members[i].Value, isDateKey: k.is(f.date)}), append(at, i)
			}
		}
		if dateKeyStays, _ := w.settle(dates); slices.ContainsFunc(dates, func(d date) bool { return d.moved }) {
			entry := f.redate(members, dates, at, dateKeyStays, w.now)
			if len(entry) > sender.MaxEntryBytes {
				entry = e.Shorten(entry, sender.MaxEntryBytes)
			}
			redated, copied = append(append(redated, array[copied:start]...), entry...), end
			count++
		}
		start = end + 1
	}
	if count == 0 {
		return array, 0
	}
	return append(redated, array[copied:]...), count
}

func (f *format) redate(members []scan.Member, dates []date, at []int, dateKeyStays bool, now int64) (entry []byte) {
	if !dateKeyStays {
		entry = strconv.AppendInt(append(entry, f.date.member...), now, 10)
	}
	if f.dateKeyIsCustom && slices.ContainsFunc(members, syslogKey.names) && !slices.ContainsFunc(dates, func(d date) bool { return !d.isDateKey && !d.moved }) {
		// What was moved may have outranked a date inside that map.
		entry = strconv.AppendInt(append(entry, timestampKey.member...), now, 10)
	}
	isTaken := func(k key) bool {
		return k.is(f.date) || slices.ContainsFunc(members, k.names) || bytes.Contains(entry, k.member)
	}
	for i, m := range members {
		if d := slices.Index(at, i); d >= 0 && dates[d].moved {
			entry = appendAside(entry, keyOf(slices.Concat([]byte{','}, m.Key)), isTaken)
		} else {
			entry = append(append(entry, ','), m.Key...)
		}
		entry = append(entry, m.Value...)
	}
	entry[0] = '{'
	return append(entry, '}')
}
