package entry

import (
	"bytes"
	"strconv"
	"time"
)

// Datadog accepts a log that is up to 18 hours old or 2 hours ahead, and then
// discards any other. The margins are for a batch's wait, and for clocks that differ.
const oldest, newest = 17 * time.Hour, 2*time.Hour - 15*time.Minute

// A window is the times that may be sent, in milliseconds.
type window struct{ now, from, to int64 }

func (f *format) window() window {
	now := f.now().UnixMilli()
	if f.keepLate {
		// Outside the years 1973 to 5138, a number is in another unit.
		return window{now, firstMillis, lastMillis}
	}
	return window{now, now - oldest.Milliseconds(), now + newest.Milliseconds()}
}

const firstMillis, lastMillis = 1e11, 1e14

func (w window) holds(millis int64) bool { return millis >= w.from && millis <= w.to }

// A date is an entry's attribute that Datadog may take for its time.
type date struct {
	value     []byte // in JSON
	isDateKey bool
	moved     bool
}

// settle moves dates aside, in Datadog's order, until one is left that it reads and
// accepts. The value under the date key is always looked at. Late tells that
// one was moved although it is a time.
func (w window) settle(dates []date) (dateKeyStays, late bool) {
	decided := false
	for i := range dates {
		d := &dates[i]
		if d.moved = false; decided && !d.isDateKey {
			continue
		}
		millis, readable := w.read(d.value)
		d.moved = !readable || !w.holds(millis)
		late = late || readable && d.moved && !decided
		decided, dateKeyStays = decided || !d.moved, dateKeyStays || d.isDateKey && !d.moved
	}
	return dateKeyStays, late
}

// read knows Datadog's three forms: milliseconds, ISO 8601 and RFC 3164.
func (w window) read(value []byte) (millis int64, ok bool) {
	if value[0] != '"' {
		if value[0] < '1' || value[0] > '9' {
			return 0, false
		}
		n, _ := strconv.ParseFloat(shared(value), 64)
		return int64(n), n >= firstMillis && n < lastMillis
	}
	text := value[1 : len(value)-1]
	layout := layoutOf(text)
	if layout == "" {
		return 0, false
	}
	at, err := time.ParseInLocation(layout, shared(text), time.UTC)
	if layout == time.Stamp {
		// It has no year, and is taken for the latest that is not too far ahead.
		limit := time.UnixMilli(w.now).Add(newest).UTC()
		if at = at.AddDate(limit.Year(), 0, 0); at.After(limit) {
			at = at.AddDate(-1, 0, 0)
		}
	}
	return at.UnixMilli(), err == nil
}

// layoutOf goes by the shape of a text, as a failed parse costs an allocation.
// A layout's seconds take any fraction after them.
func layoutOf(text []byte) string {
	const dateAndTime = "2006-01-02T15:04:05"
	switch {
	case len(text) >= len(time.Stamp) && len(text) <= len(time.StampNano) && text[3] == ' ' && text[9] == ':':
		return time.Stamp
	case len(text) < len(dateAndTime) || text[10] != 'T' || text[13] != ':':
		return ""
	}
	switch len(bytes.TrimLeft(text[len(dateAndTime):], ".,0123456789")) {
	case 0:
		return dateAndTime
	case len("+01"):
		return dateAndTime + "Z07"
	case len("+0100"):
		return dateAndTime + "Z0700"
	default:
		return time.RFC3339
	}
}
