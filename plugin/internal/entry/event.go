package entry

import (
	"encoding/binary"
	"errors"
	"math"
	"time"

	"github.com/tinylib/msgp/msgp"
)

// These times, in seconds, mark the ends of an OpenTelemetry group.
const (
	groupStart = math.MaxUint32
	groupEnd   = math.MaxUint32 - 1
)

const pairHeader = 0x92

var errNotAnEvent = errors.New("not a Fluent Bit event")

// An event is the head of a record: [[time, metadata], body], or [time, body]
// in older chunks.
type event struct {
	seconds, nanos int64
	metadata       packed // nil where it is empty
	body           packed
}

func (e *event) isMarker() bool { return e.seconds == groupStart || e.seconds == groupEnd }

// millis rounds to the nearest, as the built-in output does.
func (e *event) millis() int64 { return e.seconds*1e3 + (e.nanos+5e5)/1e6 }

func (e *event) read(p packed) (err error) {
	if p, err = enterPair(p); err != nil {
		return err
	}
	e.metadata = nil
	if p.kind() != msgp.ArrayType {
		e.body, err = e.readTime(p)
		return err
	}
	if p, err = enterPair(p); err != nil {
		return err
	}
	if p, err = e.readTime(p); err != nil {
		return err
	}
	if len(p) > 0 && p[0] == emptyMap {
		e.body = p[1:]
		return nil
	}
	e.metadata = p
	e.body, err = p.skip()
	return err
}

func enterPair(p packed) (packed, error) {
	if len(p) > 0 && p[0] == pairHeader {
		return p[1:], nil
	}
	size, rest, err := msgp.ReadArrayHeaderBytes(p)
	if err != nil || size != 2 {
		return nil, errNotAnEvent
	}
	return rest, nil
}

func (e *event) readTime(p packed) (packed, error) {
	if len(p) >= 10 && p[0] == 0xd7 && p[1] == 0 {
		e.seconds, e.nanos, _ = eventTime(0, p[2:10])
		return p[10:], nil
	}
	rest, err := p.skip()
	if err != nil {
		return nil, err
	}
	const latest = 1 << 53 // exact as a float, and no overflow in milliseconds
	if n, ok := p.number(); ok && math.Abs(n) < latest {
		whole := math.Floor(n)
		e.seconds, e.nanos = int64(whole), int64((n-whole)*1e9)
		return rest, nil
	}
	var known bool
	if p[0] == 0xc7 {
		kind, payload, _, _ := p.extension()
		e.seconds, e.nanos, known = eventTime(kind, payload)
	}
	if !known {
		// The record is whole, and worth more with the present time than lost.
		now := time.Now()
		e.seconds, e.nanos = now.Unix(), int64(now.Nanosecond())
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
