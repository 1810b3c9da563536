package pattern

import (
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
)

// An Outline is what an expression's syntax tells of its matches.
type Outline struct {
	// Every match holds each of the Hints. The rarest is first.
	Hints []Hint
	// Words are the runs of letters that the expression spells out, in lower case.
	Words []string
	// Literals are all the texts that it spells out.
	Literals []string

	alphabet  Alphabet // a match has no other bytes
	minLength int      // nor fewer
}

// HasLiteral reports whether the expression spells out a text.
func (o *Outline) HasLiteral(text string) bool {
	return slices.ContainsFunc(o.Literals, func(literal string) bool { return strings.Contains(literal, text) })
}

// MayHold reports whether a match could hold a byte.
func (o *Outline) MayHold(c byte) bool { return o.alphabet[c] }

// MayMatchInNumber is false only if no whole number holds a match.
func (o *Outline) MayMatchInNumber() bool {
	fitsNumber := func(s sequence) bool {
		// Only the first place can be the sign.
		return !slices.ContainsFunc(s[1:], func(c class) bool { return !strings.ContainsAny(c.members, "0123456789") })
	}
	return !slices.ContainsFunc(o.Hints, func(h Hint) bool { return !slices.ContainsFunc(h, fitsNumber) })
}

func outlineOf(tree *syntax.Regexp) Outline {
	o := Outline{Hints: shapeOf(tree).hints, minLength: minLengthOf(tree)}
	o.collect(tree)
	for _, literal := range o.Literals {
		for word := range strings.FieldsFuncSeq(strings.ToLower(literal), func(c rune) bool { return !unicode.IsLetter(c) }) {
			if len(word) > 1 {
				o.Words = append(o.Words, word)
			}
		}
	}
	slices.Sort(o.Words)
	o.Words = slices.Compact(o.Words)
	return o
}

// collect fills in the alphabet and the literals.
func (o *Outline) collect(tree *syntax.Regexp) {
	switch tree.Op {
	case syntax.OpLiteral:
		o.Literals = append(o.Literals, string(tree.Rune))
		for _, c := range tree.Rune {
			for _, form := range formsOf(c, tree.Flags) {
				o.alphabet.add(form, form)
			}
		}
	case syntax.OpCharClass:
		for pair := range slices.Chunk(tree.Rune, 2) {
			o.alphabet.add(pair[0], pair[1])
		}
	case syntax.OpAnyChar:
		o.alphabet.add(0, unicode.MaxRune)
	case syntax.OpAnyCharNotNL:
		o.alphabet.add(0, '\n'-1)
		o.alphabet.add('\n'+1, unicode.MaxRune)
	default:
		for _, sub := range tree.Sub {
			o.collect(sub)
		}
	}
}

// formsOf lists the characters that one in a literal matches.
func formsOf(c rune, flags syntax.Flags) []rune {
	forms := []rune{c}
	for other := unicode.SimpleFold(c); flags&syntax.FoldCase != 0 && other != c; other = unicode.SimpleFold(other) {
		forms = append(forms, other)
	}
	return forms
}

func minLengthOf(tree *syntax.Regexp) (length int) {
	switch tree.Op {
	case syntax.OpLiteral:
		return len(tree.Rune)
	case syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return 1
	case syntax.OpCapture, syntax.OpPlus:
		return minLengthOf(tree.Sub[0])
	case syntax.OpRepeat:
		return tree.Min * minLengthOf(tree.Sub[0])
	case syntax.OpConcat:
		for _, sub := range tree.Sub {
			length += minLengthOf(sub)
		}
		return length
	case syntax.OpAlternate:
		length = minLengthOf(tree.Sub[0])
		for _, sub := range tree.Sub[1:] {
			length = min(length, minLengthOf(sub))
		}
		return length
	default:
		return 0
	}
}
