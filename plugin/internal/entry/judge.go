package entry

import (
	"bytes"
	"time"

	"github.com/tinylib/msgp/msgp"

	"datadoglogs/plugin/internal/entry/lines"
	"datadoglogs/plugin/internal/entry/mask"
	"datadoglogs/plugin/internal/entry/reserved"
	"datadoglogs/plugin/internal/entry/scan"
)

const (
	withheldNotice = "[WITHHELD] datadog_logs cannot mask this message: "
	causeNoStart   = "its first lines were read before a restart or a reload, and a mask may need them; nothing needs a fix"
	causeNoLine    = "the pod has a mask, and the record came without its line; remove Merge_Log, or any parser, on its way"
)

func (s *stage) isHistory(r *lineRecord) bool {
	millis := r.event.millis()
	return millis < s.accepted.from && !s.format.keepLate && !s.inGroup && millis < s.firstStart().UnixMilli()
}

// spansRestart holds if the lines before a record may have been sent by an earlier run.
func (s *stage) spansRestart(r *lineRecord) bool {
	at := time.UnixMilli(r.event.millis())
	return at.Before(s.began.Add(time.Second)) && s.firstStart().Before(s.began.Add(-time.Second)) && at.After(s.firstStart())
}

func (s *stage) explain(r *lineRecord, reason string) {
	s.explainAt(r.tag, r.event.millis(), reason)
}

func (e *Encoder) explainAt(tag string, millis int64, reason string) {
	if e.explains != nil {
		e.explains(tag, time.UnixMilli(millis).UTC(), reason)
	}
}

// judge applies the rules to an entry, of which r is the first record, and makes r ready.
func (s *stage) judge(r *lineRecord, p *lines.Processor, entry lines.Entry) {
	v := p.Apply(entry)
	if entry.Sent > 0 && len(v.Text) == 0 && v.ExcludedBy == "" && v.Withheld == "" {
		s.explain(r, "all of it lies inside a secret that is masked")
		s.recycle(r)
		return
	}
	if p.HasMask() && v.ExcludedBy == "" && v.Withheld == "" {
		s.omitParsed(r, p, entry.Text, v)
	}
	s.follow(r, v)
}

// omitParsed leaves out the fields that could show what a mask hides in the line.
func (s *stage) omitParsed(r *lineRecord, p *lines.Processor, line []byte, v lines.Verdict) {
	var echo *mask.Echo
	inLine := map[string]bool{}
	for i := range r.members {
		if !r.isOwn(i) {
			continue
		}
		if v.Masked && echo == nil {
			echo = mask.NewEcho(line, v.Text)
			for m := range scan.Members(scan.AsObject(line)) {
				inLine[string(scan.AppendText(nil, m.Key[:len(m.Key)-len(":")]))] = true
			}
		}
		m := &r.members[i]
		s.rendered = s.appendMember(s.rendered[:0], m)
		m.omitted = v.Masked && (inLine[string(m.key.Text())] || echo.Touches(m.key) || echo.Touches(m.value)) ||
			p.WouldMask(s.rendered) || m.value.Kind() == msgp.StrType && p.WouldMask(m.value.Text())
		r.masked = r.masked || m.omitted
	}
}

func (s *stage) appendMember(dst []byte, m *member) []byte {
	// The record has been read whole.
	dst, _ = s.json.appendKey(dst, m.key)
	dst, _, _ = s.json.appendValue(append(dst, ':'), m.value)
	return dst
}

// judgeFields is for a record that has no line. The rules see its fields as compact JSON.
func (s *stage) judgeFields(r *lineRecord, p *lines.Processor) {
	if !p.HasRules() {
		s.pass(r)
		return
	}
	json := s.rendered[:0]
	json = append(json, '{')
	var message []byte
	for i := range r.members {
		if m := &r.members[i]; r.isOwn(i) {
			json = append(s.appendMember(json, m), ',')
			if messageKey.isNamed(m.key.Text()) {
				message = m.value.Text()
			}
		}
	}
	json = append(bytes.TrimSuffix(json, []byte(",")), '}')
	s.rendered = json

	v := p.ApplyToFields(json, message)
	switch {
	case v.ExcludedBy != "" || v.Withheld != "":
	case r.container != nil && r.container.Rules.HasMask():
		v = lines.Verdict{Withheld: causeNoLine}
	case v.Masked:
		// Datadog parses it again.
		r.omitOwn()
	default:
		s.noteUnfiltered(v)
		s.pass(r)
		return
	}
	s.follow(r, v)
}

func (s *stage) follow(r *lineRecord, v lines.Verdict) {
	s.noteUnfiltered(v)
	switch {
	case v.ExcludedBy != "":
		s.tally.Excluded++
		if s.explains != nil {
			s.explain(r, "it is excluded by "+v.ExcludedBy)
		}
		s.recycle(r)
		return
	case v.Withheld != "":
		s.tally.Withheld++
		s.tally.WithheldCause = v.Withheld
		s.tally.WithheldTag = r.tag
		r.omitOwn()
		r.setLine([]byte(withheldNotice + v.Withheld))
	default:
		r.setLine(v.Text)
		r.masked = r.masked || v.Masked
	}
	s.pass(r)
}

func (s *stage) noteUnfiltered(v lines.Verdict) {
	if v.Unfiltered {
		s.tally.Unfiltered++
	}
}

func (s *stage) pass(r *lineRecord) {
	for i := range r.members {
		if m := &r.members[i]; m.origin == reserved.Runtime && r.container != nil {
			m.omitted = true
		}
	}
	s.ready = append(s.ready, r)
}
