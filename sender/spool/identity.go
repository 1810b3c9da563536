package spool

import "slices"

// An Identity tells a section from the others after the configuration has
// changed. Its position does not, as sections are added, removed and reordered.
type Identity struct {
	Alias       string `json:"alias,omitempty"`
	Match       string `json:"match,omitempty"`
	MatchRegex  string `json:"match_regex,omitempty"`
	Destination string `json:"destination"` // a digest of the address, the key and the headers

	// Orphaned is set once a configuration has run without the section. A section
	// that is added later may have its Alias or Match by chance.
	Orphaned bool `json:"orphaned,omitempty"`
}

// NoSuccessor stands for a section that is gone, or whose successor is in doubt.
const NoSuccessor = -1

// Successors returns, for each earlier section, the index of the present one
// that is the same section.
func Successors(earlier, present []Identity) []int {
	successors := slices.Repeat([]int{NoSuccessor}, len(earlier))
	// A section of the last configuration chooses before one that was orphaned earlier.
	for _, orphaned := range []bool{false, true} {
		for _, rule := range rules {
			fits := func(e, p int) bool {
				return earlier[e].Orphaned == orphaned && successors[e] == NoSuccessor && !slices.Contains(successors, p) &&
					rule.alike(earlier[e], present[p])
			}
			for e := range earlier {
				for p := range present {
					if fits(e, p) && (rule.safe ||
						count(len(present), func(other int) bool { return fits(e, other) }) == 1 &&
							count(len(earlier), func(other int) bool { return fits(other, p) }) == 1) {
						successors[e] = p
					}
				}
			}
		}
	}
	return successors
}

// rules pair the sections that are still free, the surest first. With a destination
// in common, any choice is safe. Otherwise each must be the other's only candidate.
var rules = []struct {
	safe  bool
	alike func(old, now Identity) bool
}{
	{true, func(old, now Identity) bool {
		return old.sameDestination(now) && old.Alias == now.Alias && old.sameMatch(now)
	}},
	{true, func(old, now Identity) bool {
		return old.sameDestination(now) && (old.sameAlias(now) || old.sameMatch(now))
	}},
	{false, func(old, now Identity) bool { return !old.Orphaned && old.sameAlias(now) }},
	{false, func(old, now Identity) bool {
		renamed := old.Alias != "" && now.Alias != "" && old.Alias != now.Alias
		return old.sameDestination(now) || !old.Orphaned && !renamed && old.sameMatch(now)
	}},
}

// heirOf finds a section to take on the batches of one that has no successor, as
// when two are merged. It has the same destination, and no section has the old
// Alias or Match with another one.
func heirOf(old Identity, present []Identity) int {
	if slices.ContainsFunc(present, func(now Identity) bool {
		return !old.sameDestination(now) && (old.sameAlias(now) || old.sameMatch(now))
	}) {
		return NoSuccessor
	}
	return slices.IndexFunc(present, old.sameDestination)
}

func (i Identity) sameDestination(other Identity) bool { return i.Destination == other.Destination }
func (i Identity) sameAlias(other Identity) bool       { return i.Alias != "" && i.Alias == other.Alias }

func (i Identity) sameMatch(other Identity) bool {
	return i.Match == other.Match && i.MatchRegex == other.MatchRegex
}

func count(size int, holds func(int) bool) (found int) {
	for i := range size {
		if holds(i) {
			found++
		}
	}
	return found
}
