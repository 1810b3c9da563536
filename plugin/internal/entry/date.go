package entry

import (
	"strconv"
	"time"
)

// Datadog accepts a log that is up to 18 hours old or 2 hours ahead, and then
// discards any other. The margins are for a batch's wait, and for clocks that differ.
const maxAge, maxAhead = 17 * time.Hour, 2*time.Hour - 15*time.Minute

// Outside the years 1973 to 5138, a number is in another unit than milliseconds.
const minMillis, maxMillis = 1e11, 1e14

// A timeRange is the times that may be sent, in milliseconds.
type timeRange struct {
	now, from, to int64
	movesNothing  bool // a record's own times stay, whatever they are
}

func (f *format) acceptedTimes() timeRange {
	now := f.now().UnixMilli()
	if f.keepLate {
		return timeRange{now: now, from: minMillis, to: maxMillis, movesNothing: f.keepTimes}
	}
	return timeRange{now: now, from: now - maxAge.Milliseconds(), to: now + maxAhead.Milliseconds()}
}

func (r timeRange) holds(millis int64) bool { return millis >= r.from && millis <= r.to }

// A date is an entry's attribute that Datadog may take for its time.
type date struct {
	value     []byte // in JSON
	isDateKey bool
	moved     bool
}

// chooseTimestamp marks dates as moved, in Datadog's order, until one is left that it reads and
// accepts. The value under the date key is always looked at. Late tells that
// one was moved although it is a time.
func (r timeRange) chooseTimestamp(dates []date) (dateKeyStays, late bool) {
	decided := false
	for i := range dates {
		d := &dates[i]
		d.moved = false
		if decided && !d.isDateKey {
			continue
		}
		millis, readable := r.read(d.value)
		d.moved = !readable || !r.holds(millis)
		if r.movesNothing && string(d.value) != "null" {
			d.moved = false
		}
		late = late || readable && d.moved && !decided
		decided = decided || !d.moved
		dateKeyStays = dateKeyStays || d.isDateKey && !d.moved
	}
	return dateKeyStays, late
}

// read knows Datadog's three forms: milliseconds, ISO 8601 and RFC 3164.
func (r timeRange) read(value []byte) (millis int64, ok bool) {
	switch {
	case len(value) > 2 && value[0] == '"':
		text := value[1 : len(value)-1]
		if len(text) >= len(time.Stamp) && text[3] == ' ' && text[9] == ':' {
			return r.readRFC3164(text)
		}
		at, ok := parseISO8601(text)
		return at.UnixMilli(), ok
	case len(value) > 0 && value[0] >= '1' && value[0] <= '9':
		n, _ := strconv.ParseFloat(unsafeString(value), 64)
		return int64(n), n >= minMillis && n < maxMillis
	default:
		return 0, false
	}
}

// readRFC3164 takes the latest year that is not too far ahead, as the form has none.
func (r timeRange) readRFC3164(text []byte) (millis int64, ok bool) {
	at, err := time.ParseInLocation(time.Stamp, unsafeString(text), time.UTC)
	limit := time.UnixMilli(r.now).Add(maxAhead).UTC()
	at = at.AddDate(limit.Year(), 0, 0)
	if at.After(limit) {
		at = at.AddDate(-1, 0, 0)
	}
	return at.UnixMilli(), err == nil
}
