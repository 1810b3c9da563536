package mask

import (
	"bytes"
	"slices"

	"datadoglogs/plugin/internal/entry/pattern"
)

// secretGroup names the part of a match that is hidden. Without such a group, all of it is.
const secretGroup = "secret"

// ForPattern finds a user's pattern in text, and in the members of a map as they would be written in a line.
func ForPattern(p *pattern.Pattern) Finder {
	f := Finder{inText: func(s *search, text []byte) { s.addMatches(p, text, nil) }, crossesTokens: true, inSmallNumbers: p.MayMatchInNumber()}
	if len(p.Hints) > 0 {
		f.hint = p.Hints[0]
	}
	isForJSON := p.HasLiteral(`"`)
	if len(p.Words) == 0 && !isForJSON {
		// It cannot name a key, and would match one only by chance.
		return f
	}
	f.inMember = func(s *search, key, value []byte) { s.addMemberMatches(p, key, value) }
	f.names = func(key []byte) bool {
		return isForJSON || slices.ContainsFunc(p.Words, func(word string) bool { return indexFold(key, word) >= 0 })
	}
	if words := pattern.WordHint(p.Words); words != nil && f.hint != nil {
		f.hint = slices.Concat(f.hint, words)
	} else {
		f.hint = nil
	}
	return f
}

// indexFold finds a word in any letter case.
func indexFold(text []byte, word string) int {
	first := word[0] | 0x20
	for at := 0; at+len(word) <= len(text); at++ {
		if (text[at]|0x20 == first || first >= 0x80) && bytes.EqualFold(text[at:at+len(word)], []byte(word)) {
			return at
		}
	}
	return -1
}

func secretIn(p *pattern.Pattern, match []int) span {
	secret := span{from: -1}
	for group, name := range p.GroupNames() {
		if name == secretGroup && match[2*group] >= 0 {
			if secret.from < 0 {
				secret.from = match[2*group]
			}
			secret.to = max(secret.to, match[2*group+1])
		}
	}
	if secret.from < 0 {
		return span{from: match[0], to: match[1]}
	}
	return secret
}

func (s *search) addMatches(p *pattern.Pattern, text []byte, isSecret func(text []byte, found span) bool) {
	searched := 0
	finished := p.Each(text, &s.budget, func(match []int) {
		searched = match[1]
		if found := secretIn(p, match); found.from < found.to && (isSecret == nil || isSecret(text, found)) {
			s.spans = append(s.spans, found)
		}
	})
	if !finished && searched < len(text) {
		s.spans = append(s.spans, span{from: searched, to: len(text)})
	}
}

// memberForms are the ways in which loggers write a key and its value.
var memberForms = [...]struct{ beforeKey, beforeValue, afterValue string }{
	{`"`, `":"`, `"`},
	{`"`, `": "`, `"`},
	{`"`, `":`, ``},
	{`"`, `": `, ``},
	{``, `=`, ``},
	{``, `="`, `"`},
	{``, `: `, ``},
}

// addMemberMatches hides a value if a match runs from its key into it.
func (s *search) addMemberMatches(p *pattern.Pattern, key, value []byte) {
	before := len(s.spans)
	for _, form := range &memberForms {
		line := s.form[:0]
		line = append(line, form.beforeKey...)
		line = append(line, key...)
		line = append(line, form.beforeValue...)
		start := len(line)
		line = append(line, value...)
		end := len(line)
		line = append(line, form.afterValue...)
		s.form = line

		finished := p.Each(line, &s.budget, func(match []int) {
			if match[0] >= start || match[1] <= start {
				return
			}
			secret := secretIn(p, match)
			if match[1] < end {
				// A space or a quote in the value has ended the match, but not the secret.
				secret.to = end
			}
			if secret.to > start && secret.from < min(secret.to, end) {
				s.spans = append(s.spans, span{from: max(secret.from, start) - start, to: min(secret.to, end) - start})
			}
		})
		if !finished {
			s.spans = append(s.spans, span{to: len(value)})
		}
		if len(s.spans) > before {
			return
		}
	}
}
