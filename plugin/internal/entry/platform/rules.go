package platform

import (
	"bytes"
	"fmt"
	"strings"

	"datadoglogs/plugin/internal/entry/mask"
)

// All pods share one goroutine, so what a container's rules may cost is bounded.
const mostRules, largestRules, longestPlaceholder, mostReferences, mostGrowth = 32, 1000, 256, 8, 8

const maskSequences, excludeAtMatch, includeAtMatch = "mask_sequences", "exclude_at_match", "include_at_match"

type ruleConfig struct {
	Type, Pattern string
	Placeholder   string `json:"replace_placeholder"`
}

type rule struct {
	kind        string
	pattern     *mask.Pattern
	placeholder []byte
	size        int
}

// Rules are the Agent's log_processing_rules, in their order.
type Rules []rule

// compileRules leaves out the rules that cannot be followed, and says why.
func compileRules(configs []ruleConfig) (rules Rules, problems []string) {
	room := largestRules
	for i, config := range configs {
		size, err := mask.Size(config.Pattern)
		problem := ""
		switch {
		case config.Type == "multi_line":
			problem = "is multi_line; join lines with Fluent Bit's multiline filter"
		case config.Type != maskSequences && config.Type != excludeAtMatch && config.Type != includeAtMatch:
			problem = "has an unknown type"
		case err != nil || config.Pattern == "":
			problem = "has no pattern in Go's syntax"
		case size > room || len(rules) == mostRules || len(config.Placeholder) > longestPlaceholder || strings.Count(config.Placeholder, "$") > mostReferences:
			problem = "is past the limits on a container's rules"
		default:
			pattern, _ := mask.Compile(config.Pattern) // it has been parsed
			if pattern.Match(nil) && config.Type == maskSequences {
				problem = "would put its placeholder between all characters"
				break
			}
			room -= size
			rules = append(rules, rule{config.Type, pattern, []byte(config.Placeholder), size})
		}
		if problem != "" && len(problems) < 3 {
			problems = append(problems, fmt.Sprintf("rule %d is ignored, as it %s", i+1, problem))
		}
	}
	return rules, problems
}

// Apply returns a line as the rules leave it, and whether it is to be sent.
func (rules Rules) Apply(line []byte) (masked []byte, keep bool) { return rules.apply(line, true) }

// Text applies only the masks. It makes Rules a mask.Replacer.
func (rules Rules) Text(text []byte) (masked []byte, changed bool) {
	masked, _ = rules.apply(text, false)
	return masked, !bytes.Equal(masked, text)
}

// apply masks a line whole if the rules would make it too long, or too slow to search.
func (rules Rules) apply(line []byte, excludes bool) (masked []byte, keep bool) {
	size := 0
	for _, r := range rules {
		size += r.size
	}
	masked = line
	for _, r := range rules {
		// The largest rules may read the line twice, and smaller ones more often.
		readings := 2 * largestRules * (len(line) + longestPlaceholder) / (size * max(len(masked), 1))
		switch {
		case readings < 2:
			return []byte(mask.Placeholder), true
		case r.kind == maskSequences:
			var fits bool
			if masked, fits = r.mask(masked, min(readings, mask.MostReadings), mostGrowth*len(line)+longestPlaceholder); !fits {
				return []byte(mask.Placeholder), true
			}
		case excludes && r.pattern.Match(masked) != (r.kind == includeAtMatch):
			return nil, false
		}
	}
	return masked, true
}

// Matching counts the rules whose patterns a line holds.
func (rules Rules) Matching(line []byte) (count int) {
	for _, r := range rules {
		if r.pattern.Match(line) {
			count++
		}
	}
	return count
}

func (r rule) mask(text []byte, readings, limit int) (masked []byte, fits bool) {
	if !r.pattern.Match(text) {
		return text, true
	}
	copied := 0
	for match := range r.pattern.Matches(text, readings) {
		masked, copied = r.pattern.Expand(append(masked, text[copied:match[0]]...), r.placeholder, text, match), match[1]
		if len(masked)+len(text)-copied > limit {
			return nil, false
		}
	}
	return append(masked, text[copied:]...), true
}
