package entry

import (
	"errors"
	"math"
	"strconv"
	"time"

	jsoniter "github.com/json-iterator/go"
	"github.com/tinylib/msgp/msgp"

	"datadoglogs/plugin/internal/entry/packed"
)

// maxDepth is how many maps and arrays may nest, the entry itself included.
const maxDepth = 128

var errNotMessagePack = errors.New("not a MessagePack value")

// A jsonWriter turns MessagePack values into JSON. It is the only user of
// json-iterator, whose Stream is spared strings and non-finite floats: it lets
// invalid UTF-8 through and fails on NaN.
type jsonWriter struct {
	stream  *jsoniter.Stream
	keyText []byte
	inKey   bool
	cut     bool // set when nesting is cut off; the caller clears it
}

func newJSONWriter() jsonWriter {
	return jsonWriter{stream: jsoniter.NewStream(jsoniter.ConfigDefault, nil, 0)}
}

// appendValue appends the value of one of the entry's own members.
func (w *jsonWriter) appendValue(dst []byte, p packed.Value) ([]byte, packed.Value, error) {
	if n, rest, ok := p.SmallUint(); ok {
		return strconv.AppendUint(dst, n, 10), rest, nil
	}
	w.stream.SetBuffer(dst)
	rest, err := w.value(p, 1)
	return w.stream.Buffer(), rest, err
}

// appendKey appends a key of any type as a JSON string.
func (w *jsonWriter) appendKey(dst []byte, p packed.Value) ([]byte, error) {
	w.stream.SetBuffer(dst)
	_, err := w.key(p, 1)
	return w.stream.Buffer(), err
}

func (w *jsonWriter) appendInt(dst []byte, n int64) []byte {
	w.stream.SetBuffer(dst)
	w.stream.WriteInt64(n)
	return w.stream.Buffer()
}

// appendText appends a value as a tag or an attribute shows it: a string as it
// is, null as nothing, and any other value as its JSON.
func (w *jsonWriter) appendText(dst []byte, p packed.Value) []byte {
	if text, _, ok := p.Bytes(); ok {
		return append(dst, text...)
	}
	if len(p) == 0 || msgp.IsNil(p) {
		return dst
	}
	out, _, err := w.appendValue(dst, p)
	if err != nil {
		return dst
	}
	if added := out[len(dst):]; added[0] == '"' {
		return append(out[:len(dst)], added[1:len(added)-1]...)
	}
	return out
}

func (w *jsonWriter) text(text []byte) {
	w.stream.SetBuffer(appendQuoted(w.stream.Buffer(), text))
}

func (w *jsonWriter) value(p packed.Value, depth int) (packed.Value, error) {
	switch kind := p.Kind(); kind {
	case msgp.StrType, msgp.BinType:
		text, rest, ok := p.Bytes()
		if !ok {
			return nil, msgp.ErrShortBytes
		}
		w.text(text)
		return rest, nil
	case msgp.MapType, msgp.ArrayType:
		if depth >= maxDepth {
			return w.cutOff(p)
		}
		if kind == msgp.MapType {
			return w.object(p, depth+1)
		}
		return w.array(p, depth+1)
	case msgp.IntType:
		n, rest, err := msgp.ReadInt64Bytes(p)
		w.stream.WriteInt64(n)
		return rest, err
	case msgp.UintType:
		n, rest, err := msgp.ReadUint64Bytes(p)
		w.stream.WriteUint64(n)
		return rest, err
	case msgp.Float32Type, msgp.Float64Type:
		n, rest, err := msgp.ReadFloat64Bytes(p)
		w.float(n, kind)
		return rest, err
	case msgp.BoolType:
		b, rest, err := msgp.ReadBoolBytes(p)
		w.stream.WriteBool(b)
		return rest, err
	case msgp.NilType:
		w.stream.WriteNil()
		return p[1:], nil
	case msgp.InvalidType:
		return nil, errNotMessagePack
	default:
		return w.extension(p)
	}
}

func (w *jsonWriter) float(n float64, kind msgp.Type) {
	switch {
	case math.IsNaN(n) || math.IsInf(n, 0):
		w.stream.WriteString(strconv.FormatFloat(n, 'g', -1, 64))
	case kind == msgp.Float32Type:
		w.stream.WriteFloat32(float32(n))
	default:
		w.stream.WriteFloat64(n)
	}
}

func (w *jsonWriter) extension(p packed.Value) (packed.Value, error) {
	kind, payload, rest, err := p.Extension()
	if err != nil {
		return nil, err
	}
	if seconds, nanos, ok := eventTime(kind, payload); ok {
		var text [len(time.RFC3339Nano)]byte
		w.text(time.Unix(seconds, nanos).UTC().AppendFormat(text[:0], time.RFC3339Nano))
	} else {
		w.text(payload)
	}
	return rest, nil
}

func (w *jsonWriter) cutOff(p packed.Value) (packed.Value, error) {
	w.cut = true
	w.stream.WriteString(truncationMarker)
	return p.Skip()
}

func (w *jsonWriter) object(p packed.Value, depth int) (packed.Value, error) {
	size, p, err := msgp.ReadMapHeaderBytes(p)
	w.stream.WriteRaw("{")
	for i := uint32(0); i < size && err == nil; i++ {
		if i > 0 {
			w.stream.WriteRaw(",")
		}
		p, err = w.key(p, depth)
		if err == nil {
			w.stream.WriteRaw(":")
			p, err = w.value(p, depth)
		}
	}
	w.stream.WriteRaw("}")
	return p, err
}

func (w *jsonWriter) array(p packed.Value, depth int) (packed.Value, error) {
	size, p, err := msgp.ReadArrayHeaderBytes(p)
	w.stream.WriteRaw("[")
	for i := uint32(0); i < size && err == nil; i++ {
		if i > 0 {
			w.stream.WriteRaw(",")
		}
		p, err = w.value(p, depth)
	}
	w.stream.WriteRaw("]")
	return p, err
}

func (w *jsonWriter) key(p packed.Value, depth int) (packed.Value, error) {
	if text, rest, ok := p.ShortString(); ok {
		w.text(text)
		return rest, nil
	}
	if w.inKey && p.IsContainer() {
		// Each level of keys within keys would double the escapes.
		return w.cutOff(p)
	}
	start, wasInKey := w.stream.Buffered(), w.inKey
	w.inKey = true
	rest, err := w.value(p, depth)
	w.inKey = wasInKey
	if out := w.stream.Buffer(); err == nil && out[start] != '"' {
		w.keyText = append(w.keyText[:0], out[start:]...)
		w.stream.SetBuffer(out[:start])
		w.text(w.keyText)
	}
	return rest, err
}
