package mask

import (
	"bytes"
	"iter"
	"slices"
	"unicode/utf8"
)

// One search is linear, but may read far past its match: \d.*x|\d reads to the end for each digit.
// So many searches are free, and the others may read the text so many times together.
const mostReadings = 8

// Matches yields what FindAllSubmatchIndex returns, in linear time. Where that
// would be exceeded, the rest of the text is the last match, with no groups.
func (p *Pattern) Matches(text []byte) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		first := p.FindAllSubmatchIndex(text, mostReadings)
		for _, match := range first {
			if !yield(match) {
				return
			}
		}
		if len(first) < mostReadings {
			return
		}
		end := first[len(first)-1][1]
		for at, allowed := end, mostReadings*len(text); ; {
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
	return match, len(text) - at - reader.Len()
}
