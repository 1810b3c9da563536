package entry

import (
	"bytes"
	"slices"

	"github.com/tinylib/msgp/msgp"

	"datadoglogs/plugin/internal/entry/packed"
	"datadoglogs/plugin/internal/entry/reserved"
)

const noLine = -1

// A lineRecord is a record taken apart, so that its line can be replaced and its fields left out.
type lineRecord struct {
	raw     packed.Value // exactly the record
	inChunk bool         // raw lies in the chunk being read, and not in a copy
	event   event
	members []member

	line                   int          // the member that holds what the application wrote, or noLine
	pod                    packed.Value // the kubernetes filter's map
	cameWithStream, stderr bool
	isPiece                bool // the line goes on in the next record

	// The stage sets these.
	tag       string
	container *container
	masked    bool
	newLine   []byte // a packed string

	isUnwrapped bool
	unescaped   []byte // a buffer for the text of a Docker line
}

type member struct {
	key, value packed.Value // each exactly
	origin     reserved.Origin
	omitted    bool
}

var (
	packedMessageKey = msgp.AppendString(nil, "message")
	packedLogKey     = msgp.AppendString(nil, "log")
)

// read takes in one record or group marker, and returns what follows it.
// The last record's pod is most likely this one's too, and is then passed over in one comparison.
func (r *lineRecord) read(p, lastPod packed.Value, messageKey key) (rest packed.Value, err error) {
	*r = lineRecord{members: r.members[:0], newLine: r.newLine, unescaped: r.unescaped, line: noLine, inChunk: true}
	if err := r.event.read(p); err != nil {
		return nil, err
	}
	body := r.event.body
	if body.Kind() == msgp.MapType && !r.event.isMarker() {
		rest, err = r.readMembers(body, lastPod)
	} else {
		rest, err = body.Skip()
		r.members = append(r.members, member{key: packedMessageKey, value: body[:len(body)-len(rest)]})
	}
	if err != nil {
		return nil, err
	}
	r.raw = p[:len(p)-len(rest)]
	r.classify(messageKey)
	return rest, nil
}

func (r *lineRecord) readMembers(body, lastPod packed.Value) (packed.Value, error) {
	size, key, err := msgp.ReadMapHeaderBytes(body)
	for ; size > 0 && err == nil; size-- {
		var value, rest packed.Value
		value, err = packed.Value(key).Skip()
		if err != nil {
			break
		}
		if len(lastPod) > 0 && bytes.HasPrefix(value, lastPod) {
			rest = value[len(lastPod):]
		} else {
			rest, err = value.Skip()
		}
		r.members = append(r.members, member{key: key[:len(key)-len(value)], value: value[:len(value)-len(rest)]})
		key = rest
	}
	return key, err
}

// classify finds what the platform has put into the record. A filter that parses the line
// may have added the same names again, so the first of each counts, and for the pod the last.
func (r *lineRecord) classify(messageKey key) {
	message, keyed := noLine, noLine
	others := 0
	var sawTime, isJoined, fromCRI, isPartial, isLast bool
	for i := range r.members {
		m := &r.members[i]
		name := m.key.Text()
		text, _, isText := m.value.Bytes()
		origin := reserved.Find(name).Origin
		switch {
		case origin == reserved.Metadata && m.value.Kind() == msgp.MapType:
			m.origin = origin
			if kubernetesKey.isNamed(name) {
				r.pod = m.value
			}
		case !isText:
			others++
		case origin == reserved.Task:
			m.origin = origin
		case origin == reserved.Stream && !r.cameWithStream && (string(text) == "stdout" || string(text) == "stderr"):
			m.origin = origin
			r.cameWithStream = true
			r.stderr = string(text) == "stderr"
		case origin == reserved.Runtime && string(name) != "time":
			m.origin = origin
			// The multiline parser writes _p, and has put the pieces together.
			isJoined = isJoined || string(name) == "_p"
			fromCRI = fromCRI || string(name) == "logtag"
			isPartial = isPartial || string(name) == "logtag" && string(text) == "P" || string(name) == "partial_message" && string(text) == "true"
			isLast = isLast || string(name) == "partial_last" && string(text) == "true"
		case origin == reserved.Runtime && !sawTime && r.event.isAt(text):
			m.origin = origin
			sawTime = true
		case logKey.isNamed(name) && r.line == noLine:
			r.line = i
		case messageKey.isNamed(name) && keyed == noLine:
			keyed = i
		case string(name) == "message" && message == noLine:
			message = i
		default:
			others++
		}
	}
	r.isPiece = isPartial && !isLast && !isJoined
	if r.line == noLine {
		r.line = keyed
	}
	// Beside other fields, `message` is most likely one of them, parsed from a line that is gone.
	if r.line == noLine && (fromCRI || others == 0) {
		r.line = message
	}
}

// text is the line without its line ending, which Docker leaves in.
func (r *lineRecord) text() []byte {
	text := r.members[r.line].value.Text()
	if r.isPiece {
		return text
	}
	return bytes.TrimSuffix(text, []byte("\n"))
}

// setLine adds the member if there is none.
func (r *lineRecord) setLine(text []byte) {
	if r.line == noLine {
		r.line = len(r.members)
		r.members = append(r.members, member{key: packedLogKey})
	} else if bytes.Equal(text, r.members[r.line].value.Text()) {
		return
	}
	r.newLine = msgp.AppendStringFromBytes(r.newLine[:0], text)
	r.members[r.line].value = r.newLine
}

// isOwn holds for a field other than the line that the platform has not put there.
func (r *lineRecord) isOwn(position int) bool {
	m := &r.members[position]
	return position != r.line && !m.omitted && (m.origin == reserved.Application || m.origin == reserved.Task && r.pod != nil)
}

func (r *lineRecord) omitOwn() {
	for i := range r.members {
		r.members[i].omitted = r.members[i].omitted || r.isOwn(i)
	}
}

// detach copies the record out of its chunk.
func (r *lineRecord) detach(messageKey key) {
	if r.inChunk {
		tag, container, isUnwrapped := r.tag, r.container, r.isUnwrapped
		_, _ = r.read(slices.Clone(r.raw), nil, messageKey) // it has been read before
		r.inChunk = false
		r.tag = tag
		r.container = container
		if isUnwrapped {
			r.unwrap()
		}
	}
}

// buffered is the memory that a record holds beside its raw bytes.
func (r *lineRecord) buffered() int { return cap(r.newLine) + cap(r.unescaped) }
