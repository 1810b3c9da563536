package mask

import (
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// An outline is what every match of an expression has, and is cheap to look for.
type outline struct {
	alphabet alphabet    // it has no other bytes
	least    int         // nor fewer
	literals [][]literal // it holds one of each of these, the longest first
}

// Past these numbers, looking for literals costs more than it saves.
const mostChoices, mostLiterals = 3, 16

func outlineOf(tree *syntax.Regexp) (o outline) {
	switch tree.Op {
	case syntax.OpLiteral:
		o.least = len(tree.Rune)
		fold := tree.Flags&syntax.FoldCase != 0
		for _, c := range tree.Rune {
			o.alphabet.add(c, c)
			for other := unicode.SimpleFold(c); fold && other != c; other = unicode.SimpleFold(other) {
				o.alphabet.add(other, other)
			}
		}
		if l := literalOf(string(tree.Rune), fold); len(l.text) > 0 {
			o.literals = [][]literal{{l}}
		}
	case syntax.OpCharClass:
		o.least = 1
		for pair := range slices.Chunk(tree.Rune, 2) {
			o.alphabet.add(pair[0], pair[1])
		}
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		o.least = 1
		o.alphabet.add(0, unicode.MaxRune)
	case syntax.OpCapture, syntax.OpPlus:
		o = outlineOf(tree.Sub[0])
	case syntax.OpStar, syntax.OpQuest, syntax.OpRepeat:
		o = outlineOf(tree.Sub[0])
		if o.least *= tree.Min; tree.Min == 0 {
			o.literals = nil
		}
	case syntax.OpConcat:
		for _, sub := range tree.Sub {
			part := outlineOf(sub)
			o.alphabet.join(&part.alphabet)
			o.least, o.literals = o.least+part.least, append(o.literals, part.literals...)
		}
		slices.SortStableFunc(o.literals, func(a, b []literal) int { return shortest(b) - shortest(a) })
		o.literals = o.literals[:min(len(o.literals), mostChoices)]
	case syntax.OpAlternate:
		o = outlineOfAny(tree.Sub)
	default: // it matches no byte
	}
	return o
}

func outlineOfAny(branches []*syntax.Regexp) (o outline) {
	var choice []literal
	each := true // branch has a literal
	for i, branch := range branches {
		part := outlineOf(branch)
		o.alphabet.join(&part.alphabet)
		if i == 0 || part.least < o.least {
			o.least = part.least
		}
		if each = each && len(part.literals) > 0; each {
			choice = append(choice, part.literals[0]...)
		}
	}
	if each && len(choice) <= mostLiterals {
		o.literals = [][]literal{choice}
	}
	return o
}

func shortest(choice []literal) int {
	return len(slices.MinFunc(choice, func(a, b literal) int { return len(a.text) - len(b.text) }).text)
}

// literalOf keeps the longest piece that can be compared byte by byte. U+FFFD
// also matches invalid UTF-8, and K and S have a third case beyond ASCII.
func literalOf(text string, fold bool) (l literal) {
	for piece := range strings.FieldsFuncSeq(text, func(c rune) bool {
		return c == utf8.RuneError || fold && (c >= utf8.RuneSelf || strings.ContainsRune("KkSs", c))
	}) {
		if len(piece) > len(l.text) {
			l.text = []byte(piece)
		}
	}
	// This is roughly the order in logs. A byte that is not listed is rarer still.
	const commonestFirst = " e0t1aorins2.cd:l-p3u45m/h6789gfb=_vkySxw"
	rarest := -1
	for i, c := range l.text {
		isLetter := unicode.IsLetter(rune(c)) && c < utf8.RuneSelf
		if fold && isLetter {
			c |= 'a' - 'A'
		}
		if rank := uint8(strings.IndexByte(commonestFirst, c)); int(rank) > rarest && (isLetter || !l.fold) || fold && isLetter && !l.fold {
			rarest, l.rare, l.fold = int(rank), i, fold && isLetter
		}
	}
	return l
}

// add takes any character beyond ASCII for all of them.
func (a *alphabet) add(first, last rune) {
	if last >= utf8.RuneSelf {
		first, last = min(first, utf8.RuneSelf), rune(len(a)-1)
	}
	for c := first; c <= last; c++ {
		a[c] = true
	}
}

func (a *alphabet) join(other *alphabet) {
	for c, found := range other {
		a[c] = a[c] || found
	}
}
