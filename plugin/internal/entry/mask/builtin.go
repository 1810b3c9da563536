package mask

import (
	"bytes"
	"encoding/base64"
	"regexp"
	"unicode"
	"unicode/utf8"

	"datadoglogs/plugin/internal/entry/pattern"
)

// Names lists the built-in masks.
var Names = []string{"card", "email", "token"}

// BuiltIn returns the finders of one of Names.
func BuiltIn(name string) []Finder {
	switch name {
	case "card":
		return []Finder{cards}
	case "email":
		return []Finder{finderOf(`[\w\p{Latin}.%+-]+@(?:[\p{Latin}0-9-]+\.)+[A-Za-z]{2,}`, isEmail)}
	case "token":
		return []Finder{
			finderOf(`(?i:bearer)[ \t]+["']?(?P<secret>[\w.~+/=|-]{8,})`, isBearerToken),
			finderOf(`(?i:basic) +(?P<secret>[A-Za-z0-9+/]{4,}={0,2})`, isBasicCredentials),
			// A password may hold a slash. With only digits before that, it is a port and a path.
			finderOf(`://[^\s/:"[]*:(?P<secret>[^\s/"]+|\d*[^\s/"\d@][^\s"@]*)@`, nil),
			finderOf(`[?&#;](?:[\w.-]*(?i:token|apikey|api[_-]key|secret|password|signature)|sig|pwd)=(?P<secret>[^\s&#"']+)`, nil),
			finderOf(`eyJ[\w-]{5,}\.[\w-]*(?:\.[\w-]*)+`, nil),
			finderOf(`A[KS]IA[A-Z0-9]{16}`, nil),
			finderOf(`-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?s:.*?)(?:-----END [A-Z0-9 ]*-----|$)`, nil),
		}
	}
	return nil
}

// finderOf hides the matches that pass a test, or all if that is nil.
func finderOf(expression string, isSecret func(text []byte, found span) bool) Finder {
	p := pattern.MustCompile(expression)
	return Finder{hint: p.Hints[0], inText: func(s *search, text []byte) { s.addMatches(p, text, isSecret) }}
}

var (
	// Git's addresses, images for dense screens and systemd's units look like e-mail addresses.
	notEmail = regexp.MustCompile(`^git@|\.(?:png|jpe?g|gif|svg|webp|service|socket|slice|scope|timer|mount)$`)
	// Firefox and Safari write a stack frame as save@app.js:7:3.
	stackFrame = regexp.MustCompile(`^[^@]*@[^:]*\.(?:[cm]?js|jsx|tsx?|bundle|jsbundle|html|vue):\d`)
)

func isEmail(text []byte, found span) bool {
	withLine := text[found.from:min(found.to+len(":1"), len(text))]
	return !notEmail.Match(text[found.from:found.to]) && !stackFrame.Match(withLine)
}

var followsBearerInProse = regexp.MustCompile(`^(?i:authentication|authorization|credentials)\.?$`)

func isBearerToken(text []byte, found span) bool {
	return !followsBearerInProse.Match(text[found.from:found.to])
}

// isBasicCredentials looks for user:password in Base64, since "basic" is also a word.
func isBasicCredentials(text []byte, found span) bool {
	decoded, err := base64.RawStdEncoding.AppendDecode(nil, bytes.TrimRight(text[found.from:found.to], "="))
	decoded = bytes.TrimSpace(decoded)
	return err == nil && bytes.ContainsRune(decoded, ':') && utf8.Valid(decoded) && !bytes.ContainsFunc(decoded, unicode.IsControl)
}
