package mask

import (
	"bytes"
	"math"
	"strconv"

	"github.com/tinylib/msgp/msgp"

	"datadoglogs/plugin/internal/entry/packed"
)

// Value masks all in a value that will be sent: strings, keys, numbers, binary data and
// extensions, at any depth. The value must be whole, and stand alone. Key is its name, if it has one.
// If anything changes, the result is built in the buffer.
func (m *Masker) Value(key []byte, value packed.Value, buffer *[]byte) (masked packed.Value, changed bool) {
	// The texts and keys stand in the packed bytes as they are, so one reading rules out most values.
	// A lone string gets that reading below.
	if value.Kind() != msgp.StrType && m.IsHarmless(key) && m.IsHarmless(value) && !m.hasNumberToSearch(value) {
		return value, false
	}
	wholeValues := 0
	return m.walker.rewrite(key, value, buffer, func(key []byte, p packed.Value, _ bool) ([]byte, bool) {
		keyHints := m.sieve.Scan(key)
		if !p.IsContainer() {
			return m.textUnder(key, keyHints, m.textOf(p, keyHints != 0))
		}
		for i := range m.finders {
			f := &m.finders[i]
			if keyHints&finderBit(i) == 0 || f.names == nil || !f.names(key) || f.crossesTokens && wholeValues >= maxWholeValues {
				continue
			}
			wholeValues++
			json := asJSON(p)
			m.begin(json)
			if m.searchWhole(f, key, json) {
				return []byte(Placeholder), true
			}
		}
		return nil, false
	})
}

func (m *Masker) hasNumberToSearch(value packed.Value) bool {
	const minCard = 1e12
	for p := value; len(p) > 0; _, p = p.Token() {
		if n, isNumber := p.Number(); isNumber && (m.inSmallNumbers || math.Abs(n) >= minCard) {
			return true
		}
	}
	return false
}

// textOf leaves out a fraction or a switch unless its key may matter, as writing one out is slow.
func (m *Masker) textOf(p packed.Value, keyMatters bool) []byte {
	switch p.Kind() {
	case msgp.IntType:
		n, _, _ := msgp.ReadInt64Bytes(p)
		m.scalar = strconv.AppendInt(m.scalar[:0], n, 10)
	case msgp.UintType:
		n, _, _ := msgp.ReadUint64Bytes(p)
		m.scalar = strconv.AppendUint(m.scalar[:0], n, 10)
	case msgp.Float32Type, msgp.Float64Type:
		n, _ := p.Number()
		if n != math.Trunc(n) && !keyMatters {
			return nil
		}
		m.scalar = strconv.AppendFloat(m.scalar[:0], n, 'f', -1, 64)
	case msgp.BoolType:
		if !keyMatters {
			return nil
		}
		b, _, _ := msgp.ReadBoolBytes(p)
		m.scalar = strconv.AppendBool(m.scalar[:0], b)
	default:
		text, _ := p.Token()
		return text
	}
	return m.scalar
}

// asJSON is never empty. What JSON cannot hold ends it early.
func asJSON(p packed.Value) []byte {
	var json bytes.Buffer
	_, _ = msgp.UnmarshalAsJSON(&json, p.Alone())
	if json.Len() == 0 {
		return []byte("{}")
	}
	return json.Bytes()
}

// A walker visits each part of a value without recursion, so deep nesting costs no stack.
type walker struct{ open []container }

type container struct {
	left  uint64 // keys and values
	isMap bool
	key   []byte // of the value that comes next
}

// A replacer may give a text for a key or a value. An array's elements have the array's key, and a key has none.
type replacer func(key []byte, p packed.Value, isKey bool) (text []byte, replaced bool)

func (w *walker) rewrite(key []byte, value packed.Value, buffer *[]byte, replace replacer) (rewritten packed.Value, changed bool) {
	out := (*buffer)[:0]
	copied := 0
	w.open = append(w.open[:0], container{left: 1, key: key})
	for p := value; len(p) > 0; {
		for len(w.open) > 1 && w.open[len(w.open)-1].left == 0 {
			w.open = w.open[:len(w.open)-1]
		}
		parent := &w.open[len(w.open)-1]
		isKey := parent.isMap && parent.left%2 == 0
		parent.left--
		if isKey {
			parent.key = nil
		}
		text, replaced := replace(parent.key, p, isKey)
		content, rest := p.Token()
		switch {
		case replaced:
			rest, _ = p.Skip()
			out = append(out, value[copied:len(value)-len(p)]...)
			out = msgp.AppendStringFromBytes(out, text)
			copied = len(value) - len(rest)
		case p.Kind() == msgp.MapType:
			size, _, _ := msgp.ReadMapHeaderBytes(p)
			w.open = append(w.open, container{left: 2 * uint64(size), isMap: true})
		case p.Kind() == msgp.ArrayType:
			size, _, _ := msgp.ReadArrayHeaderBytes(p)
			w.open = append(w.open, container{left: uint64(size), key: parent.key})
		}
		if isKey && !p.IsContainer() {
			parent.key = content
		}
		p = rest
	}
	if copied == 0 {
		return value, false
	}
	out = append(out, value[copied:]...)
	*buffer = out
	return out, true
}
