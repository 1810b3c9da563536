package config

// checkHostKeys is for the keys that Fluent Bit reads itself. It takes quotes for part of a value.
func (r *reader) checkHostKeys(section Section) {
	match, expression := r.text("match", ""), r.text("match_regex", "")
	for _, key := range []string{"match", "match_regex"} {
		// Without a rule that it can use, Fluent Bit gives the output no record, or if it is the only one, all.
		if r.has(key) && match+expression == "" && !section.Partial {
			r.fail(key, emptyValue)
		}
		if isQuoted(lastValue(section.Settings, key)) {
			r.fail(key, "Fluent Bit takes the quotes or spaces around this value for part of the rule, so it would match no tag; remove them")
		}
	}
	if expression != "" && section.IsRegex != nil && !section.IsRegex(expression) {
		r.fail("match_regex", "not a regular expression in Fluent Bit's syntax")
	}
	if isQuoted(lastValue(section.Settings, "alias")) {
		r.warn("alias: Fluent Bit takes the quotes or spaces around this value for part of the name in logs and metrics; remove them")
	}
}

func isQuoted(typed string) bool { return unquote(typed) != typed }
