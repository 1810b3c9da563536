package mask

import (
	"regexp"
	"slices"
)

// Names lists the built-in masks.
var Names = []string{"card", "email", "token"}

// BuiltIn returns the finders of one of Names.
func BuiltIn(name string) []Finder {
	switch name {
	case "card":
		return []Finder{appendCards}
	case "email":
		// Images for dense screens and systemd's units look like addresses.
		return []Finder{except(`\.(?:png|jpe?g|gif|svg|webp|service|socket|slice|scope|timer|mount)$`,
			finder(`[\w\p{Latin}.%+-]+@(?:[\p{Latin}0-9-]+\.)+[A-Za-z]{2,}`))}
	case "token":
		return []Finder{
			except(`^(?i:authentication|authorization|credentials)\.?$`, finder(`(?i:bearer)[ \t]+([\w.~+/=-]{8,})`)),
			finder(`eyJ[\w-]{5,}\.[\w-]*(?:\.[\w-]*)+`),
			finder(`(?:AKIA|ASIA)[A-Z0-9]{16}`),
			finder(`-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?s:.*?)(?:-----END [A-Z0-9 ]*-----|$)`),
		}
	}
	return nil
}

func finder(expression string) Finder {
	pattern, _ := Compile(expression) // the tests use each
	return pattern.Finder()
}

// except leaves the matches alone in which an expression is found.
func except(expression string, find Finder) Finder {
	harmless := regexp.MustCompile(expression)
	return func(spans []span, text []byte) []span {
		before := len(spans)
		spans = find(spans, text)
		return spans[:before+len(slices.DeleteFunc(spans[before:], func(s span) bool { return harmless.Match(text[s.from:s.to]) }))]
	}
}
