package entry

import (
	"bytes"
	"iter"
)

// These find their way through JSON without decoding it. They are for the
// encoder's own, and stay within bounds on any other text.

// A member is a top-level `"key":` and its value.
type member struct{ key, value []byte }

// name is the key as JSON spells it, without its quotes.
func (m member) name() []byte { return m.key[1:bytes.LastIndexByte(m.key, '"')] }

// membersOf stops at the first thing that is out of place.
func membersOf(object []byte) iter.Seq[member] {
	return func(yield func(member) bool) {
		for at := skipSpace(object, 1); at < len(object) && object[at] == '"'; {
			colon := skipSpace(object, stringEnd(object, at))
			if colon >= len(object) || object[colon] != ':' {
				return
			}
			end := valueEnd(object, colon+1)
			if !yield(member{object[at : colon+1], object[colon+1 : end]}) {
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

// valueEnd finds the comma or the bracket that follows a value.
func valueEnd(json []byte, at int) int {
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
		if at += 1 + next; !isEscaped(json, at) {
			return at + 1
		}
	}
}

func isEscaped(json []byte, at int) bool {
	return (at-len(bytes.TrimRight(json[:at], `\`)))%2 == 1
}

// asObject returns a line without the space around it, if it looks like a JSON object.
func asObject(line []byte) []byte {
	if line = line[skipSpace(line, 0):]; len(line) == 0 || line[0] != '{' {
		return nil
	}
	if line = bytes.TrimSpace(line); line[len(line)-1] != '}' {
		return nil
	}
	return line
}
