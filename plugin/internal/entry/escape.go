package entry

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"unicode/utf8"

	"datadoglogs/sender"
)

var escapes = func() (table [utf8.RuneSelf]string) {
	for c := range ' ' {
		table[c] = fmt.Sprintf(`\u%04x`, c)
	}
	table['"'], table['\\'] = `\"`, `\\`
	table['\n'], table['\r'], table['\t'] = `\n`, `\r`, `\t`
	return table
}()

// appendQuoted appends text as a JSON string. Each byte of invalid UTF-8
// becomes U+FFFD.
func appendQuoted(dst, text []byte) []byte {
	// An entry with a longer text will be shortened anyway, so the rest need not be escaped.
	text = text[:min(len(text), sender.MaxEntryBytes)]
	dst = append(dst, '"')
	start := 0
	for i := skipPlain(text, 0); i < len(text); i = skipPlain(text, i) {
		replacement := "\uFFFD"
		if c := text[i]; c < utf8.RuneSelf {
			replacement = escapes[c]
		} else if end := skipMultibyte(text, i); end > i {
			i = end
			continue
		}
		dst = append(dst, text[start:i]...)
		if len(replacement) == 2 {
			dst = append(dst, replacement[0], replacement[1])
		} else {
			dst = append(dst, replacement...)
		}
		i++
		start = i
	}
	return append(append(dst, text[start:]...), '"')
}

// skipPlain finds the next byte that is not ASCII or needs an escape, eight
// bytes at a time. A result of len(text) or more means that there is none.
func skipPlain(text []byte, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	// Text lies inside a chunk, so the last word can nearly always be read whole.
	for room := text[:cap(text)]; i < len(text) && i+8 <= len(room); i += 8 {
		word := binary.LittleEndian.Uint64(room[i : i+8])
		// A borrow can only mark bytes after the first real find.
		found := (word | (word - ' '*ones) | ((word ^ '"'*ones) - ones) | ((word ^ '\\'*ones) - ones)) & highs
		if found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(text) && text[i] < utf8.RuneSelf && escapes[text[i]] == "" {
		i++
	}
	return i
}

// skipMultibyte finds the end of a run of valid characters beyond ASCII.
func skipMultibyte(text []byte, i int) int {
	for i < len(text) && text[i] >= utf8.RuneSelf {
		_, size := utf8.DecodeRune(text[i:])
		if size == 1 {
			break
		}
		i += size
	}
	return i
}
