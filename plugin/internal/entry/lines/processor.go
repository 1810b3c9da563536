package lines

import (
	"bytes"
	"encoding/json/jsontext"
	"slices"
	"time"

	"datadoglogs/plugin/internal/entry/pattern"
	"datadoglogs/plugin/internal/entry/scan"
)

// All containers share one goroutine. So the rules of each get a burst of time,
// which fills up again by a share of the clock, and some time for each byte.
const (
	burstTime    = 200 * time.Millisecond
	clockDivisor = 20
	timePerByte  = 500 * time.Nanosecond
)

// Masks may make a text this much longer.
const maxGrowthFactor, maxGrowthBytes = 16, 4 << 10

// TruncationMarker stands where text was left out.
const TruncationMarker = "...TRUNCATED..."

// maxHalfSecret is what a line loses at its end if it is sent unfinished, and there are masks.
const maxHalfSecret = 256

// The causes for which a message is withheld, apart from Rules.Broken.
const (
	causeTime   = "the container's masks have used up their time; make their patterns simpler"
	causeGrowth = "the masks would make it over 16 times as long; do not let a pattern match empty text"
)

// A Processor joins and judges the lines of one container, in one goroutine.
type Processor struct {
	// AutoMultiLine is set if lines are joined by their looks. A multi_line rule comes first.
	AutoMultiLine bool

	// SectionMasks, if set, lets the section's masks read what was sent before, as rules do. It returns a new copy.
	SectionMasks func(text []byte) []byte

	rules     []rule
	multiLine *pattern.Pattern
	broken    string
	hasMask   bool

	// A slow exclusion must not take the time of a sound mask.
	maskTime, filterTime allowance
}

// NewProcessor applies the section's rules first, as the Agent does with its global ones.
func NewProcessor(section, own Rules, detects bool) *Processor {
	var all Rules
	for _, r := range section.list {
		r.label += " of processing_rules"
		all.list = append(all.list, r)
	}
	all.Append(own)
	if all.lostJoining && all.Broken == "" && slices.ContainsFunc(own.list, spansLines) {
		all.Broken = "a multi_line rule is invalid, so a mask could miss a secret that spans lines"
	}
	p := &Processor{AutoMultiLine: detects, broken: all.Broken, hasMask: all.HasMask()}
	for _, r := range all.list {
		if r.kind == multiLineRule {
			p.multiLine = r.pattern
		} else {
			p.rules = append(p.rules, r)
		}
	}
	return p
}

// Joins reports whether any lines are joined.
func (p *Processor) Joins() bool { return p.AutoMultiLine || p.multiLine != nil }

// HasRules reports whether Apply can do anything.
func (p *Processor) HasRules() bool { return len(p.rules) > 0 || p.broken != "" }

// HasMask also holds for a mask that is broken.
func (p *Processor) HasMask() bool { return p.hasMask }

// matchStart joins nothing when its time is used up.
func (p *Processor) matchStart(line []byte) bool {
	p.filterTime.earn(len(line))
	matched, finished := p.multiLine.Match(line, &p.filterTime.Budget)
	return matched || !finished
}

// NeedsStart reports whether a line is the rest of an entry, and a mask could need the lines before it.
func (p *Processor) NeedsStart(line []byte) bool {
	if !slices.ContainsFunc(p.rules, spansLines) || !p.Joins() || isBlank(line) {
		return false
	}
	if p.multiLine != nil {
		return !p.matchStart(line)
	}
	return isIndented(line)
}

// A Verdict is what the rules make of an entry.
type Verdict struct {
	Text       []byte
	Masked     bool
	ExcludedBy string // the rule that keeps it from being sent
	Withheld   string // why a mask cannot be applied, so that nothing of the text may be sent
	Unfiltered bool   // an exclusion had no time left, and was passed over
}

// Apply gives the part of an entry that has not been sent, as the rules leave it.
func (p *Processor) Apply(entry Entry) Verdict {
	v := Verdict{Text: entry.Text}
	if p.HasRules() {
		v = p.apply(entry.Text, nil, true)
	}
	if entry.Sent == 0 && !entry.IsCut || v.ExcludedBy != "" || v.Withheld != "" {
		return v
	}
	if p.SectionMasks != nil {
		v.Text = p.SectionMasks(v.Text)
	}
	if entry.Sent > 0 {
		v.Text = p.without(entry.Text[:entry.Sent], v.Text)
	}
	if entry.IsCut && len(v.Text) > 0 && (p.hasMask || p.SectionMasks != nil) {
		// The line may end in the first half of a secret, which no mask can know.
		v.Text = slices.Concat(v.Text[:max(len(v.Text)-maxHalfSecret, 0)], []byte(TruncationMarker))
	}
	v.Masked = !bytes.Equal(v.Text, bytes.TrimLeft(entry.Text[entry.Sent:], "\n"))
	return v
}

// without takes the sent part off a masked text. What the masks leave of that part alone is known to be safe, and to have gone.
func (p *Processor) without(sent, masked []byte) []byte {
	sent = p.apply(sent, nil, false).Text
	if p.SectionMasks != nil {
		sent = p.SectionMasks(sent)
	}
	same := 0
	for same < min(len(sent), len(masked)) && sent[same] == masked[same] {
		same++
	}
	return bytes.TrimLeft(masked[same:], "\n")
}

