package mask

import (
	"bytes"
	"encoding/hex"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"datadoglogs/plugin/internal/entry/pattern"
)

// An escaping is a way to spell characters that would hide a secret from a pattern.
type escaping byte

// Each is the byte that starts it. A terminal's colour code stands for no character.
const (
	inJSON   escaping = '\\'
	inColour escaping = '\x1b'
	inURL    escaping = '%'
)

// maxDepth is how many layers of escapes are taken off a text.
const maxDepth = 6

var escapeHint = pattern.MustCompile(`[\\\x1b%]`).Hints[0]

// decodeOnce takes off one layer of escapes. It returns the text itself if there is none.
func decodeOnce(text []byte, buffer *[]byte) (decoded []byte, how escaping) {
	for _, e := range [...]escaping{inColour, inJSON, inURL} {
		if decoded := e.decode(text, buffer); len(decoded) < len(text) {
			return decoded, e
		}
	}
	return text, 0
}

// appendNext decodes the escape that a text starts with, or else copies one byte.
func (e escaping) appendNext(dst, text []byte) (out []byte, read int) {
	var code [2]byte
	isHex := func(from, to int) bool {
		_, err := hex.Decode(code[:], text[from:min(to, len(text))])
		return err == nil && to <= len(text)
	}
	switch {
	case text[0] != byte(e) || len(text) < 2:
	case e == inColour:
		rest := bytes.TrimLeft(text[2:], "0123456789;")
		if text[1] == '[' && len(rest) > 0 && rest[0] == 'm' {
			return dst, len(text) - len(rest) + 1
		}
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
	if bytes.IndexByte(text, byte(e)) < 0 {
		return text
	}
	out, rest := (*buffer)[:0], text
	for at := bytes.IndexByte(rest, byte(e)); at >= 0; at = bytes.IndexByte(rest, byte(e)) {
		var read int
		out, read = e.appendNext(append(out, rest[:at]...), rest[at:])
		rest = rest[at+read:]
	}
	*buffer = out
	if len(out)+len(rest) == len(text) {
		return text
	}
	out = append(out, rest...)
	*buffer = out
	return out
}

// restore moves spans in a text's decoded form to their places in the text.
func (e escaping) restore(spans []span, text []byte) {
	if len(spans) == 0 || bytes.IndexByte(text, byte(e)) < 0 {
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
		spans[i] = span{int(places[s.from]), int(places[s.to]), escapeQuote.Replace(s.quote)}
	}
}

// escapeQuote is for JSON inside a JSON string.
var escapeQuote = strings.NewReplacer(`\`, `\\`, `"`, `\"`)
