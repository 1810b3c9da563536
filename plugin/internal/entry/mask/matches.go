package mask

import (
	"bytes"
	"iter"
	"slices"
	"unicode/utf8"
)

// MostReadings is how often a text is read for a pattern's matches. One search is
// linear, but may go far past its match: \d.*x|\d reads to the end for each digit.
const MostReadings = 16

// Matches yields what FindAllSubmatchIndex returns, in about so many readings, at least
// two. If that is not enough, the rest of the text is the last match, with no groups.
func (p *Pattern) Matches(text []byte, readings int) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		// Half go to searches that are faster, and cannot be measured.
		half := readings / 2
		first := p.FindAllSubmatchIndex(text, half)
		for _, match := range first {
			if !yield(match) {
				return
			}
		}
		if len(first) < half {
			return
		}
		end := first[len(first)-1][1]
		for at, allowed := end, half*len(text); ; {
			if allowed < 0 {
				yield(append([]int{end, len(text)}, slices.Repeat([]int{-1}, 2*p.NumSubexp())...))
				return
			}
			match, read := p.matchFrom(text, at)
			if allowed -= read; match == nil {
				return
			}
			// As in regexp, an empty match right after another does not count.
			if match[1] > end && !yield(match) {
				return
			}
			if at, end = match[1], match[1]; match[0] == end {
				_, size := utf8.DecodeRune(text[end:])
				if at += size; size == 0 {
					return
				}
			}
		}
	}
}

// lookAround is the bytes that a search reads beside even the shortest match.
const lookAround = 16

// matchFrom starts a character early, so that \b and ^ hold as in the whole
// text. Only a reader tells how far a search went.
func (p *Pattern) matchFrom(text []byte, at int) (match []int, read int) {
	_, size := utf8.DecodeLastRune(text[:at])
	at -= size
	reader := bytes.NewReader(text[at:])
	if match = p.afterAnyCharacter().FindReaderSubmatchIndex(reader); match != nil {
		match = match[2:]
	}
	for i := range match {
		if match[i] >= 0 {
			match[i] += at
		}
	}
	return match, max(len(text)-at-reader.Len()-lookAround, 0)
}