// ApplyToFields is for a record with no line, as JSON. A rule may also match its message alone, which may be nil.
func (p *Processor) ApplyToFields(json, message []byte) Verdict {
	masked := p.apply(message, nil, false)
	if masked.Withheld != "" {
		return masked
	}
	if !masked.Masked {
		return p.apply(json, message, true)
	}
	v := p.apply(replaceMessage(json, masked.Text), masked.Text, true)
	v.Masked = true
	return v
}

func replaceMessage(json, message []byte) []byte {
	quoted, _ := jsontext.AppendQuote(nil, message) // invalid UTF-8 is replaced, and reported too
	for m := range scan.Members(json) {
		if string(m.Name()) == "message" {
			start := m.At + len(m.Key)
			return slices.Concat(json[:start], quoted, json[start+len(m.Value):])
		}
	}
	return json
}

// WouldMask reports whether the masks change a text, or cannot tell.
func (p *Processor) WouldMask(text []byte) bool {
	v := p.apply(text, nil, false)
	return v.Masked || v.Withheld != ""
}

func (p *Processor) apply(text, message []byte, filters bool) Verdict {
	p.maskTime.earn(len(text))
	p.filterTime.earn(len(text))
	v := Verdict{Text: text}
	maxLength := maxGrowthFactor*len(text) + maxGrowthBytes
	for i := range p.rules {
		r := &p.rules[i]
		if r.kind == maskRule {
			p.mask(&v, r, maxLength)
		} else if filters {
			p.filter(&v, r, message)
		}
		if v.ExcludedBy != "" || v.Withheld != "" {
			return Verdict{ExcludedBy: v.ExcludedBy, Withheld: v.Withheld}
		}
	}
	if p.broken != "" {
		return Verdict{Withheld: p.broken}
	}
	return v
}

func (p *Processor) filter(v *Verdict, r *rule, other []byte) {
	matched, finished := r.pattern.Match(v.Text, &p.filterTime.Budget)
	if other == nil && finished && !matched {
		other = agentForm(v.Text, r)
	}
	if other != nil && finished && !matched {
		matched, finished = r.pattern.Match(other, &p.filterTime.Budget)
	}
	if !finished {
		v.Unfiltered = true
	} else if matched == (r.kind == excludeRule) {
		v.ExcludedBy = r.label
	}
}

func (p *Processor) mask(v *Verdict, r *rule, maxLength int) {
	matchesForAgent := 0
	if other := agentForm(v.Text, r); other != nil {
		if finished := r.pattern.Each(other, &p.maskTime.Budget, func([]int) { matchesForAgent++ }); !finished {
			v.Withheld = causeTime
			return
		}
	}
	matches := p.replaceAll(v, v.Text, r, maxLength)
	if matchesForAgent <= matches || v.Withheld != "" {
		return
	}
	if other := agentForm(v.Text, r); other != nil {
		p.replaceAll(v, other, r, maxLength)
	}
}

// replaceAll is regexp's ReplaceAll within limits.
func (p *Processor) replaceAll(v *Verdict, text []byte, r *rule, maxLength int) (matches int) {
	var masked []byte
	copied := 0
	// Each reference in a placeholder may stand for a whole match.
	references := bytes.Count(r.placeholder, []byte("$"))
	tooLong := false
	finished := r.pattern.Each(text, &p.maskTime.Budget, func(match []int) {
		tooLong = tooLong || len(masked) > maxLength || references*(match[1]-match[0]) > maxLength
		if !tooLong {
			masked = append(masked, text[copied:match[0]]...)
			masked = r.pattern.Expand(masked, r.placeholder, text, match)
			copied = match[1]
			matches++
		}
	})
	switch {
	case !finished:
		v.Withheld = causeTime
	case tooLong || len(masked)+len(text)-copied > maxLength:
		v.Withheld = causeGrowth
	case matches > 0:
		masked = append(masked, text[copied:]...)
		v.Masked = v.Masked || !bytes.Equal(masked, v.Text)
		v.Text = masked
	}
	return matches
}

// agentForm is an entry of several lines as the Agent shows it to a rule, which may have been
// written for that: JSON is compact, and other lines are joined by a backslash and an n. It is nil if that changes nothing.
func agentForm(text []byte, r *rule) []byte {
	if bytes.IndexByte(text, '\n') < 0 {
		return nil
	}
	if text[0] == '{' || text[0] == '[' {
		compact := jsontext.Value(slices.Clone(text))
		if compact.Compact() == nil {
			return compact
		}
	}
	if r.pattern.MayHold('\\') {
		return bytes.ReplaceAll(text, []byte("\n"), []byte(`\n`))
	}
	return nil
}

// An allowance is a budget that fills up again.
type allowance struct {
	pattern.Budget
	filled time.Time
}

func (a *allowance) earn(bytes int) {
	if a.Left < burstTime {
		now := time.Now()
		a.Left += now.Sub(a.filled) / clockDivisor
		a.filled = now
	}
	a.Left = min(a.Left, burstTime) + time.Duration(bytes)*timePerByte
}
