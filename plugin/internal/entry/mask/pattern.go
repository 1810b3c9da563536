package mask

import (
	"bytes"
	"iter"
	"regexp"
	"regexp/syntax"
	"sync"
)

// A Pattern is a regular expression that is run only where it could match.
// Any goroutine may use it.
type Pattern struct {
	*regexp.Regexp
	outline
	afterAnyCharacter func() *regexp.Regexp
}

// Compile takes Go's syntax.
func Compile(expression string) (*Pattern, error) {
	tree, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return nil, err
	}
	compiled, err := regexp.Compile(expression)
	if err != nil {
		return nil, err
	}
	// Few patterns ever need it, but a tree at the parser's limits must fail now.
	later := `(?s:.)(` + tree.String() + `)`
	_, err = syntax.Parse(later, syntax.Perl)
	return &Pattern{compiled, outlineOf(tree), sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(later) })}, err
}

// Size estimates the instructions of an expression without compiling it. The
// memory that it takes, and the time for each byte, grow with that.
func Size(expression string) (int, error) {
	tree, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return 0, err
	}
	return sizeOf(tree), nil
}

func sizeOf(tree *syntax.Regexp) int {
	size := 1
	if tree.Op == syntax.OpLiteral {
		size = len(tree.Rune)
	}
	for _, sub := range tree.Sub {
		size += sizeOf(sub)
	}
	if tree.Op == syntax.OpRepeat {
		size *= max(tree.Min, tree.Max, 1)
	}
	return size
}

// windows yields the parts of a text in which the pattern could match, each with
// its offset. They are the long enough runs of its alphabet, with a byte on each
// side. No match can take in those two, so \b, ^ and $ hold as in the whole text.
func (p *Pattern) windows(text []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		if p.least == 0 {
			yield(0, text)
			return
		}
		for from, to := p.alphabet.run(text, 0, p.least); from < to; from, to = p.alphabet.run(text, to, p.least) {
			start := max(from-1, 0)
			if window := text[start:min(to+1, len(text))]; (len(window) == len(text) || p.holdsLiterals(window)) && !yield(start, window) {
				return
			}
		}
	}
}

func (p *Pattern) rulesOut(text []byte) bool { return len(text) < p.least || !p.holdsLiterals(text) }

func (p *Pattern) holdsLiterals(text []byte) bool {
choices:
	for _, choice := range p.literals {
		for i := range choice {
			if choice[i].in(text) {
				continue choices
			}
		}
		return false
	}
	return true
}

// Match is regexp's, and faster where few texts match.
func (p *Pattern) Match(text []byte) bool {
	if p.rulesOut(text) {
		return false
	}
	for _, window := range p.windows(text) {
		if p.Regexp.Match(window) {
			return true
		}
	}
	return false
}

// appendSpans adds each match, or its first group if that took part in it.
func (p *Pattern) appendSpans(spans []span, text []byte) []span {
	if p.rulesOut(text) {
		return spans
	}
	for offset, window := range p.windows(text) {
		for match := range p.Matches(window, MostReadings) {
			if len(match) > 2 && match[2] >= 0 {
				match = match[2:]
			}
			if match[0] < match[1] {
				spans = append(spans, span{offset + match[0], offset + match[1]})
			}
		}
	}
	return spans
}

// An alphabet is a set of bytes.
type alphabet [256]bool

// run finds the next whole run of at least so many bytes, or returns an empty
// one. It looks at the far end first, so most bytes of a text are never read.
func (a *alphabet) run(text []byte, from, least int) (start, end int) {
	for known := from; from+least <= len(text); {
		end, at := from+least, from+least-1
		for at >= known && a[text[at]] {
			at--
		}
		if at >= known {
			from, known = at+1, end
			continue
		}
		for end < len(text) && a[text[end]] {
			end++
		}
		return from, end
	}
	return 0, 0
}

// A literal is a text that a match must hold.
type literal struct {
	text []byte
	fold bool // in any letter case; the text is then ASCII
	rare int  // the position of a byte that logs seldom hold
}

// in looks for the rare byte, where bytes.Index would look for the first.
func (l *literal) in(text []byte) bool {
	const lower = 'a' - 'A'
	return l.around(text, l.text[l.rare]) || l.fold && l.around(text, l.text[l.rare]^lower)
}

func (l *literal) around(text []byte, rare byte) bool {
	for at := l.rare; at < len(text); at++ {
		next := bytes.IndexByte(text[at:], rare)
		if next < 0 {
			break
		}
		at += next
		if rest := text[at-l.rare:]; bytes.HasPrefix(rest, l.text) || l.fold && bytes.EqualFold(rest[:min(len(rest), len(l.text))], l.text) {
			return true
		}
	}
	return false
}
