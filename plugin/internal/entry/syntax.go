package entry

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"datadoglogs/plugin/internal/entry/platform"
)

var (
	// A name takes a trailing - or / only if no accessor follows, as in $app-$env.
	accessorName = regexp.MustCompile(`^(?:TAG\b|[_A-Za-z][\w/-]*)`)
	accessorStep = regexp.MustCompile(`^\[\s*(?:'((?:[^']|'')*)'|"([^"]*)"|(\d{1,9}))\s*\]`)

	// An item of a list ends at a comma, between quoted items, or at white space before a word with a colon.
	itemEnd = regexp.MustCompile(`^(?:,|["'”’]\s+["'“‘]|\s+["'“‘]?[\pL_][^\s,:$|]*:)`)
	quoted  = regexp.MustCompile(`^(?:"([^"]+)"|'([^']+)')$`)
	tagName = regexp.MustCompile(`^[^\s:]+:`)
)

const spaceAndQuotes = " \t\r\n\"'“”‘’"

// ParseTemplate compiles the value of an attribute. A $ that starts no accessor
// is text, and so is the first of $$.
func ParseTemplate(text string) (Template, error) {
	template, _, err := parse(text, false)
	return template, err
}

// ParseTags compiles a list of templates.
func ParseTags(text string) (items []Template, err error) {
	for text = strings.TrimLeft(text, spaceAndQuotes); text != ""; text = strings.TrimLeft(text, spaceAndQuotes) {
		var item Template
		if text[0] == '{' {
			item, text, err = parseObject(text)
		} else {
			item, text, err = parse(text, true)
		}
		if err != nil {
			return nil, err
		}
		if len(item) > 0 {
			items = append(items, nameAlternatives(item))
		}
	}
	return items, nil
}

func parseObject(text string) (item Template, rest string, err error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	var object json.RawMessage
	var pairs platform.Tags
	if decoder.Decode(&object) != nil || pairs.AddJSON(object) != nil {
		return nil, "", errors.New(`an item that starts with { must be a JSON object, as in {"team":"shop"}`)
	}
	return Template{{{kind: literalPart, text: string(pairs)}}}, text[decoder.InputOffset():], nil
}

// nameAlternatives reads env:$a || dev as env:$a || env:dev.
func nameAlternatives(item Template) Template {
	name := tagName.FindString(item[0][0].text)
	for i, parts := range item {
		if name != "" && !tagName.MatchString(parts[0].text) {
			item[i] = append([]part{{kind: literalPart, text: name}}, parts...)
		}
	}
	return item
}

// parse reads to the end of the text, or of an item in a list.
func parse(text string, inList bool) (template Template, rest string, err error) {
	trimmed := " \t"
	if inList {
		trimmed = spaceAndQuotes
	}
	var parts []part
	var literal strings.Builder
	endLiteral := func(cutset string) {
		if text := strings.TrimRight(literal.String(), cutset); text != "" {
			parts = append(parts, part{kind: literalPart, text: text})
		}
		literal.Reset()
	}
	endAlternative := func() {
		endLiteral(trimmed)
		if len(parts) > 0 {
			if len(parts) == 1 && parts[0].kind == literalPart && (len(template) > 0 || text != "") {
				parts[0].text = quoted.ReplaceAllString(parts[0].text, "$1$2")
			}
			template = append(template, withoutQuotes(parts))
			parts = nil
		}
	}
	for text != "" {
		switch {
		case inList && itemEnd.MatchString(text):
			endAlternative()
			return template, text[1:], nil
		case strings.HasPrefix(text, "||"):
			endAlternative()
			text = strings.TrimLeft(text[len("||"):], trimmed)
		case text[0] != '$':
			literal.WriteByte(text[0])
			text = text[1:]
		case accessorName.MatchString(text[1:]) || strings.HasPrefix(text, "$["):
			endLiteral("")
			var accessor part
			accessor, text, err = parseAccessor(text[1:])
			if err != nil {
				return nil, "", err
			}
			parts = append(parts, accessor)
		default:
			literal.WriteByte('$')
			text = strings.TrimPrefix(text[1:], "$")
		}
	}
	endAlternative()
	return template, "", nil
}

// withoutQuotes reads the alternative "$app" as $app.
func withoutQuotes(parts []part) []part {
	first, last := &parts[0], &parts[len(parts)-1]
	for _, quote := range []string{`"`, `'`} {
		if len(parts) > 2 && strings.HasPrefix(first.text, quote) && strings.HasSuffix(last.text, quote) {
			first.text = first.text[1:]
			last.text = last.text[:len(last.text)-1]
			return slices.DeleteFunc(parts, func(p part) bool { return p.kind == literalPart && p.text == "" })
		}
	}
	return parts
}

func parseAccessor(text string) (accessor part, rest string, err error) {
	name := accessorName.FindString(text)
	if strings.HasPrefix(text[len(name):], "$") {
		name = strings.TrimRight(name, "-/")
	}
	var path []step
	for rest = text[len(name):]; strings.HasPrefix(rest, "["); {
		match := accessorStep.FindStringSubmatch(rest)
		if match == nil {
			return part{}, "", fmt.Errorf("after $%s, write a key as ['name'] and a position as [0]", name)
		}
		next := step{name: strings.ReplaceAll(match[1], "''", "'") + match[2], position: -1}
		if match[3] != "" {
			next.position, _ = strconv.Atoi(match[3]) // nine digits always fit
		}
		path = append(path, next)
		rest = rest[len(match[0]):]
	}
	switch {
	case name == "TAG" && (len(path) > 1 || len(path) == 1 && path[0].position < 0):
		return part{}, "", fmt.Errorf("$%s takes one position at most, as in $TAG[1]", name)
	case name == "TAG":
		return part{kind: tagPart, path: path}, rest, nil
	case name == "" && path[0].position >= 0:
		return part{}, "", fmt.Errorf("$[%d] names no key: write $name or $['name']", path[0].position)
	case name == "":
		name = path[0].name
		path = path[1:]
	}
	return part{kind: fieldPart, root: newKey(name), path: path}, rest, nil
}
