package entry

import "unsafe"

// An index maps names to positions without copying the names, which must not
// change until the next reset.
type index struct{ positions map[string]int }

func (x *index) reset() {
	// Clearing costs as much as the map has ever held.
	const keptSize = 256
	if x.positions == nil || len(x.positions) > keptSize {
		x.positions = map[string]int{}
	}
	clear(x.positions)
}

func (x *index) get(name []byte) (position int, found bool) {
	position, found = x.positions[string(name)]
	return position, found
}

// put stores a position and returns the one that it replaces.
func (x *index) put(name []byte, position int) (earlier int, found bool) {
	earlier, found = x.get(name)
	x.positions[unsafe.String(unsafe.SliceData(name), len(name))] = position
	return earlier, found
}
