// Package pattern runs regular expressions on logs: only where they could match, and
// within a time limit. The section's masks and a pod's rules both use it.
package pattern

import (
	"iter"
	"regexp"
	"regexp/syntax"
	"sync"
)

// A Pattern is a compiled expression. Any goroutine may use it.
type Pattern struct {
	Outline
	regexp *regexp.Regexp
	sieve  *Sieve // of Outline.Hints
	weight int    // the steps that one byte may take

	// afterAnyCharacter is nil for an expression that is nested as deeply as Go allows.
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
	p := &Pattern{Outline: outlineOf(tree), regexp: compiled}
	p.sieve = NewSieve(p.Hints)
	// Each step also copies the places of all groups.
	p.weight = sizeOf(tree) * (1 + compiled.NumSubexp()/16)
	p.afterAnyCharacter = sync.OnceValue(func() *regexp.Regexp {
		longer, _ := regexp.Compile(`(?s:.)(` + tree.String() + `)`)
		return longer
	})
	return p, nil
}

// MustCompile is for the plugin's own expressions.
func MustCompile(expression string) *Pattern {
	p, err := Compile(expression)
	if err != nil {
		panic(err)
	}
	return p
}

// Size estimates the instructions of an expression without compiling it. Its memory grows with that.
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

// GroupNames has a name, or an empty string, for the whole match and then for each group.
func (p *Pattern) GroupNames() []string { return p.regexp.SubexpNames() }

// Expand appends a template, with $1 and $name filled in from a match.
func (p *Pattern) Expand(dst, template, text []byte, match []int) []byte {
	return p.regexp.Expand(dst, template, text, match)
}

// MayMatch is false only for a text that holds no match.
func (p *Pattern) MayMatch(text []byte) bool {
	all := uint64(1)<<len(p.Hints) - 1
	return len(text) >= p.minLength && p.sieve.Scan(text)&all == all
}

// windows yields the parts of a text in which the pattern could match, each with
// its offset. They are the long enough runs of its alphabet, with a byte on each
// side. No match can take in those two, so \b, ^ and $ hold as in the whole text.
func (p *Pattern) windows(text []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		if !p.MayMatch(text) {
			return
		}
		if p.minLength == 0 {
			yield(0, text)
			return
		}
		for from, to := p.alphabet.Run(text, 0, p.minLength); from < to; from, to = p.alphabet.Run(text, to, p.minLength) {
			start := max(from-1, 0)
			window := text[start:min(to+1, len(text))]
			if (len(window) == len(text) || p.MayMatch(window)) && !yield(start, window) {
				return
			}
		}
	}
}
