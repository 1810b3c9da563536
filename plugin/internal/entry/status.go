package entry

import (
	"bytes"
	"slices"

	"datadoglogs/plugin/internal/entry/reserved"
)

// ownStatus is what a record has that bears on its status.
type ownStatus struct {
	field    *field   // under `status`
	original []byte   // `,"status_original":`
	levels   []*field // under any of Datadog's names for it
	stream   *field   // of a container

	isGuessed bool // the status of the record just written comes from its stream
}

func (e *Encoder) findOwnStatus() {
	s := &e.status
	*s = ownStatus{levels: s.levels[:0]}
	if e.format.status == nil && e.container == nil {
		return
	}
	s.field = e.own(statusKey)
	if s.field != nil {
		s.original = e.originalNameFor(statusKey)
	}
	if e.container == nil || e.format.tagIsStatus {
		return
	}
	for _, k := range keysOf[reserved.Status] {
		if f := e.own(k); f != nil {
			s.levels = append(s.levels, f)
		}
	}
	s.stream = e.record.first(streamKey.name)
	if s.stream == nil {
		s.stream = e.record.find(dockerStreamKey.name)
	}
}

func (s *ownStatus) isStderr() bool {
	return s.stream != nil && string(s.stream.value.Text()) == "stderr"
}

func (s *ownStatus) hasLevel() bool {
	return slices.ContainsFunc(s.levels, func(f *field) bool { return !f.value.IsBlank() })
}

var errorStatus = []byte("error")

// appendStatus adds the configured status, or else the one that the stream suggests.
func (e *Encoder) appendStatus(out []byte) []byte {
	status := e.render(e.format.status, e.record.peek, nil)
	if n, isNumber := statusNumber(status); isNumber {
		e.rendered = append(e.rendered[:0], e.format.statusScale(n)...)
		status = e.rendered
		if len(status) == 0 {
			e.noticeOnce("dd_status has found a number whose meaning is not certain, and sets no status for it; name the logger's scale in dd_status_scale")
		}
	}
	e.status.isGuessed = len(status) == 0 && e.status.isStderr() && !e.status.hasLevel() && !e.inner.hasLevel
	if e.status.isGuessed {
		status = errorStatus
	}
	start := len(out)
	out = statusKey.appendMember(out, status)
	if own := e.status.field; own != nil {
		own.omitted = len(status) > 0 && (own.value.IsBlank() || bytes.Equal(own.member, out[start:]))
		own.rename = nil
		if len(status) > 0 {
			own.rename = e.status.original
		}
	}
	return out
}
