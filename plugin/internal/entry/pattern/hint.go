package pattern

import (
	"cmp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

// A Hint is a few short sequences. A text holds the hint if it holds one of them.
// The hint of `(?i)(pin|pwd)=\S+` is pin= or pwd=, in any letter case.
type Hint []sequence

// A sequence has the bytes that may stand in each of some places in a row.
type sequence []class

type class struct {
	members string
	chance  float64 // that a byte of a log is one of them
}

// Past these limits, looking for hints costs more than it saves.
const (
	maxHints       = 3
	maxSequences   = 16
	maxPlaces      = 9
	maxDraftPlaces = 32 // before a sequence is cut to its rarest part
	rareEnough     = 1e-9
)

// With (?i), k and s also match these two. A sieve takes either for every hint, so that classes need only bytes.
const kelvinSign, longS = '\u212a', '\u017f'

func classOf(members string) class {
	c := class{members: members}
	for _, member := range []byte(members) {
		switch {
		case member == ' ':
			c.chance += 0.1
		case member >= '0' && member <= '9', member >= 'a' && member <= 'z':
			c.chance += 0.025
		case strings.IndexByte(`.:-/_=,"`, member) >= 0:
			c.chance += 0.015
		default:
			c.chance += 0.002
		}
	}
	c.chance = min(c.chance, 1)
	return c
}

func (s sequence) chance() float64 {
	chance := 1.0
	for _, c := range s {
		chance *= c.chance
	}
	return chance
}

// union allows in each place what either sequence does. They have the same length.
func (s sequence) union(other sequence) (both sequence) {
	for i, c := range s {
		members := []byte(c.members + other[i].members)
		slices.Sort(members)
		both = append(both, classOf(string(slices.Compact(members))))
	}
	return both
}

func (h Hint) chance() (chance float64) {
	for _, s := range h {
		chance += s.chance()
	}
	return chance
}

// rarestPart is no longer than it needs to be, as each place takes a bit of the sieve.
func (s sequence) rarestPart() sequence {
	rarest := s[:min(len(s), maxPlaces)]
	for from := 1; from+maxPlaces <= len(s); from++ {
		if part := s[from : from+maxPlaces]; part.chance() <= rarest.chance() {
			rarest = part
		}
	}
	for len(rarest) > 1 && rarest[1:].chance() < rareEnough {
		rarest = rarest[1:]
	}
	return rarest
}

// WordHint is held by each text that has one of the words, in any letter case.
// It is nil if that cannot be told cheaply.
func WordHint(words []string) (hint Hint) {
	for _, word := range words {
		hints := shapeOf(&syntax.Regexp{Op: syntax.OpLiteral, Flags: syntax.FoldCase, Rune: []rune(word)}).hints
		if len(hints) == 0 {
			return nil
		}
		hint = append(hint, hints[0]...)
	}
	return hint
}

// A shape is what is known of a part of an expression.
type shape struct {
	whole Hint // each match is exactly one of these; nil if it can be something else
	hints []Hint
}

// nothing is the shape of a part that matches no byte.
var nothing = shape{whole: Hint{nil}}

func shapeOf(tree *syntax.Regexp) shape { return shapeOfRow(appendParts(nil, tree)) }

// appendParts spells an expression out as parts in a row.
func appendParts(parts []shape, tree *syntax.Regexp) []shape {
	switch tree.Op {
	case syntax.OpLiteral:
		for _, c := range tree.Rune {
			parts = append(parts, shapeOfCharacter(formsOf(c, tree.Flags)))
		}
		return parts
	case syntax.OpCharClass:
		return append(parts, shapeOfClass(tree.Rune))
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL, syntax.OpStar:
		return append(parts, shape{})
	case syntax.OpPlus:
		return appendRepeats(parts, shapeOf(tree.Sub[0]), 1, -1)
	case syntax.OpRepeat:
		return appendRepeats(parts, shapeOf(tree.Sub[0]), tree.Min, tree.Max)
	case syntax.OpQuest:
		return append(parts, shapeOfChoice([]shape{shapeOf(tree.Sub[0]), nothing}))
	case syntax.OpAlternate:
		var branches []shape
		for _, sub := range tree.Sub {
			branches = append(branches, shapeOf(sub))
		}
		return append(parts, shapeOfChoice(branches))
	default: // a group, a row, or an assertion
		for _, sub := range tree.Sub {
			parts = appendParts(parts, sub)
		}
		return parts
	}
}

// appendRepeats knows that the first repeats follow what is before, and that the last lead to what is after.
func appendRepeats(parts []shape, part shape, minCount, maxCount int) []shape {
	certain := slices.Repeat([]shape{part}, min(minCount, maxPlaces))
	parts = append(parts, certain...)
	if maxCount != len(certain) {
		parts = append(parts, shape{})
		parts = append(parts, certain...)
	}
	return parts
}

func shapeOfClass(ranges []rune) shape {
	var forms []rune
	for pair := range slices.Chunk(ranges, 2) {
		if pair[1] >= utf8.RuneSelf && pair[0] != pair[1] {
			return shape{}
		}
		for c := pair[0]; c <= pair[1]; c++ {
			forms = append(forms, c)
		}
	}
	return shapeOfCharacter(forms)
}

func shapeOfCharacter(forms []rune) shape {
	var members []byte
	var whole Hint
	for _, c := range forms {
		switch {
		case c < utf8.RuneSelf:
			members = append(members, byte(c))
		case c == kelvinSign, c == longS:
		case c == utf8.RuneError || len(whole) == 2: // the first also matches invalid UTF-8
			return shape{}
		default:
			whole = append(whole, sequenceOf(string(c)))
		}
	}
	if len(members) > 0 {
		whole = append(whole, sequence{classOf(string(members))})
	}
	return shape{whole: whole}
}

func sequenceOf(text string) (s sequence) {
	for i := range len(text) {
		s = append(s, classOf(text[i:i+1]))
	}
	return s
}

func shapeOfChoice(branches []shape) (choice shape) {
	var whole, hint Hint
	allWhole, allHinted := true, true
	for _, branch := range branches {
		allWhole = allWhole && branch.whole != nil
		allHinted = allHinted && len(branch.hints) > 0
		whole = append(whole, branch.whole...)
		if allHinted {
			hint = append(hint, branch.hints[0]...)
		}
	}
	if allWhole && len(whole) <= maxSequences {
		choice.whole = whole
	}
	if allHinted && len(hint) <= maxSequences {
		choice.hints = []Hint{hint}
	}
	return choice
}

func shapeOfRow(parts []shape) (row shape) {
	draft := nothing.whole
	isWhole := true
	for _, part := range parts {
		if part.whole == nil || len(draft)*len(part.whole) > maxSequences || len(draft[0]) > maxDraftPlaces {
			row.consider(draft)
			draft = nothing.whole
			isWhole = false
		}
		if part.whole != nil {
			draft = followedBy(draft, part.whole)
			continue
		}
		for _, hint := range part.hints {
			row.consider(hint)
		}
	}
	row.consider(draft)
	if isWhole {
		row.whole = draft
	}
	return row
}

func followedBy(firsts, seconds Hint) (joined Hint) {
	for _, first := range firsts {
		for _, second := range seconds {
			joined = append(joined, slices.Concat(first, second))
		}
	}
	return joined
}

// consider keeps the rarest hints.
func (s *shape) consider(draft Hint) {
	var hint Hint
	for _, each := range draft {
		part := each.rarestPart()
		if !slices.ContainsFunc(hint, func(other sequence) bool { return slices.Equal(other, part) }) {
			hint = append(hint, part)
		}
	}
	const common = 0.05
	if hint.chance() < common {
		s.hints = append(s.hints, hint)
		slices.SortStableFunc(s.hints, func(a, b Hint) int { return cmp.Compare(a.chance(), b.chance()) })
		s.hints = s.hints[:min(len(s.hints), maxHints)]
	}
}
