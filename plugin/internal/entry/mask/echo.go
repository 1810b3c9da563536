package mask

import (
	"bytes"
	"iter"
	"math"
	"strconv"

	"datadoglogs/plugin/internal/entry/packed"
	"datadoglogs/plugin/internal/entry/pattern"
)

// An Echo finds the values that were parsed from a line that is masked. A pattern such as
// `with (\S+)` matches the line, and not the value on its own. So a value is hidden if it
// has a word that the masks took out of the line. That needs no knowledge of the parser.
type Echo struct {
	lines  []maskedLine
	walker walker
}

// A maskedLine counts its words before and after masking.
type maskedLine map[string]occurrences

type occurrences struct{ before, after int }

// NewEcho takes a line that a record may have been parsed from.
func NewEcho(line, masked []byte) *Echo {
	e := &Echo{}
	// A parser may or may not have decoded the escapes.
	if plain := inJSON.decode(line, new([]byte)); len(plain) < len(line) {
		e.count(plain, inJSON.decode(masked, new([]byte)))
	}
	e.count(line, masked)
	return e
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

// Value replaces each such string or number in a value, in a new copy.
func (e *Echo) Value(value packed.Value) (masked packed.Value, changed bool) {
	return e.walker.rewrite(nil, value, new([]byte), func(_ []byte, p packed.Value, isKey bool) ([]byte, bool) {
		return []byte(Placeholder), !isKey && e.hidesScalar(p)
	})
}

// Touches reports whether a value has any such string, number or key.
func (e *Echo) Touches(value packed.Value) bool {
	for p := value; len(p) > 0; _, p = p.Token() {
		if e.hidesScalar(p) {
			return true
		}
	}
	return false
}

func (e *Echo) hidesScalar(p packed.Value) bool {
	if n, isNumber := p.Number(); isNumber {
		return e.hides([]byte(formatNumber(n)))
	}
	text, _ := p.Token()
	return e.hides(text)
}

// A secret may also stand in the line as something else, as when a password is the user's
// name. Values shorter than this do so by chance, and are kept.
const minRepeatedLength = 4

func (e *Echo) hides(value []byte) bool {
	for _, line := range e.lines {
		words, thinned := 0, 0
		for word := range wordsOf(value) {
			count := line[word]
			if count.after == 0 && count.before > 0 {
				return true
			}
			words++
			if count.after < count.before {
				thinned++
			}
		}
		if words > 0 && thinned == words && len(value) >= minRepeatedLength {
			return true
		}
	}
	return false
}

// separators leave an address or a host's name whole, so that shop is not taken for part of bob@shop.com.
var separators = pattern.AlphabetOf(" \t\r\n\"'=:,;&[]{}()<>|/?")

// wordsOf gives each number in one spelling, as a parser keeps only its value.
func wordsOf(text []byte) iter.Seq[string] {
	return func(yield func(string) bool) {
		for field := range bytes.FieldsFuncSeq(text, func(c rune) bool { return c < 0x80 && separators[c] }) {
			word := string(bytes.TrimRight(field, "."))
			if isDigit(field, 0) || field[0] == '-' {
				if n, err := strconv.ParseFloat(word, 64); err == nil {
					word = formatNumber(n)
				}
			}
			if word != "" && !yield(word) {
				return
			}
		}
	}
}

func formatNumber(n float64) string { return strconv.FormatFloat(math.Abs(n), 'f', -1, 64) }
