package mask

import (
	"bytes"
	"iter"
	"math"
	"strconv"

	"datadoglogs/plugin/internal/entry/packed"
)

// An Echo is a Replacer for the values that were parsed from a line. A pattern
// such as password=\S+ matches the line, and not the value on its own. So a value
// is hidden if it has a word that the masks took out of the line. That needs no
// knowledge of the parser, and takes time in proportion to the record.
type Echo struct {
	inner   Replacer
	applies bool
	lines   []maskedLine
}

// A maskedLine counts its words before and after masking.
type maskedLine map[string]occurrences

type occurrences struct{ before, after int }

// Reset begins a record. Inner masks each value on its own: here if applies is set, and otherwise later.
func (e *Echo) Reset(inner Replacer, applies bool) { *e = Echo{inner: inner, applies: applies} }

// Add takes a line that the record may have been parsed from.
func (e *Echo) Add(line, masked []byte) {
	if bytes.Equal(line, masked) {
		return
	}
	// A parser may or may not have decoded the escapes.
	if plain := inJSON.decode(line, new([]byte)); len(plain) < len(line) {
		e.count(plain, inJSON.decode(masked, new([]byte)))
	}
	e.count(line, masked)
}

func (e *Echo) count(line, masked []byte) {
	words := maskedLine{}
	for word := range wordsOf(line) {
		words[word] = occurrences{before: words[word].before + 1}
	}
	for word := range wordsOf(masked) {
		words[word] = occurrences{words[word].before, words[word].after + 1}
	}
	e.lines = append(e.lines, words)
}

// Text keeps no more of a value than the masked line shows.
func (e *Echo) Text(text []byte) (masked []byte, changed bool) {
	if masked, changed = e.inner.Text(text); e.hides(masked) {
		return []byte(Placeholder), true
	}
	return masked, changed && e.applies
}

func (e *Echo) hidesNumber(value packed.Value) bool {
	n, isNumber := value.Number()
	return isNumber && len(e.lines) > 0 && e.hides([]byte(spell(n)))
}

// A secret may also stand in the line as something else, as when a password is the user's
// name. Values shorter than this do so by chance, and are kept.
const shortestRepeated = 4

func (e *Echo) hides(value []byte) bool {
	for _, line := range e.lines {
		words, thinned := 0, 0
		for word := range wordsOf(value) {
			count := line[word]
			if count.after == 0 && count.before > 0 {
				return true
			}
			if words++; count.after < count.before {
				thinned++
			}
		}
		if words > 0 && thinned == words && len(value) >= shortestRepeated {
			return true
		}
	}
	return false
}

// separators leave an address or a host's name whole, so that shop is not taken for part of bob@shop.com.
var separators = alphabetOf(" \t\r\n\"'=:,;&[]{}()<>|/?")

// wordsOf gives each number in one spelling, as a parser keeps only its value.
func wordsOf(text []byte) iter.Seq[string] {
	return func(yield func(string) bool) {
		for field := range bytes.FieldsFuncSeq(text, func(c rune) bool { return c < 0x80 && separators[c] }) {
			word := string(bytes.TrimRight(field, "."))
			if isDigit(field, 0) || field[0] == '-' {
				if n, err := strconv.ParseFloat(word, 64); err == nil {
					word = spell(n)
				}
			}
			if word != "" && !yield(word) {
				return
			}
		}
	}
}

func spell(n float64) string { return strconv.FormatFloat(math.Abs(n), 'f', -1, 64) }
