package entry

import (
	"slices"

	"github.com/tinylib/msgp/msgp"
)

// An ownDate is a field of the record that Datadog may take for the log's time.
type ownDate struct {
	field     *field
	isDateKey bool
	aside     []byte // `,"timestamp_original":`
}

func (e *Encoder) findOwnDates() {
	e.dates = e.dates[:0]
	for _, k := range e.format.dateKeys {
		f := e.own(k)
		if f == nil || f.omitted {
			continue
		}
		e.dates = slices.Grow(e.dates, 1)[:len(e.dates)+1]
		date := &e.dates[len(e.dates)-1]
		date.field, date.isDateKey = f, k.is(e.format.date)
		date.aside = append(date.aside[:0], k.member...)
		for taken := true; taken; {
			date.aside = append(date.aside[:len(date.aside)-len(`":`)], `_original":`...)
			aside := keyOf(date.aside)
			taken = e.record.find(aside.name) != nil || e.format.adds(aside) ||
				len(e.dates) > 1 && string(e.dates[0].aside) == string(date.aside)
		}
	}
}

// keepOwnDate reports whether the record's own time stands in for the event's.
// Datadog reads a number as milliseconds and discards a log that this dates too
// far back or ahead, so a number in any other unit is moved aside.
func (e *Encoder) keepOwnDate() (kept bool) {
	const earliestMillis, latestMillis = 1e11, 1e14 // the years 1973 and 5138
	for i := range e.dates {
		date := &e.dates[i]
		f := date.field
		f.rename, f.omitted = nil, date.isDateKey && msgp.IsNil(f.value)
		if n, isNumber := f.value.number(); isNumber && !(n >= earliestMillis && n < latestMillis) {
			f.rename = date.aside
		}
		kept = kept || date.isDateKey && f.rename == nil && !f.omitted
	}
	return kept
}
