// Package packed reads MessagePack in place, without allocating.
package packed

import (
	"encoding/binary"
	"iter"

	"github.com/tinylib/msgp/msgp"
)

// A Value is a slice that starts with a MessagePack value, which is read in place.
// Other values may follow it. A nil slice stands for a missing value.
type Value []byte

// kinds is msgp.NextType as a table, so that Kind is inlined.
var kinds = func() (table [256]msgp.Type) {
	for lead := range table {
		table[lead] = msgp.NextType([]byte{byte(lead)})
	}
	return table
}()

// Kind is InvalidType for a missing value.
func (p Value) Kind() msgp.Type {
	if len(p) == 0 {
		return msgp.InvalidType
	}
	return kinds[p[0]]
}

// IsContainer reports whether the value is a map or an array.
func (p Value) IsContainer() bool { return p.Kind() == msgp.MapType || p.Kind() == msgp.ArrayType }

// ShortString is the inlined path for the strings that make up most of a log.
func (p Value) ShortString() (text []byte, rest Value, ok bool) {
	if len(p) < 2 {
		return nil, nil, false
	}
	start, size := 1, int(p[0]^0xa0)
	if p[0] == 0xd9 {
		start = 2
		size = int(p[1])
	} else if size > 31 {
		return nil, nil, false
	}
	if start+size > len(p) {
		return nil, nil, false
	}
	return p[start : start+size], p[start+size:], true
}

// Bytes reads a string or a binary value.
func (p Value) Bytes() (text []byte, rest Value, ok bool) {
	text, rest, ok = p.ShortString()
	if ok {
		return text, rest, true
	}
	var err error
	switch p.Kind() {
	case msgp.StrType:
		text, rest, err = msgp.ReadStringZC(p)
	case msgp.BinType:
		text, rest, err = msgp.ReadBytesZC(p)
	default:
		return nil, nil, false
	}
	return text, rest, err == nil
}

// Text is the content of a string or a binary value, and empty for any other.
func (p Value) Text() []byte {
	text, _, _ := p.Bytes()
	return text
}

// Skip returns what follows the value. Unlike msgp.Skip it does not recurse,
// so deep nesting costs no stack.
func (p Value) Skip() (Value, error) {
	for left := uint64(1); left > 0; left-- {
		if _, rest, ok := p.ShortString(); ok {
			p = rest
			continue
		}
		if _, rest, ok := p.SmallUint(); ok {
			p = rest
			continue
		}
		var size uint32
		var err error
		switch p.Kind() {
		case msgp.MapType:
			size, p, err = msgp.ReadMapHeaderBytes(p)
			left += 2 * uint64(size)
		case msgp.ArrayType:
			size, p, err = msgp.ReadArrayHeaderBytes(p)
			left += uint64(size)
		default:
			p, err = msgp.Skip(p)
		}
		if err != nil {
			return nil, err
		}
	}
	return p, nil
}

// Members yields a map's keys and values, and nothing for any other value.
func (p Value) Members() iter.Seq2[Value, Value] {
	return func(yield func(key, value Value) bool) {
		if p.Kind() != msgp.MapType {
			return
		}
		size, key, err := msgp.ReadMapHeaderBytes(p)
		for ; size > 0 && err == nil; size-- {
			var value Value
			value, err = Value(key).Skip()
			if err != nil || !yield(key, value) {
				return
			}
			key, err = value.Skip()
		}
	}
}

// Elements yields an array's positions and values, and nothing for any other value.
func (p Value) Elements() iter.Seq2[int, Value] {
	return func(yield func(int, Value) bool) {
		if p.Kind() != msgp.ArrayType {
			return
		}
		size, value, err := msgp.ReadArrayHeaderBytes(p)
		for i := 0; i < int(size) && err == nil && yield(i, value); i++ {
			value, err = Value(value).Skip()
		}
	}
}

// Member finds a key in a map. As in the entry, the last of its name wins.
func (p Value) Member(name string) (found Value) {
	for key, value := range p.Members() {
		if string(key.Text()) == name {
			found = value
		}
	}
	return found
}

// Element finds a position in an array.
func (p Value) Element(position int) Value {
	for i, value := range p.Elements() {
		if i == position {
			return value
		}
	}
	return nil
}

// Number reads any integer or float, where the last digits do not matter.
func (p Value) Number() (float64, bool) {
	switch p.Kind() {
	case msgp.IntType:
		n, _, err := msgp.ReadInt64Bytes(p)
		return float64(n), err == nil
	case msgp.UintType:
		n, _, err := msgp.ReadUint64Bytes(p)
		return float64(n), err == nil
	case msgp.Float32Type, msgp.Float64Type:
		n, _, err := msgp.ReadFloat64Bytes(p)
		return n, err == nil
	default:
		return 0, false
	}
}

// Extension reads an extension value of any type. msgp reads one only into a
// Go type registered for it.
func (p Value) Extension() (kind byte, payload []byte, rest Value, err error) {
	rest, err = msgp.Skip(p)
	if err != nil {
		return 0, nil, nil, err
	}
	header := 2 // the fixed sizes have no length field
	if lead := p[0]; lead >= 0xc7 && lead <= 0xc9 {
		header += 1 << (lead - 0xc7)
	}
	return p[header-1], p[header : len(p)-len(rest)], rest, nil
}

// Alone cuts off the values that follow. It is nil for a damaged one.
func (p Value) Alone() Value {
	rest, err := p.Skip()
	if err != nil {
		return nil
	}
	return p[:len(p)-len(rest)]
}

// IsBlank reports whether the value is missing, null or an empty string.
func (p Value) IsBlank() bool {
	text, _, isText := p.Bytes()
	return isText && len(text) == 0 || len(p) == 0 || msgp.IsNil(p)
}

// Token steps over a scalar, or into a map or an array. It also returns any
// content that is text or data. After damage, nothing is left.
func (p Value) Token() (content []byte, rest Value) {
	if text, rest, ok := p.Bytes(); ok {
		return text, rest
	}
	var err error
	switch kind := p.Kind(); {
	case kind == msgp.MapType:
		_, rest, err = msgp.ReadMapHeaderBytes(p)
	case kind == msgp.ArrayType:
		_, rest, err = msgp.ReadArrayHeaderBytes(p)
	case p[0] >= 0xc7 && p[0] <= 0xc9 || p[0] >= 0xd4 && p[0] <= 0xd8:
		var extension byte
		extension, content, rest, err = p.Extension()
		if extension == 0 && len(content) == 8 {
			content = nil // an EventTime
		}
	default:
		rest, err = msgp.Skip(p)
	}
	if err != nil {
		return nil, nil
	}
	return content, rest
}

// SmallUint is the quick path for the integers of up to 32 bits that are not negative.
func (p Value) SmallUint() (n uint64, rest Value, ok bool) {
	switch {
	case len(p) < 5:
	case p[0] < 0x80:
		return uint64(p[0]), p[1:], true
	case p[0] == 0xcc:
		return uint64(p[1]), p[2:], true
	case p[0] == 0xcd || p[0] == 0xd1 && p[1] < 0x80:
		return uint64(binary.BigEndian.Uint16(p[1:])), p[3:], true
	case p[0] == 0xce || p[0] == 0xd2 && p[1] < 0x80:
		return uint64(binary.BigEndian.Uint32(p[1:])), p[5:], true
	}
	return 0, nil, false
}
