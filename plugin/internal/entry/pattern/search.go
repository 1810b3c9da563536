package pattern

import (
	"io"
	"time"
	"unicode/utf8"
)

const (
	// maxStepTime is the most that one instruction takes for one byte. A search is charged no
	// more than its steps can take, so a pause of the whole process is not blamed on a pattern.
	maxStepTime = 15 * time.Nanosecond

	// A search that may take longer than this is run in a way that can be stopped, and is slower.
	maxUnstoppable = 4 * time.Millisecond

	// One search is linear, but may read far past its match: \d.*x|\d reads to the end for each
	// digit. So only the first few matches are found in the fast way.
	maxUnstoppableMatches = 8
)

// A Budget is the time that searches may still take.
type Budget struct{ Left time.Duration }

func (p *Pattern) maxTimeFor(bytes int) time.Duration {
	return time.Duration(bytes+1) * time.Duration(p.weight) * maxStepTime
}

// Match is regexp's. It says nothing unless it has finished within the budget.
func (p *Pattern) Match(text []byte, budget *Budget) (matched, finished bool) {
	for _, window := range p.windows(text) {
		matched, finished = p.matchIn(window, budget)
		if matched || !finished {
			return matched, finished
		}
	}
	return false, true
}

func (p *Pattern) matchIn(text []byte, budget *Budget) (matched, finished bool) {
	maxTime := p.maxTimeFor(len(text))
	if maxTime > maxUnstoppable || budget.Left <= 0 {
		match, finished := p.findFrom(text, 0, budget)
		return match != nil && finished, finished
	}
	began := time.Now()
	matched = p.regexp.Match(text)
	budget.Left -= min(time.Since(began), maxTime)
	return matched, true
}

// Each visits what regexp's FindAllSubmatchIndex returns, until the budget runs out.
func (p *Pattern) Each(text []byte, budget *Budget, visit func(match []int)) (finished bool) {
	for offset, window := range p.windows(text) {
		finished := p.eachIn(window, budget, func(match []int) {
			shift(match, offset)
			visit(match)
		})
		if !finished {
			return false
		}
	}
	return true
}

func shift(match []int, offset int) {
	for i := range match {
		if match[i] >= 0 {
			match[i] += offset
		}
	}
}

func (p *Pattern) eachIn(text []byte, budget *Budget, visit func(match []int)) (finished bool) {
	if budget.Left <= 0 {
		return false
	}
	at, lastEnd := 0, -1
	if maxTime := p.maxTimeFor(len(text)); maxTime <= maxUnstoppable {
		began := time.Now()
		matches := p.regexp.FindAllSubmatchIndex(text, maxUnstoppableMatches)
		budget.Left -= min(time.Since(began), maxTime*time.Duration(len(matches)+1))
		for _, match := range matches {
			at = match[1]
			lastEnd = match[1]
			visit(match)
		}
		if len(matches) < maxUnstoppableMatches {
			return true
		}
	}
	for {
		match, finished := p.findFrom(text, at, budget)
		if match == nil || !finished {
			return finished
		}
		isEmpty := match[0] == match[1]
		at = match[1]
		// As in regexp, an empty match right after another does not count.
		if at > lastEnd {
			lastEnd = at
			visit(match)
		}
		if isEmpty && at == len(text) {
			return true
		}
		if isEmpty {
			_, size := utf8.DecodeRune(text[at:])
			at += size
		}
	}
}

// findFrom starts a character early, so that \b and ^ hold as in the whole text.
func (p *Pattern) findFrom(text []byte, at int, budget *Budget) (match []int, finished bool) {
	_, early := utf8.DecodeLastRune(text[:at])
	expression := p.regexp
	if early > 0 {
		expression = p.afterAnyCharacter()
	}
	if expression == nil || budget.Left <= 0 {
		return nil, false
	}
	r := &reader{pattern: p, text: text[at-early:], began: time.Now(), limit: budget.Left}
	match = expression.FindReaderSubmatchIndex(r)
	budget.Left -= r.spent()
	if match != nil && early > 0 {
		match = match[2:]
	}
	shift(match, at-early)
	return match, !r.stopped
}

// A reader ends its text early when its time is up. There is no other way to stop regexp.
type reader struct {
	pattern *Pattern
	text    []byte
	at      int

	began     time.Time
	limit     time.Duration
	nextCheck int
	stopped   bool
}

func (r *reader) spent() time.Duration { return min(time.Since(r.began), r.pattern.maxTimeFor(r.at)) }

// ReadRune makes it an io.RuneReader.
func (r *reader) ReadRune() (c rune, size int, err error) {
	if r.at > r.nextCheck {
		const stepsBetweenChecks = 10_000
		r.nextCheck = r.at + stepsBetweenChecks/r.pattern.weight
		r.stopped = r.stopped || r.spent() > r.limit
	}
	if r.stopped || r.at == len(r.text) {
		return 0, 0, io.EOF
	}
	c, size = utf8.DecodeRune(r.text[r.at:])
	r.at += size
	return c, size, nil
}
