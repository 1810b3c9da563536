package entry

import (
	"strings"
	"unicode"

	"datadoglogs/sender"
)

const (
	// Each service with a name of its own is two series in Fluent Bit's metrics.
	maxServices    = 200
	maxServiceName = 100

	otherServices = "(other)"
	noService     = "(none)"
)

// services counts entries and bytes by service, between two reports.
type services struct {
	byName  map[string]*usage // by the name as it came, cut
	last    *usage
	changed []*usage
}

type usage struct {
	name, label    string
	entries, bytes int
}

func (s *services) add(name []byte, bytes int) {
	name = name[:min(len(name), maxServiceName)]
	if s.last == nil || s.last.name != string(name) {
		s.last = s.find(name)
	}
	if s.last.entries == 0 {
		s.changed = append(s.changed, s.last)
	}
	s.last.entries++
	s.last.bytes += min(bytes, sender.MaxEntryBytes)
}

func (s *services) find(name []byte) *usage {
	if s.byName == nil {
		s.byName = map[string]*usage{"": {label: noService}, otherServices: {name: otherServices, label: otherServices}}
	}
	if u := s.byName[string(name)]; u != nil {
		return u
	}
	if len(s.byName) >= maxServices+2 {
		return s.byName[otherServices]
	}
	u := &usage{name: string(name), label: strings.Map(printable, string(name))}
	s.byName[u.name] = u
	return u
}

// printable also replaces what would need an escape in a label.
func printable(c rune) rune {
	if !unicode.IsPrint(c) || c == '"' || c == '\\' {
		return '_'
	}
	return c
}

func (s *services) report(observer Observer) {
	for _, u := range s.changed {
		observer.Encoded(u.label, u.entries, u.bytes)
		u.entries = 0
		u.bytes = 0
	}
	s.changed = s.changed[:0]
}

// limitRate counts an entry towards its service's limit, and reports whether it is dropped.
func (e *Encoder) limitRate(c *Chunk, entry []byte) (isDropped bool) {
	if e.rateLimit.perSecond == 0 || e.isNotice {
		return false
	}
	service := e.serviceName()
	count := e.rateLimit.count(c, service, e.event.seconds)
	if count <= e.rateLimit.perSecond || e.isError(entry) {
		return false
	}
	e.rateLimit.noteDrop(service)
	e.tally.RateLimited++
	e.explainAt(unsafeString(e.tag), e.event.millis(), "its service is past service_rate_limit")
	return true
}
