package pattern

import "unicode/utf8"

// An Alphabet is a set of bytes.
type Alphabet [256]bool

// AlphabetOf holds each byte of a text.
func AlphabetOf(members string) (a Alphabet) {
	for _, c := range []byte(members) {
		a[c] = true
	}
	return a
}

// add takes any character beyond ASCII for all of them.
func (a *Alphabet) add(first, last rune) {
	if last >= utf8.RuneSelf {
		first = min(first, utf8.RuneSelf)
		last = rune(len(a) - 1)
	}
	for c := first; c <= last; c++ {
		a[c] = true
	}
}

// Run finds the next whole run of at least minLength bytes, or returns an empty
// one. It looks at the far end first, so most bytes of a text are never read.
func (a *Alphabet) Run(text []byte, from, minLength int) (start, end int) {
	for known := from; from+minLength <= len(text); {
		end := from + minLength
		at := end - 1
		for at >= known && a[text[at]] {
			at--
		}
		if at >= known {
			from = at + 1
			known = end
			continue
		}
		for end < len(text) && a[text[end]] {
			end++
		}
		return from, end
	}
	return 0, 0
}
