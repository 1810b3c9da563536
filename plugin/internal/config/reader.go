package config

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// A reader reads values as people type them. It gathers errors and goes on with
// the default, so that one start reports them all.
type reader struct {
	values   map[string][]string
	getenv   func(string) string
	errs     []error
	failed   map[string]bool
	warnings []string
}

const emptyValue = "the value is empty; is its environment variable set?"

// nothing holds the ways in which YAML and Go's templates write a missing value.
var nothing = []string{"", "null", "~", "<nil>", "<no value>"}

func newReader(settings []Setting, getenv func(string) string) *reader {
	r := &reader{values: map[string][]string{}, failed: map[string]bool{}, getenv: func(name string) string { return unquote(getenv(name)) }}
	var ignored []string
	isPreview := IsOn(lastValue(settings, "preview"))
	for _, setting := range settings {
		name := strings.ToLower(trim(setting.Key))
		if isPreview && strings.HasPrefix(name, "apikey") {
			continue
		}
		if keys[name].owner == byNobody {
			ignored = append(ignored, name)
		}
		r.add(name, setting)
	}
	if len(ignored) > 0 {
		r.warn("these keys have no effect on this output: %s", strings.Join(ignored, ", "))
	}
	return r
}

func (r *reader) add(name string, setting Setting) {
	value := unquote(setting.Value)
	if name == "mask_pattern" {
		value = unquotePattern(setting.Value)
	}
	isRepeat := r.has(name) && r.values[name][0] != value
	switch k, isKnown := keys[name]; {
	case setting.NotText && name != "routes":
		r.fail(keyForMessage(name), "the value is a YAML map or an empty list; write text, in quotes if it starts with { or [")
	case hasComment(name, trim(setting.Value)):
		r.fail(keyForMessage(name), "a comment after a value is taken as part of it; put the comment on a line of its own, or the value in quotes")
	case !isKnown:
		r.fail(keyForMessage(name), "%s", adviceForUnknown(name))
	case k.owner == byFluentBit:
		// Fluent Bit keeps the last, and only Match can be emptied.
		if value != "" || name == "match" || !r.has(name) {
			r.values[name] = []string{value}
		}
	case k.owner == byNobody, k.owner == refused && value == "":
	case k.owner == refused:
		r.fail(name, "%s", k.help)
	case k.strictness >= guard && slices.Contains(nothing, strings.ToLower(value)):
		r.fail(name, emptyValue)
	case name == "processing_rules" && setting.EmptyVariable != "":
		r.fail(name, "%s is empty; set that variable, or if it stands for a group of the pattern, write it as in $1", setting.EmptyVariable)
	case k.strictness != optional && setting.EmptyVariable != "":
		r.fail(name, "%s is empty; set that variable, or take it out of the value", setting.EmptyVariable)
	case k.strictness == guard && isShellVariable(value), k.strictness == destination && isVariable(value):
		r.fail(name, "the value starts with a variable that Fluent Bit does not expand; write it as ${NAME}")
	case isRepeat && k.lastCounts:
		r.warn("%s is set more than once; the last value counts", name)
		r.values[name] = []string{value}
	case isRepeat && !k.repeatable:
		r.fail(name, "set twice with different values; keep one")
	default:
		r.values[name] = append(r.values[name], value)
	}
}

func hasComment(name, value string) bool {
	before, found := cutComment(value)
	// In an extended regular expression, comments are part of the syntax.
	isExtended := name == "match_regex" && strings.Contains(before, "(?x")
	return found && !isExtended && !json.Valid([]byte(unquote(value)))
}

// cutComment finds a # that follows white space, outside quotes.
func cutComment(value string) (before string, found bool) {
	var quote, previous rune
	for i, c := range value {
		switch {
		case c == quote:
			quote = 0
		case quote != 0:
		case c == '"' || c == '\'':
			// An apostrophe in a word, or one that has no partner, quotes nothing.
			if !unicode.IsLetter(previous) && !unicode.IsDigit(previous) && strings.ContainsRune(value[i+1:], c) {
				quote = c
			}
		case c == '#' && (previous == ' ' || previous == '\t'):
			return value[:i], true
		}
		previous = c
	}
	return value, false
}

// isVariable knows the forms of shells, Kubernetes, Windows and templates.
var isVariable = regexp.MustCompile(`^(\$[\w({]|%\w+%|\{\{)`).MatchString

// isShellVariable knows the one form that can start no pattern.
var isShellVariable = regexp.MustCompile(`^\$[\w({]`).MatchString

// longWord is longer than any word of a key, and may be a secret.
var longWord = regexp.MustCompile(`[[:alnum:]]{20,}.*`)

// keyForMessage leaves out what may be a value typed against its key, as in apikey=SECRET.
func keyForMessage(key string) string {
	if known := keyBeforeValue(key); known != "" {
		return known + "..."
	}
	if end := strings.IndexAny(key, "=:"); end >= 0 {
		key = key[:end+1]
	}
	key = longWord.ReplaceAllString(key, "...")
	return strings.Trim(strconv.QuoteToASCII(key), `"`)
}

