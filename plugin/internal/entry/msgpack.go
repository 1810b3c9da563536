package entry

import (
	"iter"

	"github.com/tinylib/msgp/msgp"
)

// A packed slice starts with a MessagePack value, which is read in place.
// Other values may follow it. A nil slice stands for a missing value.
type packed []byte

const emptyMap = 0x80

// kinds is msgp.NextType as a table, so that kind is inlined.
var kinds = func() (table [256]msgp.Type) {
	for lead := range table {
		table[lead] = msgp.NextType([]byte{byte(lead)})
	}
	return table
}()

func (p packed) kind() msgp.Type {
	if len(p) == 0 {
		return msgp.InvalidType
	}
	return kinds[p[0]]
}

func (p packed) isContainer() bool { return p.kind() == msgp.MapType || p.kind() == msgp.ArrayType }

// shortString is the inlined path for the strings that make up most of a log.
func (p packed) shortString() (text []byte, rest packed, ok bool) {
	if len(p) < 2 {
		return nil, nil, false
	}
	start, size := 1, int(p[0]^0xa0)
	if p[0] == 0xd9 {
		start, size = 2, int(p[1])
	} else if size > 31 {
		return nil, nil, false
	}
	if start+size > len(p) {
		return nil, nil, false
	}
	return p[start : start+size], p[start+size:], true
}

// bytes reads a string or a binary value.
func (p packed) bytes() (text []byte, rest packed, ok bool) {
	if text, rest, ok = p.shortString(); ok {
		return text, rest, true
	}
	var err error
	switch p.kind() {
	case msgp.StrType:
		text, rest, err = msgp.ReadStringZC(p)
	case msgp.BinType:
		text, rest, err = msgp.ReadBytesZC(p)
	default:
		return nil, nil, false
	}
	return text, rest, err == nil
}

// text is the content of a string or a binary value, and empty for any other.
func (p packed) text() []byte {
	text, _, _ := p.bytes()
	return text
}

// skip returns what follows the value. Unlike msgp.Skip it does not recurse,
// so deep nesting costs no stack.
func (p packed) skip() (packed, error) {
	for left := uint64(1); left > 0; left-- {
		if _, rest, ok := p.shortString(); ok {
			p = rest
			continue
		}
		var size uint32
		var err error
		switch p.kind() {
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

// members yields a map's keys and values, and nothing for any other value.
func (p packed) members() iter.Seq2[packed, packed] {
	return func(yield func(key, value packed) bool) {
		if p.kind() != msgp.MapType {
			return
		}
		size, key, err := msgp.ReadMapHeaderBytes(p)
		for ; size > 0 && err == nil; size-- {
			var value packed
			if value, err = packed(key).skip(); err != nil || !yield(key, value) {
				return
			}
			key, err = value.skip()
		}
	}
}

// elements yields an array's positions and values, and nothing for any other value.
func (p packed) elements() iter.Seq2[int, packed] {
	return func(yield func(int, packed) bool) {
		if p.kind() != msgp.ArrayType {
			return
		}
		size, value, err := msgp.ReadArrayHeaderBytes(p)
		for i := 0; i < int(size) && err == nil && yield(i, value); i++ {
			value, err = packed(value).skip()
		}
	}
}

// member finds a key in a map. As in the entry, the last of its name wins.
func (p packed) member(name string) (found packed) {
	for key, value := range p.members() {
		if string(key.text()) == name {
			found = value
		}
	}
	return found
}

func (p packed) element(position int) packed {
	for i, value := range p.elements() {
		if i == position {
			return value
		}
	}
	return nil
}

// number reads any integer or float, where the last digits do not matter.
func (p packed) number() (float64, bool) {
	switch p.kind() {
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

// extension reads an extension value of any type. msgp reads one only into a
// Go type registered for it.
func (p packed) extension() (kind byte, payload []byte, rest packed, err error) {
	if rest, err = msgp.Skip(p); err != nil {
		return 0, nil, nil, err
	}
	header := 2 // the fixed sizes have no length field
	if lead := p[0]; lead >= 0xc7 && lead <= 0xc9 {
		header += 1 << (lead - 0xc7)
	}
	return p[header-1], p[header : len(p)-len(rest)], rest, nil
}
