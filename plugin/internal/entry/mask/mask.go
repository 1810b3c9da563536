// Package mask replaces secrets in text, and in the strings of a MessagePack value.
package mask

import (
	"slices"

	"github.com/tinylib/msgp/msgp"

	"datadoglogs/plugin/internal/entry/packed"
	"datadoglogs/plugin/internal/entry/scan"
)

// Placeholder stands where a secret was.
const Placeholder = "[REDACTED]"

// A Finder adds the places of one kind of secret.
type Finder func(spans []span, text []byte) []span

type span struct{ from, to int }

// Finder finds the pattern's matches, or their first groups.
func (p *Pattern) Finder() Finder { return p.appendSpans }

// A Masker serves one goroutine.
type Masker struct {
	finders                           []Finder
	spans                             []span
	masked, view, unescaped, unquoted []byte
}

// New returns nil if there is nothing to find.
func New(finders []Finder) *Masker {
	if len(finders) == 0 {
		return nil
	}
	return &Masker{finders: finders}
}

// Text is a Replacer. Each finder sees the text as it came, so that one
// placeholder cannot hide a longer secret from the next.
func (m *Masker) Text(text []byte) (masked []byte, changed bool) {
	m.spans = m.spans[:0]
	isJSON := scan.AsObject(text) != nil
	m.findInText(text, m.finders...)
	if isJSON {
		if plain := inJSON.decode(text, &m.unescaped); len(plain) < len(text) && len(m.spans) == 0 {
			m.findInText(plain, m.finders...)
		}
		if len(m.spans) > 0 {
			m.spans = m.spans[:0]
			for _, find := range m.finders {
				m.findInJSON(find, text)
			}
		}
	}
	if len(m.spans) == 0 {
		return text, false
	}
	return m.replace(text, isJSON), true
}

// findInText looks at a text as it is, and without a URL's escapes.
func (m *Masker) findInText(text []byte, finders ...Finder) {
	for _, find := range finders {
		m.spans = find(m.spans, text)
	}
	if plain := inURL.decode(text, &m.unquoted); len(plain) < len(text) {
		before := len(m.spans)
		for _, find := range finders {
			m.spans = find(m.spans, plain)
		}
		inURL.restore(m.spans[before:], text)
	}
}

var numberBytes = alphabetOf("0123456789+-.eE")

// replace puts a string in the place of a whole number in JSON.
func (m *Masker) replace(text []byte, isJSON bool) []byte {
	slices.SortFunc(m.spans, func(a, b span) int { return a.from - b.from })
	m.masked = m.masked[:0]
	copied, strings := 0, stringTracker{line: text}
	for i := 0; i < len(m.spans); {
		s := m.spans[i]
		for i++; i < len(m.spans) && m.spans[i].from < s.to; i++ {
			s.to = max(s.to, m.spans[i].to)
		}
		placeholder := Placeholder
		if isJSON && !strings.isInside(s.from) && !strings.isInside(s.to) {
			placeholder = `"` + Placeholder + `"`
			for s.from > copied && numberBytes[text[s.from-1]] {
				s.from--
			}
			for s.to < len(text) && numberBytes[text[s.to]] && (i == len(m.spans) || s.to < m.spans[i].from) {
				s.to++
			}
		}
		m.masked, copied = append(append(m.masked, text[copied:s.from]...), placeholder...), s.to
	}
	m.masked = append(m.masked, text[copied:]...)
	return m.masked
}

// A Replacer returns a text that is valid until its next call.
type Replacer interface {
	Text(text []byte) (masked []byte, changed bool)
}

// Value masks all in a value that will be sent as text: strings, keys, binary
// data and extensions, at any depth. The value must be whole, and stand alone.
// If anything changes, the result is built in the buffer. Only an Echo sees numbers.
func Value(r Replacer, value packed.Value, buffer *[]byte) (masked packed.Value, changed bool) {
	out, copied := (*buffer)[:0], 0
	echo, _ := r.(*Echo)
	for p := value; len(p) > 0; {
		text, rest := p.Token()
		replaced := false
		if len(text) > 0 {
			text, replaced = r.Text(text)
		} else if echo != nil && echo.hidesNumber(p) {
			text, replaced = []byte(Placeholder), true
		}
		if replaced {
			out = msgp.AppendStringFromBytes(append(out, value[copied:len(value)-len(p)]...), text)
			copied = len(value) - len(rest)
		}
		p = rest
	}
	if copied == 0 {
		return value, false
	}
	out = append(out, value[copied:]...)
	*buffer = out
	return out, true
}
