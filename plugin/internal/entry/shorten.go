package entry

import (
	"bytes"
	"slices"
	"sort"
	"unicode/utf8"

	"datadoglogs/plugin/internal/entry/lines"
	"datadoglogs/plugin/internal/entry/scan"
)

const (
	truncationMarker = lines.TruncationMarker

	// minCutLength is the size below which a value is always kept whole.
	minCutLength = 64
)

// overhead is the member's size without its value, and with its comma.
func overhead(m scan.Member) int { return len(m.Key) + 1 }

// Shorten returns a copy of one of the encoder's entries that fits the limit,
// which is at least sender.MinEntryBytes. The longest values are cut to one
// length, so small ones stay whole. Any goroutine may call it.
func (e *Encoder) Shorten(entry []byte, limit int) []byte {
	members := e.format.keepFitting(slices.Collect(scan.Members(entry)), limit)
	room, sizes := limit-1, make([]int, len(members))
	for i, m := range members {
		room -= overhead(m)
		sizes[i] = len(m.Value)
	}
	level := cutLevel(sizes, room)

	out := make([]byte, 0, min(limit, len(entry)))
	for _, m := range members {
		out = appendCut(append(append(out, ','), m.Key...), m.Value, level)
	}
	out[0] = '{'
	return append(out, '}')
}

// keepFitting drops the members for which not even a cut value has room.
func (f *format) keepFitting(members []scan.Member, limit int) []scan.Member {
	need := 1
	for _, m := range members {
		need += overhead(m) + min(len(m.Value), minCutLength)
	}
	if need <= limit {
		return members
	}

	marker := scan.Member{Key: []byte(`"` + truncationMarker + `":`), Value: []byte("true")}
	room := limit - 1 - overhead(marker) - len(marker.Value)
	var kept []scan.Member
	take := func(m scan.Member, valueRoom int) {
		if size := overhead(m) + min(len(m.Value), valueRoom); size <= room && !bytes.Equal(m.Key, marker.Key) {
			kept = append(kept, m)
			room -= size
		}
	}
	var first []scan.Member
	for _, m := range members {
		if f.isReserved(m.Name()) {
			first = append(first, m)
		}
	}
	for _, m := range first {
		take(m, max(minCutLength, limit/max(16, 2*len(first))))
	}
	for _, m := range members {
		if !f.isReserved(m.Name()) {
			take(m, minCutLength)
		}
	}
	return append(kept, marker)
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
	for t := range scan.Tokens(value) {
		quotedSize := t.To - t.From + len(`""`)
		if t.IsString && !t.IsKey && quotedSize > minCutLength {
			starts = append(starts, t.From-1)
			sizes = append(sizes, quotedSize)
			room += quotedSize
		}
	}
	if len(sizes) == 0 || room < len(sizes)*minCutLength {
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
	const maxEscapeLength = len(`\u0000`)
	for at := end - 1; at > end-maxEscapeLength; at-- {
		if quoted[at] == '\\' && !scan.IsEscaped(quoted, at) {
			if at == end-1 || quoted[at+1] == 'u' {
				end = at
			}
			break
		}
	}
	return append(append(dst, quoted[:end]...), truncationMarker+`"`...)
}
