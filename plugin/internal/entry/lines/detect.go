package lines

import (
	"bytes"

	"datadoglogs/plugin/internal/entry/scan"
)

// A kind is what the entry so far looks like, which says what may follow.
type kind uint8

const (
	complete     kind = iota // nothing may follow
	ordinary                 // a message, which a stack trace may follow
	header                   // a logger's first line, with the message below it
	pemBlock                 // a key or a certificate
	prettyJSON               // with a bracket still open
	stackTrace               // of Java, Node, .NET or Ruby
	goTrace                  // whose functions are not indented
	pythonFrames             // which end with the exception's own line
	pythonEnd                // which a chained traceback may follow
	pythonChain              // the sentence between two tracebacks
	nodePlace                // file.js:12, which the line of source follows
	nodeSource               // which a caret and the error follow
)

// A state is all that is known of an entry, apart from its text.
type state struct {
	kind     kind
	isDated  bool // it began with a time, so a prompt line that begins nothing else belongs to it
	depth    int  // of open brackets
	sawStart bool // a multi_line rule has matched in this stream
}

// afterRule keeps lines apart until the rule has matched once, so that a wrong rule joins nothing.
func (s state) afterRule(starts bool) (next state, continues bool) {
	if !starts && !s.sawStart {
		return state{}, false
	}
	return state{kind: ordinary, sawStart: true}, !starts && s.kind != complete
}

// after decides whether a line continues an entry. When in doubt, it does not.
func (s state) after(line, entry []byte, isPrompt bool) (next state, continues bool) {
	line = withoutColours(line)
	if s.kind == complete {
		return begin(line), false
	}
	if s.kind == pemBlock && hasPrefix(bytes.TrimSpace(line), "-----END ") {
		return s.as(ordinary), true
	}
	if s.kind == pemBlock && timeAt(line) < 0 && bytes.Count(bytes.TrimSpace(line), []byte(" ")) <= 1 {
		return s, true
	}
	if s.kind == prettyJSON {
		return s.inJSON(line)
	}
	if next, continues := s.inTrace(line, entry); continues {
		return next, true
	}
	if isIndented(line) {
		if s.isDated || s.kind == header {
			return s, true
		}
		return begin(line), false
	}
	if s.kind == header && s.isDated && startsWithLevel(line) {
		return s.as(ordinary), true
	}
	if s.isDated && isPrompt && !beginsEntry(line) {
		if beginsPEM(line) {
			return s.as(pemBlock), true
		}
		return s, true
	}
	return begin(line), false
}

func (s state) as(k kind) state {
	s.kind = k
	return s
}

// inJSON gives up on a line that no printer would write, as the bracket may never be closed.
func (s state) inJSON(line []byte) (next state, continues bool) {
	if !isIndented(line) && !bytes.ContainsAny(line[:1], `}]"`) {
		return begin(line), false
	}
	s.depth += bracketBalance(line)
	if s.depth <= 0 {
		return state{}, true
	}
	return s, true
}

// beginsEntry holds for what a logger or a crash writes first.
func beginsEntry(line []byte) bool {
	return timeAt(line) >= 0 || startsWithDate(line) || line[0] == '{' || startsWithLevel(line) || startsCrash(line) ||
		isException(line) || isPythonHeader(line) || isRubyError(line)
}

// A time that starts later than this is part of a message, or of an access log.
const maxLeadingTime = 32

// begin gives the state after an entry's first line.
func begin(line []byte) state {
	if line[0] == '{' && scan.AsObject(line) != nil {
		return state{}
	}
	switch at := timeAt(line); {
	case line[0] == '{' || string(line) == "[" || string(line) == "[{":
		if depth := bracketBalance(line); depth > 0 {
			return state{kind: prettyJSON, depth: depth}
		}
		return state{}
	case beginsPEM(line):
		return state{kind: pemBlock}
	case isAccessLog(line, at):
		return state{}
	case isJavaLoggingHeader(line, at):
		return state{kind: header, isDated: true}
	case at >= 0 && at <= maxLeadingTime && !isLogfmt(line) && !isException(line), startsWithDate(line):
		return state{kind: ordinary, isDated: true}
	case line[len(line)-1] == '{' && bracketBalance(line) > 0 && !isIndented(line):
		return state{kind: prettyJSON, depth: bracketBalance(line)}
	case isDotNetHeader(line):
		return state{kind: header}
	default:
		return state{kind: traceBegunBy(line)}
	}
}

func beginsPEM(line []byte) bool {
	return bytes.HasSuffix(bytes.TrimSpace(line), []byte("-----")) && bytes.Contains(line, []byte("-----BEGIN "))
}

func bracketBalance(line []byte) (balance int) {
	inString := false
	for at := 0; at < len(line); at++ {
		switch c := line[at]; {
		case inString && c == '\\':
			at++
		case c == '"':
			inString = !inString
		case inString:
		case c == '{' || c == '[':
			balance++
		case c == '}' || c == ']':
			balance--
		}
	}
	return balance
}

// withoutColours leaves out a terminal's codes at the start of a line.
func withoutColours(line []byte) []byte {
	for hasPrefix(line, "\x1b[") {
		rest := bytes.TrimLeft(line[len("\x1b["):], "0123456789;")
		if len(rest) < 2 || rest[0] != 'm' {
			break
		}
		line = rest[1:]
	}
	return line
}