func trim(text string) string {
	const byteOrderMark = '\uFEFF'
	return strings.TrimFunc(text, func(c rune) bool { return unicode.IsSpace(c) || c == byteOrderMark })
}

// unquote removes the spaces and quotes that the classic format leaves around a value.
func unquote(text string) string {
	text = trim(text)
	for _, quotes := range [...][2]string{{`"`, `"`}, {"'", "'"}, {"“", "”"}, {"‘", "’"}} {
		if inner, opened := strings.CutPrefix(text, quotes[0]); opened {
			// In "$app" || "shop", the quotes at the two ends are no pair.
			if inner, closed := strings.CutSuffix(inner, quotes[1]); closed && !closesBeforeAlternative(inner, quotes[1]) {
				return trim(inner)
			}
		}
	}
	return text
}

func closesBeforeAlternative(inner, quote string) bool {
	first, _, found := strings.Cut(inner, "||")
	return found && strings.HasSuffix(trim(first), quote)
}

// unquotePattern keeps quotes that are part of a pattern, as in "password":"[^"]*".
func unquotePattern(typed string) string {
	typed = trim(typed)
	if inner := unquote(typed); inner != typed && !strings.Contains(inner, typed[:1]) {
		// Spaces inside the quotes are meant.
		_, size := utf8.DecodeRuneInString(typed)
		return typed[size : len(typed)-size]
	}
	return typed
}

// fail gives one message for a key, as a second would only follow from the first.
func (r *reader) fail(key, format string, args ...any) {
	if r.failed[strings.ToLower(key)] {
		return
	}
	r.failed[strings.ToLower(key)] = true
	r.errs = append(r.errs, fmt.Errorf("%s: %s", key, fmt.Sprintf(format, args...)))
}

func (r *reader) warn(format string, args ...any) {
	r.warnings = append(r.warnings, fmt.Sprintf(format, args...))
}

func (r *reader) has(key string) bool { return len(r.values[key]) > 0 }

func (r *reader) text(key, byDefault string) string {
	if r.has(key) && r.values[key][0] != "" {
		return r.values[key][0]
	}
	return byDefault
}

// list reads all the lines of a key as words, between commas, spaces or a YAML list's brackets.
func (r *reader) list(key string) []string {
	return strings.FieldsFunc(strings.Join(r.values[key], ","), func(c rune) bool { return strings.ContainsRune(", \t\r\n\"'“”‘’[]", c) })
}

// choice returns one of the words, by default the first.
func (r *reader) choice(key string, words ...string) string {
	return r.oneOf(key, r.text(key, words[0]), words)
}

func (r *reader) oneOf(key, typed string, words []string) string {
	typed = strings.ToLower(typed)
	if slices.Contains(words, typed) {
		return typed
	}
	guess := ""
	if word := closest(typed, words); word != "" {
		guess = "; did you mean " + word + "?"
	}
	r.fail(key, "%q is not one of %s%s", typed, strings.Join(words, ", "), guess)
	return words[0]
}

var booleans = map[string]bool{
	"on": true, "true": true, "yes": true, "1": true,
	"off": false, "false": false, "no": false, "0": false,
}

// IsOn reads a switch that is off unless it says otherwise.
func IsOn(typed string) bool { return booleans[strings.ToLower(unquote(typed))] }

// IsSwitch reports whether a value is on or off, in any spelling, or empty.
func IsSwitch(typed string) bool {
	_, valid := booleans[strings.ToLower(unquote(typed))]
	return valid || unquote(typed) == ""
}

func (r *reader) boolean(key string, byDefault bool) bool {
	typed := r.text(key, strconv.FormatBool(byDefault))
	value, valid := booleans[strings.ToLower(typed)]
	if !valid {
		r.fail(key, "write on or off")
		return byDefault
	}
	return value
}

func (r *reader) integer(key string, byDefault, minValue, maxValue int) int {
	typed := r.text(key, "")
	if typed == "" {
		return byDefault
	}
	value, err := strconv.Atoi(typed)
	if err != nil || value < minValue || value > maxValue {
		r.fail(key, "%q is not a whole number from %d to %d", typed, minValue, maxValue)
		return byDefault
	}
	return value
}

func (r *reader) duration(key string, byDefault, minValue time.Duration) time.Duration {
	typed := r.text(key, byDefault.String())
	text := strings.ToLower(typed)
	if number, unit, spaced := strings.Cut(text, " "); spaced && isNumber(number) && !strings.ContainsAny(unit, "0123456789") {
		text = number + trim(unit)
	} else if isNumber(text) {
		text += "s"
	}
	value, err := time.ParseDuration(text)
	if err != nil || value < minValue {
		r.fail(key, "%q is not a time of %s or more; write one like 30, 30s, 500ms, 5m or 2h", typed, minValue)
		return byDefault
	}
	return value
}

func isNumber(text string) bool { return text != "" && strings.Trim(text, "0123456789.") == "" }
