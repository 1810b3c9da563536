package entry

import (
	"bytes"
	"slices"
	"sort"
	"unicode/utf8"
)

const (
	truncationMarker = "...TRUNCATED..."

	// shortestCut is the size below which a value is always kept whole.
	shortestCut = 64
)

// A member is a top-level `"key":` and its value, in JSON.
type member struct{ key, value []byte }

// overhead is the member's size without its value, and with its comma.
func (m member) overhead() int { return len(m.key) + 1 }

// Shorten returns a copy of one of the encoder's entries that fits the limit,
// which is at least sender.MinEntryBytes. The longest values are cut to one
// length, so small ones stay whole. Any goroutine may call it.
func (e *Encoder) Shorten(entry []byte, limit int) []byte {
	members := e.format.keepFitting(splitObject(entry), limit)
	room, sizes := limit-1, make([]int, len(members))
	for i, m := range members {
		room -= m.overhead()
		sizes[i] = len(m.value)
	}
	level := cutLevel(sizes, room)

	out := make([]byte, 0, min(limit, len(entry)))
	for _, m := range members {
		out = appendCut(append(append(out, ','), m.key...), m.value, level)
	}
	out[0] = '{'
	return append(out, '}')
}

// keepFitting drops the members for which not even a cut value has room.
func (f *format) keepFitting(members []member, limit int) []member {
	need := 1
	for _, m := range members {
		need += m.overhead() + min(len(m.value), shortestCut)
	}
	if need <= limit {
		return members
	}

	marker := member{[]byte(`"` + truncationMarker + `":`), []byte("true")}
	room := limit - 1 - marker.overhead() - len(marker.value)
	var kept []member
	take := func(m member, valueRoom int) {
		if size := m.overhead() + min(len(m.value), valueRoom); size <= room && !bytes.Equal(m.key, marker.key) {
			kept, room = append(kept, m), room-size
		}
	}
	for _, m := range members {
		if f.isReserved(m) {
			take(m, max(shortestCut, limit/16))
		}
	}
	for _, m := range members {
		if !f.isReserved(m) {
			take(m, shortestCut)
		}
	}
	return append(kept, marker)
}

var reservedKeys = []key{messageKey, timestampKey, tagsKey, serviceKey, sourceKey, hostnameKey, statusKey}

func (f *format) isReserved(m member) bool {
	k := key{name: m.key[1 : len(m.key)-len(`":`)]}
	return k.is(f.date) || slices.ContainsFunc(reservedKeys, k.is)
}

// cutLevel is the greatest length at which the values, cut to it, fit the room.
func cutLevel(sizes []int, room int) int {
	return sort.Search(room+1, func(level int) bool {
		total := 0
		for _, size := range sizes {
			total += min(size, level)
		}
		return total > room
	}) - 1
}

// appendCut appends a value in at most size bytes. A map or an array keeps its
// shape if cutting its strings is enough, and becomes a cut string otherwise.
func appendCut(dst, value []byte, size int) []byte {
	if len(value) <= size {
		return append(dst, value...)
	}
	if value[0] == '"' {
		return appendCutString(dst, value, size)
	}

	var starts, sizes []int
	room := size - len(value)
	for at := 0; at < len(value); at++ {
		if value[at] != '"' {
			continue
		}
		end := stringEnd(value, at)
		if end-at > shortestCut && value[end] != ':' {
			starts, sizes, room = append(starts, at), append(sizes, end-at), room+end-at
		}
		at = end - 1
	}
	if len(sizes) == 0 || room < len(sizes)*shortestCut {
		return appendCutString(dst, appendQuoted(nil, value[:size]), size)
	}
	level, copied := cutLevel(sizes, room), 0
	for i, start := range starts {
		dst = appendCut(append(dst, value[copied:start]...), value[start:start+sizes[i]], level)
		copied = start + sizes[i]
	}
	return append(dst, value[copied:]...)
}

// appendCutString cuts a JSON string between two characters and marks the cut.
func appendCutString(dst, quoted []byte, size int) []byte {
	end := size - len(truncationMarker) - 1
	for !utf8.RuneStart(quoted[end]) {
		end--
	}
	const longestEscape = len(`\u0000`)
	for at := end - 1; at > end-longestEscape; at-- {
		if quoted[at] == '\\' && !isEscaped(quoted, at) {
			if at == end-1 || quoted[at+1] == 'u' {
				end = at
			}
			break
		}
	}
	return append(append(dst, quoted[:end]...), truncationMarker+`"`...)
}

// splitObject reads a JSON object as the encoder writes it: valid, with no spaces.
func splitObject(object []byte) (members []member) {
	for at := 1; at < len(object)-1; {
		valueAt := stringEnd(object, at) + len(":")
		end := valueEnd(object, valueAt)
		members = append(members, member{object[at:valueAt], object[valueAt:end]})
		at = end + 1
	}
	return members
}

func valueEnd(json []byte, at int) int {
	for depth := 0; ; at++ {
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
}

// stringEnd finds the position after the quote that closes the one at the start.
func stringEnd(json []byte, at int) int {
	for {
		at += 1 + bytes.IndexByte(json[at+1:], '"')
		if !isEscaped(json, at) {
			return at + 1
		}
	}
}

func isEscaped(json []byte, at int) bool {
	return (at-len(bytes.TrimRight(json[:at], `\`)))%2 == 1
}
