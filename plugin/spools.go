package main

import "datadoglogs/sender/spool"

// owner returns the section that gets some waiting logs, or spool.NoOwner.
//
// It is one with the same Match, as today's configuration sends those tags there.
// Failing that, it is one with the same account, where the logs were meant to go.
// Everything else only breaks a tie, in which any choice is safe.
func owner(waiting spool.Identity, sections []spool.Identity) int {
	best, bestScore := spool.NoOwner, 0
	for i, section := range sections {
		sameAccount := section.Account == waiting.Account
		if !sameMatch(section, waiting) && !sameAccount {
			continue
		}
		// Each test counts for more than all that follow it.
		score := 0
		for _, passed := range []bool{
			sameMatch(section, waiting),
			sameAccount,
			section.Destination == waiting.Destination,
			section.Alias == waiting.Alias,
			section.Position == waiting.Position,
		} {
			score *= 2
			if passed {
				score++
			}
		}
		if score > bestScore {
			best = i
			bestScore = score
		}
	}
	return best
}

// sameMatch does not hold for sections with no rule, as nothing is known of their tags.
func sameMatch(a, b spool.Identity) bool {
	return a.Match == b.Match && a.MatchRegex == b.MatchRegex && a.Match+a.MatchRegex != ""
}

// withPositions numbers the sections that are alike in their rules.
func withPositions(sections []spool.Identity) []spool.Identity {
	seen := map[[2]string]int{}
	for i, section := range sections {
		rules := [2]string{section.Match, section.MatchRegex}
		sections[i].Position = seen[rules]
		seen[rules]++
	}
	return sections
}
