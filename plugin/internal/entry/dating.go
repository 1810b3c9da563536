package entry

import "github.com/tinylib/msgp/msgp"

// An ownDate is the field behind one of the encoder's dates.
type ownDate struct {
	field    *field
	original []byte // `,"timestamp_original":`
}

func (e *Encoder) findOwnDates() {
	e.dates = e.dates[:0]
	e.ownDates = e.ownDates[:0]
	e.syslog = nil
	for _, k := range e.format.dateKeys {
		if f := e.own(k); f != nil && !f.omitted {
			e.dates = append(e.dates, date{isDateKey: k.is(e.format.date)})
			e.ownDates = append(e.ownDates, ownDate{f, e.originalNameFor(k)})
		}
	}
	if e.format.dateKeyIsCustom {
		e.syslog = e.own(syslogKey)
	}
}

// appendDate adds the event's time, unless the record has a good one under the same key.
func (e *Encoder) appendDate(out []byte) []byte {
	millis := e.event.millis()
	if len(e.dates) == 0 && e.syslog == nil && e.accepted.holds(millis) {
		return e.appendEventTime(out, millis)
	}

	for i, own := range e.ownDates {
		e.dates[i].value = own.field.member[own.field.valueAt:]
	}
	dateKeyStays, late := e.accepted.chooseTimestamp(e.dates)
	ownDecides := false
	for i, own := range e.ownDates {
		d, f := &e.dates[i], own.field
		f.rename = nil
		f.omitted = d.isDateKey && msgp.IsNil(f.value)
		if d.moved && !f.omitted {
			f.rename = own.original
			e.noticeMove(f.name())
		}
		ownDecides = ownDecides || !d.moved && (!d.isDateKey || !e.format.dateKeyIsCustom)
	}
	if !e.accepted.holds(millis) && !e.format.keepLate {
		// A late time of the record's own is the true one already.
		if !dateKeyStays && !late {
			out = e.json.appendInt(appendOriginalName(out, timestampKey, e.isTaken), millis)
			late = !ownDecides
		}
		millis = e.accepted.now
	}
	if !dateKeyStays {
		out = e.appendEventTime(out, millis)
	}
	if late {
		e.tally.Redated++
	}
	if e.syslog != nil && !ownDecides && !e.format.keepTimes {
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
		e.second = second
		e.secondMember = e.json.appendInt(append(e.secondMember[:0], e.format.date.member...), second)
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
	if own, readable := e.accepted.read(e.rendered); readable && e.accepted.holds(own) {
		millis = own
	}
	return e.json.appendInt(append(out, timestampKey.member...), millis)
}
