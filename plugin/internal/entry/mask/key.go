package mask

import (
	"bytes"
	"regexp"

	"datadoglogs/plugin/internal/entry/pattern"
	"datadoglogs/plugin/internal/entry/scan"
)

var wordBytes = pattern.AlphabetOf("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")

// ForKey finds the values of a name, in any letter case: in a map, and in text as
// name=value, name: value and "name":"value". The name must not be the end of a longer word.
func ForKey(name string) Finder {
	return Finder{
		hint: pattern.WordHint([]string{name}),
		names: func(key []byte) bool {
			key = bytes.TrimSuffix(key, []byte("]"))
			at := len(key) - len(name)
			return at >= 0 && startsWord(key, at) && indexFold(key[at:], name) == 0
		},
		inMember: func(s *search, _, value []byte) { s.spans = append(s.spans, span{to: len(value)}) },
		inText: func(s *search, text []byte) {
			for from := 0; ; {
				next := indexFold(text[from:], name)
				if next < 0 {
					return
				}
				start := from + next
				from = start + len(name)
				if !startsWord(text, start) {
					continue
				}
				if value := valueAfter(text, start, from); value.from < value.to {
					s.spans = append(s.spans, value)
					from = value.to
				}
			}
		},
	}
}

func startsWord(text []byte, at int) bool { return at == 0 || !wordBytes[text[at-1]] }

// valueAfter is empty unless a separator and a value follow the name. It rather hides too much than too little.
func valueAfter(text []byte, nameStart, nameEnd int) span {
	rest := text[nameEnd:]
	isQuotedName := len(rest) > 0 && isQuote(rest[0])
	rest = bytes.TrimLeft(bytes.TrimLeft(rest, "\"'`]"), " \t")
	if len(rest) == 0 || rest[0] != '=' && rest[0] != ':' {
		return span{}
	}
	separator := rest[0]
	rest = bytes.TrimLeft(bytes.TrimLeft(rest[1:], "=>"), " \t") // Ruby and PHP write =>
	if bytes.HasPrefix(rest, []byte("\n ")) || bytes.HasPrefix(rest, []byte("\n\t")) {
		rest = bytes.TrimLeft(rest, "\n \t")
	}
	from := len(text) - len(rest)
	head := rest[:min(len(rest), len(`Optional("`))]

	ends := " \t\r\n"
	switch {
	case len(rest) == 0:
		return span{}
	case isQuote(rest[0]):
		return span{from: from + 1, to: closingQuote(text, from)}
	case wrapsQuote.Match(head):
		opening := from + len(wrapsQuote.Find(head)) - 1
		return span{from: opening + 1, to: closingQuote(text, opening)}
	case startsScheme.Match(head):
		rest = rest[len(startsScheme.Find(head)):]
	case rest[0] == '{' || rest[0] == '[':
		return span{from: from, to: scan.ValueEnd(text, from)}
	case isQuotedName:
		ends += ",}"
	case separator == ':':
		ends = "\r\n" // as in a header, whose value may hold spaces
	case nameStart > 0 && (text[nameStart-1] == '?' || text[nameStart-1] == '&'):
		ends += "&"
	}
	if length := bytes.IndexAny(rest, ends); length >= 0 {
		return span{from: from, to: len(text) - len(rest) + length}
	}
	return span{from: from, to: len(text)}
}

var (
	wrapsQuote   = regexp.MustCompile(`^(?:[bru]|\w+\()["']`) // as in b'text' and Some("text")
	startsScheme = regexp.MustCompile(`^(?i:bearer|basic|token) `)
)

func isQuote(c byte) bool { return c == '"' || c == '\'' || c == '`' }

func closingQuote(text []byte, opening int) int {
	for at := opening + 1; at < len(text); at++ {
		switch text[at] {
		case '\\':
			at++
		case text[opening]:
			// SQL and CSV double a quote inside a text.
			if at == opening+1 || at+1 == len(text) || text[at+1] != text[opening] {
				return at
			}
			at++
		}
	}
	return len(text)
}
