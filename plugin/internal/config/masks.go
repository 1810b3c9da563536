package config

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"strings"

	"datadoglogs/plugin/internal/entry/mask"
	"datadoglogs/plugin/internal/entry/pattern"
)

func (r *reader) masks() (finders []mask.Finder) {
	for _, typed := range r.list("mask") {
		if on, isBoolean := booleans[strings.ToLower(typed)]; (!isBoolean || on) && !strings.EqualFold(typed, "none") {
			finders = append(finders, mask.BuiltIn(r.oneOf("mask", typed, mask.Names))...)
		}
	}
	for _, name := range r.list("mask_key") {
		if strings.ContainsAny(name, `*$=:;|\/(){}<>`) {
			r.fail("mask_key", "%q is not a plain name; write names alone, as in `mask_key password, api_key`, or use mask_pattern", name)
		}
		finders = append(finders, mask.ForKey(name))
	}
	for _, key := range []string{"mask", "mask_key"} {
		if r.has(key) && len(r.list(key)) == 0 {
			r.fail(key, emptyValue)
		}
	}
	for i, expression := range r.values["mask_pattern"] {
		// A pattern may spell out a secret, so no message quotes it.
		compiled, err := compileMask(expression)
		if err != nil {
			r.fail("mask_pattern", "pattern %d %v", i+1, err)
			continue
		}
		finders = append(finders, mask.ForPattern(compiled))
	}
	return finders
}

var (
	betweenSlashes = regexp.MustCompile(`^/.+/[gimsx]{0,3}$`)
	// C:\\data is meant as it stands, and \\d+ is not.
	doubledBackslash = regexp.MustCompile(`(?:^|[^\\])\\\\(?:[dDsSwWb](?:[^a-zA-Z]|$)|\.\w)|^\\\\b`)
	sourceLiteral    = regexp.MustCompile("^(?:`.*`|r\".*\"|r'.*')$")
)

// compileMask also refuses a pattern that is valid, but was written for another tool and would never match.
func compileMask(expression string) (*pattern.Pattern, error) {
	compiled, err := pattern.Compile(expression)
	if fault, found := errors.AsType[*syntax.Error](err); found {
		advice := ""
		if strings.Contains(expression, "(?<=") || strings.Contains(expression, "(?=") {
			advice = "; in place of a lookaround, put the secret in a group (?P<secret>...)"
		}
		return nil, errors.New("is not a regular expression in Go's syntax: " + fault.Code.String() + advice)
	}
	switch {
	case betweenSlashes.MatchString(expression):
		return nil, errors.New("stands between slashes, which would have to be in the log too; remove them, and write (?i) for /i; for a real slash at the start, write [/]")
	case sourceLiteral.MatchString(expression):
		return nil, errors.New("has a programming language's quotes around it; remove them")
	case strings.ContainsAny(expression, "\b\n"):
		return nil, errors.New(`holds a line break or a backspace; write each pattern on its own, and in YAML between single quotes, so that \b stays as it is`)
	case doubledBackslash.MatchString(expression):
		return nil, errors.New(`has a doubled backslash, which looks for a real one; write \d and not \\d; for a real backslash, write \x5c`)
	}
	for _, name := range compiled.GroupNames() {
		if name != "secret" && strings.EqualFold(name, "secret") {
			return nil, errors.New("has a group whose name is not in lower case; write (?P<secret>...)")
		}
	}
	return compiled, err
}

// checkMasksAreKnown refuses to run with some masks missing.
func (r *reader) checkMasksAreKnown(section Section) {
	for name, k := range keys {
		if section.Partial && k.strictness == guard && k.repeatable && r.has(name) {
			r.fail(name, "this Fluent Bit shows the plugin only the first line of a key, so a mask could be missed; use a version that the README lists, or mask with a filter")
		}
	}
}
