package mask

import (
	"bytes"

	"datadoglogs/plugin/internal/entry/scan"
)

// findInJSON is for a line of JSON, which Datadog should still be able to parse.
// So a match inside a string ends with that string, as it would once parsed.
func (m *Masker) findInJSON(find Finder, line []byte) {
	m.view = append(m.view[:0], line...)
	for from, to := range scan.Strings(line) {
		before, text := len(m.spans), line[from:to]
		m.findInText(inJSON.decode(text, &m.unescaped), find)
		inJSON.restore(m.spans[before:], text)
		for i := before; i < len(m.spans); i++ {
			m.spans[i].from += from
			m.spans[i].to += from
		}
		if len(m.spans) > before {
			copy(m.view[from:to], bytes.Repeat([]byte(" "), to-from))
		}
	}
	// Other matches take in a key, or a number.
	before := len(m.spans)
	m.spans = find(m.spans, m.view)
	for i := before; i < len(m.spans); i++ {
		s := &m.spans[i]
		if scan.IsEscaped(line, s.from) {
			s.from--
		}
		if s.to < len(line) && scan.IsEscaped(line, s.to) {
			s.to++
		}
	}
}

// A stringTracker tells, for positions in their order, whether each lies in one of a line's strings.
type stringTracker struct {
	line   []byte
	at     int
	inside bool
}

func (t *stringTracker) isInside(at int) bool {
	for ; t.at < at; t.at++ {
		t.inside = t.inside != (t.line[t.at] == '"' && !scan.IsEscaped(t.line, t.at))
	}
	return t.inside
}
