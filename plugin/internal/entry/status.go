package entry

import (
	"bytes"
	"strconv"

	"datadoglogs/plugin/internal/entry/reserved"
)

// ownStatus is what a record has that bears on its status.
type ownStatus struct {
	field  *field   // under `status`
	aside  []byte   // `,"status_original":`
	levels []*field // under any of Datadog's names for it
	stream *field   // of a container
}

func (e *Encoder) findOwnStatus() {
	s := &e.status
	if *s = (ownStatus{levels: s.levels[:0]}); e.format.status == nil && e.container == nil {
		return
	}
	if s.field = e.own(statusKey); s.field != nil {
		s.aside = e.asideFor(statusKey)
	}
	if e.container == nil || e.format.tagIsStatus {
		return
	}
	for _, k := range keysOf[reserved.Status] {
		if f := e.own(k); f != nil {
			s.levels = append(s.levels, f)
		}
	}
	// Docker's driver, and so FireLens, calls the stream the source.
	if s.stream = e.record.first(streamKey.name); s.stream == nil {
		s.stream = e.record.find(dockerStreamKey.name)
	}
}

// onlyStreamTells reports whether a record came from stderr, and has no level of its own.
func (s *ownStatus) onlyStreamTells() bool {
	if s.stream == nil || string(s.stream.value.Text()) != "stderr" {
		return false
	}
	for _, f := range s.levels {
		if !f.value.IsBlank() {
			return false
		}
	}
	return true
}

var errorStatus = []byte("error")

// appendStatus adds the configured status, or else the guessed one.
func (e *Encoder) appendStatus(out []byte, guessError bool) []byte {
	status := statusName(e.render(e.format.status, e.record.peek, nil))
	if len(status) == 0 && guessError {
		status = errorStatus
	}
	start := len(out)
	out = statusKey.appendMember(out, status)
	if own := e.status.field; own != nil {
		own.omitted, own.rename = len(status) > 0 && (own.value.IsBlank() || bytes.Equal(own.member, out[start:])), nil
		if len(status) > 0 {
			own.rename = e.status.aside
		}
	}
	return out
}

var (
	syslogLevels = bytes.Fields([]byte("emerg alert critical error warn notice info debug"))
	bunyanLevels = bytes.Fields([]byte("trace debug info warn error fatal")) // 10 to 60, as in pino too
	httpLevels   = bytes.Fields([]byte("info info info warn error"))         // 1xx to 5xx
)

// statusName names a number. Datadog would take any past 7 for info.
func statusName(text []byte) []byte {
	if len(text) == 0 || len(text) > 3 || text[0] > '9' {
		return text
	}
	switch n, err := strconv.Atoi(shared(text)); {
	case err != nil || n < 0:
	case n < 8:
		return syslogLevels[n]
	case n >= 10 && n < 70:
		return bunyanLevels[n/10-1]
	case n >= 100 && n < 600:
		return httpLevels[n/100-1]
	}
	return text
}
