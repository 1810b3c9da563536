// Package lines joins an application's lines into entries, and applies the Datadog Agent's
// processing rules to them. It works on text, and knows nothing of records.
package lines

import (
	"bytes"
	"slices"
	"time"
)

const (
	// MaxGap ends an entry, or a line that comes in pieces. It is measured by the lines' own times.
	MaxGap = time.Second

	// The lines of one message are written at once. A later line needs more to show that it belongs.
	maxMessageTime = 100 * time.Millisecond

	// MaxEntryBytes leaves room for tags and attributes under Datadog's limit of 1 MB.
	MaxEntryBytes = 900_000

	// Of an entry that was sent unfinished, this much of the start and the end is kept.
	contextHead, contextTail = 1 << 10, 7 << 10
)

// An Entry is one or more lines.
type Entry struct {
	Text []byte
	// Sent is how much of Text was sent before, as the entry could not wait or was too large.
	// Rules still read that part, so that they judge the rest as they would the whole.
	Sent int
	// IsCut is set if the last line lacks its end.
	IsCut bool
}

// A Stream joins the lines of one source, such as a container's stderr.
// For each line, call Judge; then Take, if the line ends the entry before it; then Add.
type Stream struct {
	entry     Entry
	state     state
	firstTime int64  // of the entry
	lastTime  int64  // in nanoseconds
	blanks    []byte // blank lines, which are part of the entry only if it goes on
	size      int    // of the unsent text in JSON; 0 until a second line comes
}

// A Step says what a line does to its stream.
type Step struct {
	EndsEntry bool

	continues, isBlank bool
	next               state
	time               int64
	size               int
}

// Judge takes a line without its line ending, and its time in nanoseconds.
func (s *Stream) Judge(p *Processor, line []byte, at int64) Step {
	step := Step{time: at}
	current := s.state
	if time.Duration(at-s.lastTime).Abs() > MaxGap {
		current = state{sawStart: current.sawStart}
	}
	switch {
	case s.entry.IsCut:
		step.next = s.state
		step.continues = true
	case isBlank(line):
		step.isBlank = true
		step.next = current
		return step
	case p.multiLine != nil:
		step.next, step.continues = current.afterRule(p.matchStart(line))
	case p.AutoMultiLine:
		step.next, step.continues = current.after(line, s.entry.Text, time.Duration(at-s.firstTime) <= maxMessageTime)
	}
	if !step.continues {
		step.EndsEntry = true
		return step
	}
	added := sizeInJSON(line) + sizeInJSON(s.blanks) + len(`\n`)
	step.size = added + s.size
	if s.size == 0 {
		step.size += sizeInJSON(s.entry.Text[s.entry.Sent:])
	}
	if step.size > MaxEntryBytes {
		step.EndsEntry = true
		step.size = added
	}
	return step
}

// Add takes the line that was judged.
func (s *Stream) Add(step Step, line []byte) {
	s.state = step.next
	s.lastTime = step.time
	if step.isBlank {
		const maxBlankBytes = 1 << 10
		if len(s.blanks)+len(line) < maxBlankBytes {
			s.blanks = append(append(s.blanks, '\n'), line...)
		}
		return
	}
	wasCut := s.entry.IsCut
	if step.continues {
		s.Shrink()
	} else {
		s.entry = Entry{Text: s.entry.Text[:0]}
		s.firstTime = step.time
	}
	if step.continues && !wasCut {
		s.entry.Text = append(append(s.entry.Text, s.blanks...), '\n')
	}
	s.entry.Text = append(s.entry.Text, line...)
	s.size = step.size
	s.blanks = s.blanks[:0]
	s.entry.IsCut = false
}

// ExpectRest says that the line just added lacks its end, which comes next.
func (s *Stream) ExpectRest() { s.entry.IsCut = true }

// Unsent counts the bytes that Take would give for the first time.
func (s *Stream) Unsent() int { return len(s.entry.Text) - s.entry.Sent }

// MayContinue reports whether a further line could belong to the entry.
func (s *Stream) MayContinue() bool { return s.state.kind != complete }

// IsUnfinished reports whether a further line is likely, as the entry has several already, or an open bracket.
func (s *Stream) IsUnfinished() bool { return s.size > 0 || s.state.kind > ordinary }

// Take returns the entry so far, which is valid until the stream's next change.
func (s *Stream) Take() Entry {
	entry := s.entry
	s.entry.Sent = len(entry.Text)
	s.size = 0
	return entry
}

// Shrink lets go of most of a long entry that has been taken.
func (s *Stream) Shrink() {
	text := s.entry.Text
	switch {
	case s.Unsent() > 0 || cap(text) <= contextHead+contextTail:
		return
	case len(text) > contextHead+contextTail:
		text = slices.Concat(text[:contextHead], text[len(text)-contextTail:])
	default:
		text = slices.Clone(text)
	}
	s.entry.Text = text
	s.entry.Sent = len(text)
}

// Footprint is the memory that the stream holds.
func (s *Stream) Footprint() int { return cap(s.entry.Text) }

func isBlank(line []byte) bool {
	return len(line) == 0 || line[0] <= ' ' && len(bytes.TrimSpace(line)) == 0
}

// sizeInJSON takes text beyond ASCII for valid.
func sizeInJSON(text []byte) int {
	size := len(text)
	for _, c := range text {
		size += int(escapeSizes[c])
	}
	return size
}

var escapeSizes = func() (extra [256]uint8) {
	for c := range ' ' {
		extra[c] = uint8(len(`u0000`))
	}
	for _, c := range "\"\\\n\r\t" {
		extra[c] = 1
	}
	return extra
}()
