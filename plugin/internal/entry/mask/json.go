package mask

import (
	"bytes"
	"slices"

	"datadoglogs/plugin/internal/entry/scan"
)

// A map or an array under a name is tried as a whole only this often in a text, as each try reads all of it.
const maxWholeValues = 16

// findInJSON is for a line of JSON, which Datadog should still be able to parse.
// It finds what would be found if the line had been parsed into fields.
func (m *Masker) findInJSON(f *Finder, line []byte, depth int) {
	var key []byte
	var keyToken scan.Token
	var matched []scan.Token
	hiddenUntil, wholeValues := 0, 0
	for t := range scan.Tokens(line) {
		if t.From < hiddenUntil {
			continue
		}
		raw := line[t.From:t.To]
		before := len(m.spans)
		if t.IsKey {
			key = inJSON.decode(raw, new([]byte))
			keyToken = t
			m.findInText(f, key, depth+1)
		} else {
			m.findUnder(f, key, inJSON.decode(raw, &m.decoded[depth]), depth+1)
		}
		if len(m.spans) > before {
			inJSON.restore(m.spans[before:], raw)
			placeIn(t, m.spans[before:])
			matched = append(matched, keyToken, t)
		}
		if t.IsKey && f.names != nil && startsContainer(line[t.ValueAt:]) && f.names(key) && (wholeValues < maxWholeValues || !f.crossesTokens) {
			wholeValues++
			end := scan.ValueEnd(line, t.ValueAt)
			if m.searchWhole(f, key, line[t.ValueAt:end]) {
				m.spans = append(m.spans, span{from: t.ValueAt, to: end, quote: `"`})
				matched = append(matched, t)
				hiddenUntil = end
			}
		}
	}
	if f.crossesTokens {
		m.findAcrossTokens(f, line, matched)
	}
}

func startsContainer(json []byte) bool { return len(json) > 0 && (json[0] == '{' || json[0] == '[') }

// searchWhole is for a map or an array, as JSON.
func (m *Masker) searchWhole(f *Finder, key, value []byte) bool {
	before := len(m.spans)
	f.inMember(&m.search, key, value)
	hides := len(m.spans) > before
	m.spans = m.spans[:before]
	return hides
}

// placeIn moves spans in a token to their places in its line. A number is replaced whole, by a string.
func placeIn(t scan.Token, spans []span) {
	for i := range spans {
		if t.IsString {
			spans[i].from += t.From
			spans[i].to += t.From
		} else {
			spans[i] = span{from: t.From, to: t.To, quote: `"`}
		}
	}
}

// findAcrossTokens hides the values that a longer match touches, and leaves the JSON around them.
// What has matched on its own is blanked first, or pin=\S+ would run on to the end of the line.
func (m *Masker) findAcrossTokens(f *Finder, line []byte, matched []scan.Token) {
	view := line
	if len(matched) > 0 {
		view = slices.Clone(line)
	}
	blanked := 0
	for _, t := range matched {
		for at := max(t.From, blanked); at < t.To; at++ {
			view[at] = ' '
		}
		blanked = max(blanked, t.To)
	}
	before := len(m.spans)
	f.inText(&m.search, view)
	matches := slices.Clone(m.spans[before:])
	m.spans = m.spans[:before]
	if len(matches) == 0 {
		return
	}
	for t := range scan.Tokens(line) {
		for len(matches) > 0 && matches[0].to <= t.From {
			matches = matches[1:]
		}
		if len(matches) == 0 {
			return
		}
		text := view[t.From:t.To]
		if !t.IsKey && matches[0].from < t.To && len(bytes.TrimSpace(text)) > 0 {
			m.spans = append(m.spans, span{to: len(text)})
			placeIn(t, m.spans[len(m.spans)-1:])
		}
	}
}
