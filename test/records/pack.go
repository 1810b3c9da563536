// Package records makes Fluent Bit's MessagePack records, for tests and benchmarks.
package records

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tinylib/msgp/msgp"
)

// Seconds is the time of a record that is given no other. A test may set it.
var Seconds = uint32(time.Now().Unix())

// Str packs a string.
func Str(text string) []byte { return msgp.AppendString(nil, text) }

// Int packs an integer.
func Int(n int) []byte { return msgp.AppendInt(nil, n) }

// Map packs keys and values that are packed already.
func Map(keysAndValues ...[]byte) []byte {
	return append(msgp.AppendMapHeader(nil, uint32(len(keysAndValues)/2)), slices.Concat(keysAndValues...)...)
}

// Array packs values that are packed already.
func Array(values ...[]byte) []byte {
	return append(msgp.AppendArrayHeader(nil, uint32(len(values))), slices.Concat(values...)...)
}

// Time packs an EventTime.
func Time(seconds, nanos uint32) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32([]byte{0xd7, 0}, seconds), nanos)
}

// EventAt packs a record in the current format.
func EventAt(time, metadata, body []byte) []byte { return Array(Array(time, metadata), body) }

// Event packs a record with no metadata, at Seconds.
func Event(body []byte) []byte { return EventAt(Time(Seconds, 0), Map(), body) }

// Events packs a record for each JSON text.
func Events(bodies ...string) (chunk []byte) {
	for _, body := range bodies {
		chunk = append(chunk, Event(JSON(body))...)
	}
	return chunk
}

// Numbered packs count small records, with the attribute "n" counting from first.
func Numbered(first, count int) (chunk []byte) {
	for n := first; n < first+count; n++ {
		chunk = append(chunk, WithLog(n, "record "+strconv.Itoa(n))...)
	}
	return chunk
}

// WithLog packs a numbered record with the given text.
func WithLog(n int, text string) []byte { return Event(Map(Str("n"), Int(n), Str("log"), Str(text))) }

// JSON packs a JSON text, and keeps the order and repeats of its keys. It panics on a wrong text.
func JSON(text string) []byte {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	return packNext(decoder)
}

func packNext(decoder *json.Decoder) []byte {
	token, err := decoder.Token()
	if err != nil {
		panic(fmt.Sprintf("records.JSON: %v", err))
	}
	switch token := token.(type) {
	case json.Delim:
		var values [][]byte
		for decoder.More() {
			values = append(values, packNext(decoder))
		}
		_, _ = decoder.Token()
		if token == '{' {
			return Map(values...)
		}
		return Array(values...)
	case json.Number:
		if n, err := token.Int64(); err == nil {
			return msgp.AppendInt64(nil, n)
		}
		n, _ := token.Float64()
		return msgp.AppendFloat64(nil, n)
	case string:
		return Str(token)
	case bool:
		return msgp.AppendBool(nil, token)
	default:
		return msgp.AppendNil(nil)
	}
}
