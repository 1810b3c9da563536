// Package scan finds its way through JSON without decoding it. It is for the
// encoder's own, and stays within bounds on any other text.
package scan

import (
	"bytes"
	"encoding/json/jsontext"
	"iter"
	"strings"
)

// A Member is a top-level `"key":` and its value.
type Member struct {
	Key, Value []byte
	At         int // where the key starts
}

// Name is the key as JSON spells it, without its quotes.
func (m Member) Name() []byte { return m.Key[1:bytes.LastIndexByte(m.Key, '"')] }

// Members stops at the first thing that is out of place.
func Members(object []byte) iter.Seq[Member] {
	return func(yield func(Member) bool) {
		for at := skipSpace(object, 1); at < len(object) && object[at] == '"'; {
			colon := skipSpace(object, stringEnd(object, at))
			if colon >= len(object) || object[colon] != ':' {
				return
			}
			end := ValueEnd(object, colon+1)
			if !yield(Member{object[at : colon+1], object[colon+1 : end], at}) {
				return
			}
			at = skipSpace(object, end+1)
		}
	}
}

func skipSpace(json []byte, at int) int {
	for at < len(json) && json[at] <= ' ' {
		at++
	}
	return at
}

// ValueEnd finds the comma or the bracket that follows a value.
func ValueEnd(json []byte, at int) int {
	for depth := 0; at < len(json); at++ {
		switch json[at] {
		case '"':
			at = stringEnd(json, at) - 1
		case '{', '[':
			depth++
		case '}', ']':
			depth--
			if depth < 0 {
				return at
			}
		case ',':
			if depth == 0 {
				return at
			}
		}
	}
	return len(json)
}

// stringEnd finds the position after the quote that closes the one at the start.
func stringEnd(json []byte, at int) int {
	for {
		next := bytes.IndexByte(json[at+1:], '"')
		if next < 0 {
			return len(json)
		}
		at += 1 + next
		if !IsEscaped(json, at) {
			return at + 1
		}
	}
}

// IsEscaped reports whether a backslash applies to the byte at a position.
func IsEscaped(json []byte, at int) bool {
	first := at
	for first > 0 && json[first-1] == '\\' {
		first--
	}
	return (at-first)%2 == 1
}

// AsObject returns a line without the space around it, if it looks like a JSON object.
func AsObject(line []byte) []byte {
	line = line[skipSpace(line, 0):]
	if len(line) == 0 || line[0] != '{' {
		return nil
	}
	line = bytes.TrimSpace(line)
	if line[len(line)-1] != '}' {
		return nil
	}
	return line
}

// A Token is a key, a string, a number or a word such as true. A string's bounds leave out its quotes.
type Token struct {
	From, To        int
	IsString, IsKey bool
	ValueAt         int // for a key, where its value starts
}

// Tokens yields all that is not punctuation, at any depth.
func Tokens(json []byte) iter.Seq[Token] {
	const punctuation = "{}[],:\" \t\r\n"
	return func(yield func(Token) bool) {
		for at := 0; at < len(json); {
			var t Token
			switch {
			case json[at] == '"':
				end := stringEnd(json, at)
				t = Token{From: at + 1, To: max(end-1, at+1), IsString: true}
				at = skipSpace(json, end)
				if at < len(json) && json[at] == ':' {
					t.IsKey = true
					t.ValueAt = skipSpace(json, at+1)
				}
			case strings.IndexByte(punctuation, json[at]) >= 0:
				at++
				continue
			default:
				t.From = at
				for at < len(json) && strings.IndexByte(punctuation, json[at]) < 0 {
					at++
				}
				t.To = at
			}
			if !yield(t) {
				return
			}
		}
	}
}

// IsValid takes repeated keys and invalid UTF-8, as Datadog does.
func IsValid(json []byte) bool { return jsontext.Value(json).IsValid(lenient...) }

var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// AppendText appends the text of a JSON string, and nothing for any other value.
func AppendText(dst, value []byte) []byte {
	value = bytes.TrimSpace(value)
	if len(value) == 0 || value[0] != '"' {
		return dst
	}
	dst, _ = jsontext.AppendUnquote(dst, value) // invalid UTF-8 is replaced, and reported too
	return dst
}

// Elements yields the values of an array.
func Elements(array []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for start := 1; start < len(array)-1; {
			end := ValueEnd(array, start)
			if !yield(array[start:end]) {
				return
			}
			start = end + 1
		}
	}
}
