// Package mask replaces secrets in text, and in a MessagePack value.
package mask

import (
	"cmp"
	"slices"
	"time"

	"datadoglogs/plugin/internal/entry/pattern"
	"datadoglogs/plugin/internal/entry/scan"
)

// Placeholder stands where a secret was.
const Placeholder = "[REDACTED]"

// A text may take this long to search. Past that, the rest of it is masked.
const timePerText, timePerByte = 100 * time.Millisecond, 2 * time.Microsecond

// A Finder finds one kind of secret. Its functions add spans to the search.
type Finder struct {
	// hint is held by a text, or by its key, wherever there is something to find. It may be nil.
	hint   pattern.Hint
	inText func(s *search, text []byte)

	// The rest are optional.
	spares         func(key []byte) bool // nothing under that key is a secret
	names          func(key []byte) bool // inMember is worth trying
	inMember       func(s *search, key, value []byte)
	inSmallNumbers bool // it may find something in a number that is shorter than a card's
	crossesTokens  bool // a match may take in several of a JSON line's keys and values
}

// A span is the place of a secret.
type span struct {
	from, to int
	quote    string // goes around the placeholder, where that replaces a whole JSON value
}

// A search gathers the secrets of one text.
type search struct {
	spans  []span
	budget pattern.Budget
	form   []byte
}

// A Masker serves one goroutine.
type Masker struct {
	search
	finders        []Finder
	sieve          *pattern.Sieve // the escapes' hint, and then each finder's
	walker         walker
	inSmallNumbers bool

	decoded        [maxDepth][]byte
	masked, scalar []byte
}

// New returns nil if there is nothing to find.
func New(finders []Finder) *Masker {
	if len(finders) == 0 {
		return nil
	}
	hints := []pattern.Hint{escapeHint}
	for _, f := range finders {
		hints = append(hints, f.hint)
	}
	inSmallNumbers := slices.ContainsFunc(finders, func(f Finder) bool { return f.inSmallNumbers })
	return &Masker{finders: finders, sieve: pattern.NewSieve(hints), inSmallNumbers: inSmallNumbers}
}

var escapeBit = pattern.Bit(0)

func finderBit(position int) uint64 { return pattern.Bit(1 + position) }

// hintsIn also looks through escapes.
func (m *Masker) hintsIn(text []byte) uint64 {
	found := m.sieve.Scan(text)
	all := found
	for depth := 0; found&escapeBit != 0 && depth < maxDepth; depth++ {
		decoded, _ := decodeOnce(text, &m.decoded[depth])
		if len(decoded) == len(text) {
			break
		}
		text = decoded
		found = m.sieve.Scan(text)
		all |= found
	}
	return all
}

// IsHarmlessKey reports whether a key changes nothing about how its value is masked.
func (m *Masker) IsHarmlessKey(key []byte) bool { return m.IsHarmless(key) && !isIDName(key) }

// IsHarmless is a quick test that no finder has anything to do with a text.
func (m *Masker) IsHarmless(text []byte) bool { return m.sieve.Scan(text) == 0 }

// Text returns a text that is valid until the masker's next use.
func (m *Masker) Text(text []byte) (masked []byte, changed bool) { return m.textUnder(nil, 0, text) }

// textUnder masks a value of a map. Each finder sees the text as it came, so that one
// placeholder cannot hide a longer secret from the next.
func (m *Masker) textUnder(key []byte, keyHints uint64, text []byte) (masked []byte, changed bool) {
	hints := keyHints | m.hintsIn(text)
	if hints == 0 {
		return text, false
	}
	m.begin(text)
	for i := range m.finders {
		if hints&finderBit(i) != 0 {
			m.findUnder(&m.finders[i], key, text, 0)
		}
	}
	if len(m.spans) == 0 {
		return text, false
	}
	return m.replace(text), true
}

func (s *search) begin(text []byte) {
	s.spans = s.spans[:0]
	s.budget.Left = timePerText + time.Duration(len(text))*timePerByte
}

func (m *Masker) findUnder(f *Finder, key, text []byte, depth int) {
	if f.spares != nil && f.spares(key) {
		return
	}
	if f.names != nil && len(key) > 0 && len(text) > 0 && f.names(key) {
		f.inMember(&m.search, key, text)
	}
	before := len(m.spans)
	m.findInText(f, text, depth)
	// Python, Go and Node print maps that only look like JSON.
	mayBeInJSON := len(m.spans) > before || f.names != nil
	if mayBeInJSON && depth < maxDepth && scan.AsObject(text) != nil && scan.IsValid(text) {
		m.spans = m.spans[:before]
		m.findInJSON(f, text, depth)
	}
}

// findInText looks at a text as it is, and without its escapes. It may use the buffers from depth on.
func (m *Masker) findInText(f *Finder, text []byte, depth int) {
	f.inText(&m.search, text)
	if depth == maxDepth {
		return
	}
	if decoded, how := decodeOnce(text, &m.decoded[depth]); len(decoded) < len(text) {
		before := len(m.spans)
		m.findInText(f, decoded, depth+1)
		how.restore(m.spans[before:], text)
	}
}

func (m *Masker) replace(text []byte) []byte {
	slices.SortFunc(m.spans, func(a, b span) int { return cmp.Or(a.from-b.from, b.to-a.to, len(b.quote)-len(a.quote)) })
	out := m.masked[:0]
	copied := 0
	for _, s := range m.spans {
		if s.from >= copied {
			out = append(out, text[copied:s.from]...)
			out = append(out, s.quote...)
			out = append(out, Placeholder...)
			out = append(out, s.quote...)
		}
		copied = max(copied, s.to)
	}
	out = append(out, text[copied:]...)
	m.masked = out
	return out
}
