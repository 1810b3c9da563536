// Package scan finds its way through JSON without decoding it. It is for the
// encoder's own, and stays within bounds on any other text.
package scan

import (
	"bytes"
	"iter"
)

// A Member is a top-level `"key":` and its value.
type Member struct{ Key, Value []byte }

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
			if !yield(Member{object[at : colon+1], object[colon+1 : end]}) {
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
			if depth--; depth < 0 {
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
		if at += 1 + next; !IsEscaped(json, at) {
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
	if line = line[skipSpace(line, 0):]; len(line) == 0 || line[0] != '{' {
		return nil
	}
	if line = bytes.TrimSpace(line); line[len(line)-1] != '}' {
		return nil
	}
	return line
}

// Strings yields where the text of each string starts and ends.
func Strings(json []byte) iter.Seq2[int, int] {
	return func(yield func(from, to int) bool) {
		for at := 0; at < len(json); at++ {
			if json[at] == '"' {
				end := stringEnd(json, at)
				if end-at > 1 && !yield(at+1, end-1) {
					return
				}
				at = end - 1
			}
		}
	}
}
