package entry

import (
	"github.com/tinylib/msgp/msgp"

	"datadoglogs/plugin/internal/entry/platform"
	"datadoglogs/plugin/internal/entry/reserved"
)

var (
	stdoutMember = streamMember("stdout")
	stderrMember = streamMember("stderr")
)

func streamMember(name string) member {
	return member{key: msgp.AppendString(nil, "stream"), value: msgp.AppendString(nil, name), origin: reserved.Stream}
}

// unwrap takes the time, the stream and the text out of a line of a container's file, if no
// parser has. Fluent Bit's parser takes more CPU for that than the whole plugin does for the line.
func (r *lineRecord) unwrap() {
	if r.cameWithStream || r.line == noLine {
		return
	}
	line, ok := platform.ReadFileLine(r.members[r.line].value.Text(), &r.unescaped)
	if !ok {
		return
	}
	at, ok := parseISO8601(line.Time)
	if !ok {
		return
	}
	r.event.seconds = at.Unix()
	r.event.nanos = int64(at.Nanosecond())
	r.stderr = line.Stderr
	r.isPiece = line.IsPiece
	r.isUnwrapped = true
	r.setLine(line.Text)
	if line.Stderr {
		r.members = append(r.members, stderrMember)
	} else {
		r.members = append(r.members, stdoutMember)
	}
}

// isExcludedStream does what the kubernetes filter would have done, had it known the line's stream.
func (s *stage) isExcludedStream(r *lineRecord) bool {
	if !r.isUnwrapped || r.container == nil || !s.containers.options.ExcludesStreams {
		return false
	}
	if r.stderr {
		return r.container.ExcludesStderr
	}
	return r.container.ExcludesStdout
}
