package entry

import (
	"bytes"

	"github.com/tinylib/msgp/msgp"
)

// A tagSet builds the value of `ddtags`: distinct tags, in the order of adding.
type tagSet struct {
	json    *jsonWriter
	text    []byte
	seen    index
	scratch []byte
}

func (t *tagSet) reset() {
	t.text = t.text[:0]
	t.seen.reset()
}

// addList adds tags separated by commas.
func (t *tagSet) addList(list []byte) {
	for len(list) > 0 {
		var tag []byte
		tag, list, _ = bytes.Cut(list, []byte{','})
		if tag = bytes.TrimSpace(tag); len(tag) == 0 {
			continue
		}
		if _, found := t.seen.get(tag); found {
			continue
		}
		if len(t.text) > 0 {
			t.text = append(t.text, ',')
		}
		t.text = append(t.text, tag...)
		t.seen.put(t.text[len(t.text)-len(tag):], 0)
	}
}

// addPair adds name:value as one tag, unless the value is empty.
func (t *tagSet) addPair(name string, value []byte) {
	if len(value) > 0 {
		t.scratch = append(append(append(t.scratch[:0], name...), ':'), value...)
		maskCommas(t.scratch)
		t.addList(t.scratch)
	}
}

// addValue adds the tags that a record's value holds: a list in a string, an
// array of such lists, or a map of names and values.
func (t *tagSet) addValue(value packed) {
	switch value.kind() {
	case msgp.ArrayType:
		for _, element := range value.elements() {
			t.scratch = t.json.appendText(t.scratch[:0], element)
			t.addList(t.scratch)
		}
	case msgp.MapType:
		for name, member := range value.members() {
			t.scratch = append(t.json.appendText(t.scratch[:0], name), ':')
			nameSize := len(t.scratch)
			if t.scratch = t.json.appendText(t.scratch, member); len(t.scratch) > nameSize {
				maskCommas(t.scratch)
				t.addList(t.scratch)
			}
		}
	default:
		t.scratch = t.json.appendText(t.scratch[:0], value)
		t.addList(t.scratch)
	}
}

// maskCommas keeps one value from becoming several tags.
func maskCommas(value []byte) {
	for i := bytes.IndexByte(value, ','); i >= 0; i = bytes.IndexByte(value, ',') {
		value[i] = '_'
		value = value[i+1:]
	}
}
