package entry

import (
	"slices"
	"unsafe"
)

// fewNames is as many as a search finds faster than a map does.
const fewNames = 32

// An index maps names to positions without copying the names, which must not
// change until the next reset.
type index struct {
	marks [4]uint64 // rules out most absent names at once
	few   []indexed
	rest  map[string]int
}

type indexed struct {
	name     string
	position int
}

func (x *index) reset() {
	x.marks = [4]uint64{}
	x.few = x.few[:0]
	// Clearing a map costs as much as it has ever held.
	const keptNames = 1024
	if len(x.rest) > keptNames {
		x.rest = nil
	} else if len(x.rest) > 0 {
		clear(x.rest)
	}
}

func markOf(name []byte) (word, bit uint8) {
	mark := uint8(len(name)) * 29
	if len(name) > 0 {
		mark += name[0]*7 + name[len(name)-1]
	}
	return mark / 64, mark % 64
}

func (x *index) get(name []byte) (position int, found bool) {
	if word, bit := markOf(name); x.marks[word]&(1<<bit) == 0 {
		return 0, false
	}
	position, found = x.rest[string(name)]
	if found {
		return position, true
	}
	for _, v := range slices.Backward(x.few) {
		if v.name == string(name) {
			return v.position, true
		}
	}
	return 0, false
}

// put hides any earlier position of the name.
func (x *index) put(name []byte, position int) {
	word, bit := markOf(name)
	x.marks[word] |= 1 << bit
	if len(x.few) < fewNames {
		x.few = append(x.few, indexed{unsafeString(name), position})
		return
	}
	if x.rest == nil {
		x.rest = map[string]int{}
	}
	x.rest[unsafeString(name)] = position
}

// unsafeString views bytes as a string, for as long as they do not change.
func unsafeString(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }
