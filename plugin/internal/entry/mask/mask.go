// Package mask replaces secrets in text, and in the strings of a MessagePack value.
package mask

import (
	"slices"

	"github.com/tinylib/msgp/msgp"

	"datadoglogs/plugin/internal/entry/packed"
)

// Placeholder stands where a secret was.
const Placeholder = "[REDACTED]"

// A Finder adds the places of one kind of secret.
type Finder func(spans []span, text []byte) []span

type span struct{ from, to int }

// Finder finds the pattern's matches, or their first groups.
func (p *Pattern) Finder() Finder { return p.appendSpans }

// expressions are the built-in masks, but for card.
var expressions = map[string][]string{
	// In a URL, the @ is escaped.
	"email": {`[\w.%+-]+(?:@|%40)(?:[A-Za-z0-9-]+\.)+[A-Za-z]{2,}`},
	"token": {
		`(?i:bearer)(?:[ \t]+|%20)([\w.~+/=-]{8,})`,
		`eyJ[\w-]{5,}\.[\w-]*(?:\.[\w-]*)+`,
		`(?:AKIA|ASIA)[A-Z0-9]{16}`,
		`-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?s:.*?)(?:-----END [A-Z0-9 ]*-----|$)`,
	},
}

// Names lists the built-in masks.
var Names = []string{"card", "email", "token"}

// BuiltIn returns the finders of one of Names.
func BuiltIn(name string) (finders []Finder) {
	if name == "card" {
		return []Finder{appendCards}
	}
	for _, expression := range expressions[name] {
		pattern, _ := Compile(expression) // the tests use each
		finders = append(finders, pattern.Finder())
	}
	return finders
}

// A Masker serves one goroutine.
type Masker struct {
	finders []Finder
	spans   []span
	masked  []byte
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
	for _, find := range m.finders {
		m.spans = find(m.spans, text)
	}
	if len(m.spans) == 0 {
		return text, false
	}
	slices.SortFunc(m.spans, func(a, b span) int { return a.from - b.from })
	m.masked = m.masked[:0]
	copied := 0
	for _, s := range m.spans {
		if s.from >= copied {
			m.masked = append(append(m.masked, text[copied:s.from]...), Placeholder...)
		}
		copied = max(copied, s.to)
	}
	m.masked = append(m.masked, text[copied:]...)
	return m.masked, true
}

// A Replacer returns a text that is valid until its next call.
type Replacer interface {
	Text(text []byte) (masked []byte, changed bool)
}

// Value masks all in a value that will be sent as text: strings, keys, binary
// data and extensions, at any depth. The value must be whole, and stand alone.
// If anything changes, the result is built in the buffer.
func Value(r Replacer, value packed.Value, buffer *[]byte) (masked packed.Value, changed bool) {
	out, copied := (*buffer)[:0], 0
	for p := value; len(p) > 0; {
		text, rest := p.Token()
		if len(text) > 0 {
			if text, replaced := r.Text(text); replaced {
				out = msgp.AppendStringFromBytes(append(out, value[copied:len(value)-len(p)]...), text)
				copied = len(value) - len(rest)
			}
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
