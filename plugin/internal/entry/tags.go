package entry

import (
	"bytes"
	"strings"

	"github.com/tinylib/msgp/msgp"

	"datadoglogs/plugin/internal/entry/packed"
	"datadoglogs/plugin/internal/entry/platform"
	"datadoglogs/plugin/internal/entry/reserved"
	"datadoglogs/plugin/internal/entry/scan"
)

// A tagSet builds the value of `ddtags`: distinct tags, in the order of adding.
type tagSet struct {
	json    *jsonWriter
	text    []byte
	seen    index
	singles [len(reserved.SingleTags)]bool
	offered int // tags so far, the repeated ones too
	scratch []byte
}

func (t *tagSet) reset() {
	t.text = t.text[:0]
	clear(t.singles[:])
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
		t.offered++
		if _, found := t.seen.get(tag); found || t.isSecondOfItsName(tag) {
			continue
		}
		if len(t.text) > 0 {
			t.text = append(t.text, ',')
		}
		t.text = append(t.text, tag...)
		t.seen.put(t.text[len(t.text)-len(tag):], 0)
	}
}

// isSecondOfItsName keeps an entry to one env, one service and one version.
func (t *tagSet) isSecondOfItsName(tag []byte) (second bool) {
	for i, name := range &reserved.SingleTags {
		if len(tag) > len(name)+1 && tag[len(name)] == ':' && strings.EqualFold(shared(tag[:len(name)]), name) {
			second, t.singles[i] = t.singles[i], true
		}
	}
	return second
}

// addValue adds the tags that a record's value holds: a list or a JSON object in
// a string, an array of lists, or a map of names and values.
func (t *tagSet) addValue(value packed.Value) {
	switch value.Kind() {
	case msgp.ArrayType:
		for _, element := range value.Elements() {
			t.scratch = t.json.appendText(t.scratch[:0], element)
			t.addList(t.scratch)
		}
	case msgp.MapType:
		for name, member := range value.Members() {
			t.scratch = append(t.json.appendText(t.scratch[:0], name), ':')
			nameSize := len(t.scratch)
			if t.scratch = t.json.appendText(t.scratch, member); len(t.scratch) > nameSize {
				platform.MaskCommas(t.scratch)
				t.addList(t.scratch)
			}
		}
	default:
		t.scratch = t.scratch[:0]
		if scan.AsObject(value.Text()) == nil || (*platform.Tags)(&t.scratch).AddJSON(value.Text()) != nil {
			t.scratch = t.json.appendText(t.scratch[:0], value)
		}
		t.addList(t.scratch)
	}
}
