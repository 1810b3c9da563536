package lines

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"

	"datadoglogs/plugin/internal/entry/pattern"
)

// maxInstructions bounds the memory of one list of rules, at about 4 MB. Time has a bound of its own.
const maxInstructions = 50_000

// maxRules is far more than anyone writes. Each rule has tables of a fixed size.
const maxRules = 256

type ruleKind int

const (
	maskRule ruleKind = iota
	excludeRule
	includeRule
	multiLineRule
)

var ruleKinds = map[string]ruleKind{
	"mask_sequences": maskRule, "exclude_at_match": excludeRule, "include_at_match": includeRule, "multi_line": multiLineRule,
}

// agentOnlyKinds are valid for the Agent, and have no counterpart here.
var agentOnlyKinds = []string{"exclude_truncated", "remap_source"}

type rule struct {
	kind        ruleKind
	label       string // for messages
	pattern     *pattern.Pattern
	placeholder []byte
}

// Rules are the Agent's processing rules, in their order. The zero value has none.
type Rules struct {
	// Broken says why a mask cannot be applied. Every message is then withheld.
	Broken string

	list         []rule
	instructions int
	lostJoining  bool // a multi_line rule cannot be followed
}

// A Problem is a rule that is not followed. Its text holds nothing of the rule, as a pattern may spell out a secret.
type Problem struct {
	Text string
	// IsValid is set if the Agent would accept the rule.
	IsValid bool
}

// AgentJSON reads configuration as the Agent does.
var AgentJSON = json.JoinOptions(json.MatchCaseInsensitiveNames(true), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// mentionsMask reports whether configuration that cannot be read may have asked for a mask.
var mentionsMask = regexp.MustCompile(`(?i)mask[_ -]?seq|type\W+mask|^mask|replace.?placeholder`).Match

type ruleConfig struct {
	Type        string `json:"type"`
	Pattern     string `json:"pattern"`
	Placeholder string `json:"replace_placeholder"`
}

// Add appends a JSON array of rules. A rule that cannot be followed costs no other, unless it is a mask.
func (r *Rules) Add(array []byte) (problems []Problem) {
	var items []jsontext.Value
	if json.Unmarshal(array, &items, AgentJSON) != nil {
		const text = `the rules are not a JSON array such as [{"type":"exclude_at_match","name":"probes","pattern":"/health"}]; in JSON, write \\d for \d`
		r.WithholdIfMask(array, text)
		return []Problem{{Text: text}}
	}
	for i, item := range items {
		label := fmt.Sprint("rule ", i+1)
		var config ruleConfig
		err := json.Unmarshal(item, &config, AgentJSON)
		if err != nil {
			err = errors.New("is not an object whose type and pattern are text")
		} else {
			err = r.add(config, label)
		}
		if err == nil {
			continue
		}
		problem := Problem{Text: label + " " + err.Error(), IsValid: slices.Contains(agentOnlyKinds, config.Type)}
		problems = append(problems, problem)
		if kind, isKnown := ruleKinds[config.Type]; kind == multiLineRule {
			r.lostJoining = true
		} else if kind == maskRule && (isKnown || !problem.IsValid) {
			r.WithholdIfMask(item, problem.Text)
		}
	}
	return problems
}

func spansLines(r rule) bool { return r.kind == maskRule && r.pattern.MayHold('\n') }

// WithholdIfMask fails closed, if some configuration that is not followed may have asked for a mask.
func (r *Rules) WithholdIfMask(configuration []byte, cause string) {
	if r.Broken == "" && mentionsMask(configuration) {
		r.Broken = cause
	}
}

func (r *Rules) add(config ruleConfig, label string) error {
	kind, isKnown := ruleKinds[config.Type]
	switch {
	case slices.Contains(agentOnlyKinds, config.Type):
		return fmt.Errorf("has the type %s, which only the Datadog Agent follows", config.Type)
	case !isKnown:
		return errors.New("has an unknown type; write mask_sequences, exclude_at_match, include_at_match or multi_line")
	case config.Pattern == "":
		return errors.New("has no pattern")
	}
	// The Agent joins lines with a backslash and an n, so its dot runs on from line to line.
	expression := "(?s)" + config.Pattern
	switch kind {
	case multiLineRule:
		expression = "^" + config.Pattern
	case maskRule:
		// A mask that ends in $ must still match once its line has been joined to another.
		expression = "(?m)" + expression
	default:
	}
	size, err := pattern.Size(expression)
	if fault, found := errors.AsType[*syntax.Error](err); found {
		return fmt.Errorf("has a pattern that is not in Go's syntax: %s", fault.Code)
	}
	if r.instructions+size > maxInstructions || len(r.list) >= maxRules {
		return errors.New("makes the rules too large; use fewer rules, or smaller counts in {}")
	}
	compiled, err := pattern.Compile(expression)
	if err != nil {
		return errors.New("has a pattern that is not in Go's syntax")
	}
	r.instructions += size
	r.list = append(r.list, rule{kind, label, compiled, []byte(config.Placeholder)})
	return nil
}

// IsEmpty reports whether the rules ask for nothing.
func (r *Rules) IsEmpty() bool { return len(r.list) == 0 && r.Broken == "" }

// HasMask also holds for a mask that is broken.
func (r *Rules) HasMask() bool {
	return r.Broken != "" || slices.ContainsFunc(r.list, func(r rule) bool { return r.kind == maskRule })
}

// SoundMasks leaves out all that could lose a log.
func (r *Rules) SoundMasks() Rules {
	masks := slices.DeleteFunc(slices.Clone(r.list), func(r rule) bool { return r.kind != maskRule })
	return Rules{list: masks, instructions: r.instructions}
}

// Append adds other rules after these.
func (r *Rules) Append(other Rules) {
	r.list = slices.Concat(r.list, other.list)
	r.instructions += other.instructions
	r.lostJoining = r.lostJoining || other.lostJoining
	if r.Broken == "" {
		r.Broken = other.Broken
	}
}

// Footprint estimates the memory that the rules hold.
func (r *Rules) Footprint() int {
	const perRule, perInstruction = 8 << 10, 80
	return len(r.list)*perRule + r.instructions*perInstruction
}
