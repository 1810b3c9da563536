package entry

import (
	"bytes"

	"datadoglogs/plugin/internal/entry/packed"
)

// A Template is a list of alternatives. Each is text mixed with Fluent Bit's
// record accessors: $key, $a['b.c'][0], $TAG and $TAG[1].
type Template [][]part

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

var wholeTag = Template{{{kind: tagPart}}}

// fixedText is the text of a template whose first alternative has no accessor.
func (t Template) fixedText() (text []byte, isFixed bool) {
	if len(t) == 0 {
		return nil, false
	}
	for _, p := range t[0] {
		if p.kind != literalPart {
			return nil, false
		}
		text = append(text, p.text...)
	}
	return text, true
}

// A lookup finds a record's top-level value.
type lookup func(name []byte) packed.Value

// render fills in the first alternative of which each accessor finds text. Clean,
// if set, may edit what an accessor found. The result is valid until the next call.
func (e *Encoder) render(template Template, find lookup, clean func([]byte)) []byte {
alternatives:
	for _, parts := range template {
		e.rendered = e.rendered[:0]
		for i := range parts {
			p, start := &parts[i], len(e.rendered)
			switch p.kind {
			case literalPart:
				e.rendered = append(e.rendered, p.text...)
				continue
			case fieldPart:
				if value := p.resolve(find); !value.IsContainer() {
					e.rendered = e.json.appendText(e.rendered, value)
				}
			case tagPart:
				e.rendered = append(e.rendered, tagAt(e.tag, p.path)...)
			}
			if len(e.rendered) == start {
				continue alternatives
			}
			if clean != nil {
				clean(e.rendered[start:])
			}
		}
		return e.rendered
	}
	return nil
}

func (p *part) resolve(find lookup) packed.Value {
	value := find(p.root.name)
	for _, next := range p.path {
		if next.position < 0 {
			value = value.Member(next.name)
		} else {
			value = value.Element(next.position)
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
