package entry

import (
	"encoding/binary"
	"errors"
	"math"
	"time"

	"github.com/tinylib/msgp/msgp"

	"datadoglogs/plugin/internal/entry/packed"
)

// These times, in seconds, mark the ends of an OpenTelemetry group.
const (
	groupStart = math.MaxUint32
	groupEnd   = math.MaxUint32 - 1
)

const pairHeader, emptyMap = 0x92, 0x80

var errNotAnEvent = errors.New("not a Fluent Bit event")

// An event is the head of a record: [[time, metadata], body], or [time, body]
// in older chunks.
type event struct {
	seconds, nanos int64
	metadata       packed.Value // nil where it is empty
	body           packed.Value
}

func (e *event) isMarker() bool { return e.seconds == groupStart || e.seconds == groupEnd }

func (e *event) unixNano() int64 { return e.seconds*1e9 + e.nanos }

// millis rounds to the nearest, as the built-in output does.
func (e *event) millis() int64 { return e.seconds*1e3 + (e.nanos+5e5)/1e6 }

// isAt reports whether a text is the event's own time.
func (e *event) isAt(text []byte) bool {
	at, ok := parseISO8601(text)
	return ok && at.Sub(time.Unix(e.seconds, e.nanos)).Abs() < time.Millisecond
}

func (e *event) read(p packed.Value) (err error) {
	p, err = enterPair(p)
	if err != nil {
		return err
	}
	e.metadata = nil
	if p.Kind() != msgp.ArrayType {
		e.body, err = e.readTime(p)
		return err
	}
	p, err = enterPair(p)
	if err != nil {
		return err
	}
	p, err = e.readTime(p)
	if err != nil {
		return err
	}
	if len(p) > 0 && p[0] == emptyMap {
		e.body = p[1:]
		return nil
	}
	e.metadata = p
	e.body, err = p.Skip()
	return err
}

func enterPair(p packed.Value) (packed.Value, error) {
	if len(p) > 0 && p[0] == pairHeader {
		return p[1:], nil
	}
	size, rest, err := msgp.ReadArrayHeaderBytes(p)
	if err != nil || size != 2 {
		return nil, errNotAnEvent
	}
	return rest, nil
}

func (e *event) readTime(p packed.Value) (packed.Value, error) {
	if len(p) >= 10 && p[0] == 0xd7 && p[1] == 0 {
		e.seconds, e.nanos, _ = eventTime(0, p[2:10])
		return p[10:], nil
	}
	rest, err := p.Skip()
	if err != nil {
		return nil, err
	}
	const latest = 1 << 53 // exact as a float, and no overflow in milliseconds
	if n, ok := p.Number(); ok && math.Abs(n) < latest {
		whole := math.Floor(n)
		e.seconds = int64(whole)
		e.nanos = int64((n - whole) * 1e9)
		return rest, nil
	}
	var known bool
	if p[0] == 0xc7 {
		kind, payload, _, _ := p.Extension()
		e.seconds, e.nanos, known = eventTime(kind, payload)
	}
	if !known {
		// The record is whole, and worth more with the present time than lost.
		now := time.Now()
		e.seconds = now.Unix()
		e.nanos = int64(now.Nanosecond())
	}
	return rest, nil
}

// eventTime reads the EventTime extension of Fluentd's Forward protocol.
func eventTime(kind byte, payload []byte) (seconds, nanos int64, ok bool) {
	if kind != 0 || len(payload) != 8 {
		return 0, 0, false
	}
	return int64(binary.BigEndian.Uint32(payload)), int64(binary.BigEndian.Uint32(payload[4:])), true
}
