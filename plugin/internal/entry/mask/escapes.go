package mask

import (
	"bytes"
	"encoding/hex"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// An escaping is a way to spell characters that would hide a secret from a pattern.
type escaping byte

const inJSON, inURL escaping = '\\', '%'

// appendNext decodes the escape that a text starts with, or else copies one byte.
func (e escaping) appendNext(dst, text []byte) (out []byte, read int) {
	var code [2]byte
	isHex := func(from, to int) bool {
		_, err := hex.Decode(code[:], text[from:min(to, len(text))])
		return err == nil && to <= len(text)
	}
	switch {
	case text[0] != byte(e) || len(text) < 2:
	case e == inURL:
		if isHex(1, 3) {
			return append(dst, code[0]), 3
		}
	case text[1] == 'x' && isHex(2, 4): // as in logfmt
		return append(dst, code[0]), 4
	case text[1] == 'u':
		if !isHex(2, 6) {
			break
		}
		first := rune(code[0])<<8 | rune(code[1])
		if utf16.IsSurrogate(first) && bytes.HasPrefix(text[6:], []byte(`\u`)) && isHex(8, 12) {
			return utf8.AppendRune(dst, utf16.DecodeRune(first, rune(code[0])<<8|rune(code[1]))), 12
		}
		return utf8.AppendRune(dst, first), 6
	default:
		if at := strings.IndexByte(`"\/bfnrt`, text[1]); at >= 0 {
			return append(dst, "\"\\/\b\f\n\r\t"[at]), 2
		}
	}
	return append(dst, text[0]), 1
}

// decode returns the text itself if it has no escape, and otherwise uses the buffer.
func (e escaping) decode(text []byte, buffer *[]byte) []byte {
	out, rest := (*buffer)[:0], text
	for at := bytes.IndexByte(rest, byte(e)); at >= 0; at = bytes.IndexByte(rest, byte(e)) {
		var read int
		out, read = e.appendNext(append(out, rest[:at]...), rest[at:])
		rest = rest[at+read:]
	}
	if len(out)+len(rest) == len(text) {
		return text
	}
	out = append(out, rest...)
	*buffer = out
	return out
}

// restore moves spans in a text's decoded form to their places in the text.
func (e escaping) restore(spans []span, text []byte) {
	if len(spans) == 0 {
		return
	}
	places := make([]int32, 0, len(text)+1)
	var character [utf8.UTFMax]byte
	for at := 0; at < len(text); {
		decoded, read := e.appendNext(character[:0], text[at:])
		for range decoded {
			places = append(places, int32(at))
		}
		at += read
	}
	places = append(places, int32(len(text)))
	for i, s := range spans {
		spans[i] = span{int(places[s.from]), int(places[s.to])}
	}
}
