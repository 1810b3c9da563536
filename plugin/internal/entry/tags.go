package entry

import (
	"bytes"
	"slices"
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
	dropped []string // names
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
		tag = bytes.TrimSpace(tag)
		if len(tag) == 0 {
			continue
		}
		t.offered++
		single := singleTagOf(tag)
		if _, found := t.seen.get(tag); found || single >= 0 && t.singles[single] || t.isDropped(tag) {
			continue
		}
		if single >= 0 {
			t.singles[single] = true
		}
		if len(t.text) > 0 {
			t.text = append(t.text, ',')
		}
		t.text = append(t.text, tag...)
		t.seen.put(t.text[len(t.text)-len(tag):], 0)
	}
}

func hasName(tag []byte, name string) bool {
	return len(tag) >= len(name) && (len(tag) == len(name) || tag[len(name)] == ':') && strings.EqualFold(unsafeString(tag[:len(name)]), name)
}

// singleTagOf finds a tag with a value among reserved.SingleTags, or is -1.
func singleTagOf(tag []byte) int {
	return slices.IndexFunc(reserved.SingleTags[:], func(name string) bool { return len(tag) > len(name)+1 && hasName(tag, name) })
}

func (t *tagSet) isDropped(tag []byte) bool {
	return slices.ContainsFunc(t.dropped, func(name string) bool { return hasName(tag, name) })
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
			t.scratch = t.json.appendText(t.scratch, member)
			if len(t.scratch) > nameSize {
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
