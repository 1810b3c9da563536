package pattern

import (
	"math"
	"math/bits"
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

// NewSieve takes a nil hint for one that every text holds.
func NewSieve(hints []Hint) *Sieve {
	s := &Sieve{}
	for i, hint := range hints {
		if hint == nil {
			s.always |= Bit(i)
		}
		for _, places := range hint {
			s.add(places, Bit(i))
		}
	}
	if len(s.passes) > 0 {
		s.add(sequenceOf(string(kelvinSign)), math.MaxUint64)
		s.add(sequenceOf(string(longS)), math.MaxUint64)
	}
	return s
}

func (s *Sieve) add(places sequence, result uint64) {
	for _, p := range s.passes {
		for word, used := range p.used {
			if used+len(places) <= 64 {
				p.add(word, places, result)
				return
			}
		}
	}
	p := &pass{}
	p.add(0, places, result)
	s.passes = append(s.passes, p)
}

func (p *pass) add(word int, places sequence, result uint64) {
	first := p.used[word]
	last := first + len(places) - 1
	for i, c := range places {
		for _, member := range []byte(c.members) {
			p.allowed[member][word] |= 1 << (first + i)
		}
	}
	p.first[word] |= 1 << first
	p.last[word] |= 1 << last
	p.hints[word][last] = result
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
