package entry

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// A Template is text mixed with Fluent Bit's record accessors: $key,
// $a['b.c'][0], $TAG and $TAG[1].
type Template []part

type partKind int

const (
	literalPart partKind = iota
	fieldPart
	tagPart
)

type part struct {
	kind partKind
	text string // of a literal
	root key    // of a field
	path []step // below a field, or at most one position in the tag
}

// A step goes into a map by name, or into an array where position is not negative.
type step struct {
	name     string
	position int
}

var wholeTag = Template{{kind: tagPart}}

var (
	// A name takes a trailing - or / only if no accessor follows, as in $app-$env.
	accessorName = regexp.MustCompile(`^(?:TAG\b|[_A-Za-z][\w/-]*)`)
	accessorStep = regexp.MustCompile(`^\[\s*(?:'((?:[^']|'')*)'|"([^"]*)"|(\d{1,9}))\s*\]`)
)

// ParseTemplate compiles the value of an attribute. A $ that starts no accessor
// is text, and so is the first of $$.
func ParseTemplate(text string) (Template, error) {
	template, _, err := parseUntil(text, "$")
	return template, err
}

// ParseTags compiles a list of templates, separated by commas.
func ParseTags(text string) (items []Template, err error) {
	for text != "" {
		var item Template
		if item, text, err = parseUntil(strings.TrimSpace(text), "$,"); err != nil {
			return nil, err
		}
		if last := len(item) - 1; last >= 0 && item[last].kind == literalPart && strings.TrimSpace(item[last].text) == "" {
			item = item[:last]
		}
		if len(item) > 0 {
			items = append(items, item)
		}
	}
	return items, nil
}

// parseUntil reads to the end of the text, or past a comma if stops has one.
func parseUntil(text, stops string) (template Template, rest string, err error) {
	addLiteral := func(literal string) {
		if literal != "" {
			template = append(template, part{kind: literalPart, text: literal})
		}
	}
	for {
		at := strings.IndexAny(text, stops)
		if at < 0 {
			addLiteral(text)
			return template, "", nil
		}
		addLiteral(text[:at])
		stop := text[at]
		text = text[at+1:]
		switch {
		case stop == ',':
			return template, text, nil
		case accessorName.MatchString(text) || strings.HasPrefix(text, "["):
			var accessor part
			if accessor, text, err = parseAccessor(text); err != nil {
				return nil, "", err
			}
			template = append(template, accessor)
		default:
			addLiteral("$")
			text = strings.TrimPrefix(text, "$")
		}
	}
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
		path, rest = append(path, next), rest[len(match[0]):]
	}
	switch {
	case name == "TAG" && (len(path) > 1 || len(path) == 1 && path[0].position < 0):
		return part{}, "", fmt.Errorf("$%s takes one position at most, as in $TAG[1]", name)
	case name == "TAG":
		return part{kind: tagPart, path: path}, rest, nil
	case name == "" && path[0].position >= 0:
		return part{}, "", fmt.Errorf("$[%d] names no key: write $name or $['name']", path[0].position)
	case name == "":
		name, path = path[0].name, path[1:]
	}
	return part{kind: fieldPart, root: newKey(name), path: path}, rest, nil
}

func (t Template) fixedText() (text []byte, isFixed bool) {
	for _, p := range t {
		if p.kind != literalPart {
			return nil, false
		}
		text = append(text, p.text...)
	}
	return text, true
}

// render fills a template in, and gives nothing if any accessor finds no text.
// Clean, if set, may edit what each accessor found. The result is valid until
// the next call.
func (e *Encoder) render(template Template, clean func([]byte)) []byte {
	e.rendered = e.rendered[:0]
	for i := range template {
		p, start := &template[i], len(e.rendered)
		switch p.kind {
		case literalPart:
			e.rendered = append(e.rendered, p.text...)
			continue
		case fieldPart:
			if value := e.resolve(p); !value.isContainer() {
				e.rendered = e.json.appendText(e.rendered, value)
			}
		case tagPart:
			e.rendered = append(e.rendered, tagAt(e.tag, p.path)...)
		}
		if len(e.rendered) == start {
			return nil
		}
		if clean != nil {
			clean(e.rendered[start:])
		}
	}
	return e.rendered
}

func (e *Encoder) resolve(accessor *part) packed {
	value := e.record.watch(accessor.root.name)
	for _, next := range accessor.path {
		if next.position < 0 {
			value = value.member(next.name)
		} else {
			value = value.element(next.position)
		}
	}
	return value
}

func tagAt(tag []byte, path []step) []byte {
	if len(path) == 0 {
		return tag
	}
	var piece []byte
	for left := path[0].position; left >= 0; left-- {
		if len(tag) == 0 {
			return nil
		}
		piece, tag, _ = bytes.Cut(tag, []byte{'.'})
	}
	return piece
}
