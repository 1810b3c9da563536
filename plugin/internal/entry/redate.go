package entry

import (
	"bytes"
	"slices"
	"strconv"

	"datadoglogs/plugin/internal/entry/scan"
	"datadoglogs/sender"
)

// Redate is for a batch that has waited. It gives the present time to each entry
// that Datadog would now discard, and returns the array and their number. Any
// goroutine may call it.
func (e *Encoder) Redate(array []byte) (redated []byte, count int) {
	if e.format.keepLate {
		return array, 0
	}
	f, accepted := e.format, e.format.acceptedTimes()
	var members []scan.Member
	var dates []date
	var at []int // of each date among the members
	copied := 0
	for start := 1; start < len(array); {
		end := scan.ValueEnd(array, start)
		members = slices.AppendSeq(members[:0], scan.Members(array[start:end]))
		hasLateMessage := false
		if i := slices.IndexFunc(members, messageKey.names); i >= 0 {
			if message := f.redateMessage(accepted, members[i].Value); message != nil {
				members[i].Value = message
				hasLateMessage = true
			}
		}
		dates = dates[:0]
		at = at[:0]
		for _, k := range f.dateKeys {
			if i := slices.IndexFunc(members, k.names); i >= 0 {
				dates = append(dates, date{value: members[i].Value, isDateKey: k.is(f.date)})
				at = append(at, i)
			}
		}
		dateKeyStays, _ := accepted.chooseTimestamp(dates)
		if hasLateMessage || slices.ContainsFunc(dates, func(d date) bool { return d.moved }) {
			entry := f.redate(members, dates, at, dateKeyStays, accepted.now)
			if len(entry) > sender.MaxEntryBytes {
				entry = e.Shorten(entry, sender.MaxEntryBytes)
			}
			redated = append(append(redated, array[copied:start]...), entry...)
			copied = end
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
			entry = appendOriginalName(entry, keyOf(slices.Concat([]byte{','}, m.Key)), isTaken)
		} else {
			entry = append(append(entry, ','), m.Key...)
		}
		entry = append(entry, m.Value...)
	}
	entry[0] = '{'
	return append(entry, '}')
}
