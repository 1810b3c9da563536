package pattern

import (
	"math"
	"math/bits"
	"slices"
)

// A Sieve looks for many hints in one reading of a text. It is the Shift-And algorithm:
// each place of each sequence is a bit, which is set while the text matches up to that place.
type Sieve struct {
	passes []*pass
	always uint64 // the hints that say nothing
}

// A pass has two words of places, as a core works on both in the time of one.
type pass struct {
	allowed     [256][2]uint64 // for each byte, the places where it may stand
	first, last [2]uint64      // the places at which sequences begin and end
	hints       [2][64]uint64  // for a last place, what it adds to the result
	used        [2]int
}

// Bit stands for a hint in the result of Scan. Past 64 hints, bits are shared.
func Bit(position int) uint64 { return 1 << (position % 64) }

// A slot is the places of one sequence, or of several that share them.
type slot struct {
	places sequence
	result uint64
}

// NewSieve takes a nil hint for one that every text holds.
func NewSieve(hints []Hint) *Sieve {
	s := &Sieve{}
	var slots []slot
	for i, hint := range hints {
		if hint == nil {
			s.always |= Bit(i)
		}
		for _, places := range hint {
			slots = append(slots, slot{places, Bit(i)})
		}
	}
	if len(slots) == 0 {
		return s
	}
	slots = append(slots, slot{sequenceOf(string(kelvinSign)), math.MaxUint64}, slot{sequenceOf(string(longS)), math.MaxUint64})
	s.passes = layOut(slots)
	if len(s.passes) > 1 {
		// Each pass reads the whole text again.
		s.passes = layOut(share(slots))
	}
	return s
}

// share lets rare sequences of one length use the same places. A text that
// mixes their bytes then matches both, which only costs a needless search.
func share(slots []slot) (shared []slot) {
	for _, added := range slots {
		at := slices.IndexFunc(shared, added.canShareWith)
		if at < 0 {
			shared = append(shared, added)
			continue
		}
		shared[at] = slot{shared[at].places.union(added.places), shared[at].result | added.result}
	}
	return shared
}

func (s slot) canShareWith(other slot) bool {
	const maxMixtureChance = 1e-6
	if len(s.places) != len(other.places) {
		return false
	}
	return s.places.union(other.places).chance()-s.places.chance()-other.places.chance() < maxMixtureChance
}

func layOut(slots []slot) (passes []*pass) {
	for _, each := range slots {
		at := slices.IndexFunc(passes, func(p *pass) bool { return p.wordFor(each) >= 0 })
		if at < 0 {
			at = len(passes)
			passes = append(passes, &pass{})
		}
		passes[at].add(each)
	}
	return passes
}

// wordFor is -1 if neither word has room.
func (p *pass) wordFor(s slot) int {
	return slices.IndexFunc(p.used[:], func(used int) bool { return used+len(s.places) <= 64 })
}

func (p *pass) add(s slot) {
	word := p.wordFor(s)
	first := p.used[word]
	last := first + len(s.places) - 1
	for i, c := range s.places {
		for _, member := range []byte(c.members) {
			p.allowed[member][word] |= 1 << (first + i)
		}
	}
	p.first[word] |= 1 << first
	p.last[word] |= 1 << last
	p.hints[word][last] = s.result
	// The bit after a sequence stays clear, so that a shift and an addition can be one instruction.
	p.used[word] = last + 2
}

// Scan returns the Bit of each hint that a text holds, and perhaps of others.
func (s *Sieve) Scan(text []byte) uint64 {
	found := s.always
	for _, p := range s.passes {
		seen0, seen1 := p.read(text)
		for ends := seen0 & p.last[0]; ends != 0; ends &= ends - 1 {
			found |= p.hints[0][bits.TrailingZeros64(ends)]
		}
		for ends := seen1 & p.last[1]; ends != 0; ends &= ends - 1 {
			found |= p.hints[1][bits.TrailingZeros64(ends)]
		}
	}
	return found
}

func (p *pass) read(text []byte) (seen0, seen1 uint64) {
	var state0, state1 uint64
	first0, first1 := p.first[0], p.first[1]
	for _, c := range text {
		allowed := &p.allowed[c]
		state0 = (state0<<1 + first0) & allowed[0]
		state1 = (state1<<1 + first1) & allowed[1]
		seen0 |= state0
		seen1 |= state1
	}
	return seen0, seen1
}
