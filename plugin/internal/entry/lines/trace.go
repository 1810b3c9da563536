package lines

import (
	"bytes"
	"regexp"
)

// These are the marks of stack traces. Each expression has a cheap test before it, as most lines are none of this.

// startsCrash holds for the line with which a runtime reports a program's end.
func startsCrash(line []byte) bool {
	return isGoPanic(line) || isNodePlace(line) || hasPrefix(line, "Exception in thread ", "Unhandled exception. ", "Unhandled Exception:")
}

func isGoPanic(line []byte) bool {
	return hasPrefix(line, "panic: ", "fatal error: ", "SIGQUIT: ", "SIGSEGV: ", "SIGABRT: ")
}

var nodePlaceForm = regexp.MustCompile(`^(?:node:\S+|(?:/|file:)\S+\.[cm]?[jt]s):\d+$`)

func isNodePlace(line []byte) bool {
	return isDigit(line, len(line)-1) && hasPrefix(line, "/", "file:", "node:") && nodePlaceForm.Match(line)
}

// isException knows java.io.IOException: …, TypeError: … and Error [ERR_X]: ….
func isException(line []byte) bool {
	end := 0
	for end < len(line) && (isLetter(line[end]) || end > 0 && (isDigit(line, end) || line[end] == '.' || line[end] == '$' || line[end] == '_')) {
		end++
	}
	name, rest := line[:end], line[end:]
	if !bytes.HasSuffix(name, []byte("Error")) && !bytes.HasSuffix(name, []byte("Exception")) && !bytes.HasSuffix(name, []byte("Throwable")) {
		return false
	}
	return len(rest) == 0 || hasPrefix(rest, ":", " [", " (0x")
}

func isPythonHeader(line []byte) bool {
	return hasPrefix(line, "Traceback (most recent call last):", "  + Exception Group Traceback")
}

func isPythonChain(line []byte) bool {
	return hasPrefix(line, "During handling of the above exception", "The above exception was the direct cause")
}

var rubyFrameForm = regexp.MustCompile("^\\S[^:]*(?::\\S*)?:\\d+:in ['`]")

func isRubyFrame(line []byte) bool {
	return bytes.Contains(line, []byte(":in ")) && rubyFrameForm.Match(line)
}

// isRubyError knows a frame with a message after it: app.rb:3:in 'pay': no cart (RuntimeError).
func isRubyError(line []byte) bool { return isRubyFrame(line) && bytes.Contains(line, []byte("': ")) }

var (
	frameForm      = regexp.MustCompile(`^\s+(?:at \S.*[\d)>\]{]\r?$|from \S.*:\d+|\.\.\. \d+ (?:more|common)|---> \S)`)
	goFileForm     = regexp.MustCompile(`^\t\S+\.(?:go|s):\d+`)
	goRoutineForm  = regexp.MustCompile(`^goroutine \d+ .*\[.*\]:$`)
	goFunctionForm = regexp.MustCompile(`^(?:panic|[\w./%-]*[\w]\.[\w.()*\[\]-]+)(?:\(.*\))?$`)
	registerForm   = regexp.MustCompile(`^\w{2,6} +0x[0-9a-f]+$`)
	pythonEndForm  = regexp.MustCompile(`^[A-Za-z_][\w.<>]*(?:: |$)`)
	caretForm      = regexp.MustCompile(`^\s*\^+\r?$`)
)

func isGoRoutine(line []byte) bool { return hasPrefix(line, "goroutine ") && goRoutineForm.Match(line) }

// traceBegunBy is the kind of an entry that has no time at its start.
func traceBegunBy(line []byte) kind {
	switch {
	case isGoPanic(line), isGoRoutine(line):
		return goTrace
	case isNodePlace(line):
		return nodePlace
	case isPythonHeader(line):
		return pythonKind(line)
	case hasPrefix(line, `  File "`): // a SyntaxError has no header
		return pythonFrames
	case isRubyError(line):
		return stackTrace
	default:
		return ordinary
	}
}

// pythonKind knows that a group of exceptions is indented to its end.
func pythonKind(header []byte) kind {
	if isIndented(header) {
		return pythonEnd
	}
	return pythonFrames
}

// inTrace decides whether a line belongs to a stack trace of the entry.
func (s state) inTrace(line, entry []byte) (next state, continues bool) {
	switch {
	case s.kind == nodePlace:
		return s.as(nodeSource), timeAt(line) < 0
	case s.kind == nodeSource && caretForm.Match(line):
		return s, true
	case s.kind == nodeSource:
		return s.as(stackTrace), timeAt(line) < 0 || isException(line)
	case isDigit(line, 0) && timeAt(line) >= 0: // the usual line
		return s, false
	case isPythonHeader(line):
		// A logger prints its message first, and with no format not even a level.
		return s.as(pythonKind(line)), s.kind == pythonChain || s.kind <= header && levelOf(entry) != infoLevel
	case isIndented(line):
		return s.inIndentedTrace(line)
	case s.kind == pythonFrames:
		return s.as(pythonEnd), pythonEndForm.Match(line) && !startsWithLevel(line) || !beginsEntry(line)
	case isPythonChain(line):
		return s.as(pythonChain), s.kind == pythonEnd
	case isGoRoutine(line):
		return s.as(goTrace), true
	case s.kind == goTrace:
		return s, hasPrefix(line, "created by ", "[signal ", "runtime stack:", "...", "PC=") || goFunctionForm.Match(line) || registerForm.Match(line)
	case hasPrefix(line, "Caused by: ", "--- End of "):
		return s.as(stackTrace), true
	case s.kind == stackTrace:
		return s, string(bytes.TrimSpace(line)) == "}" || hasPrefix(line, "Node.js v", "Did you mean?") || isRubyFrame(line) && isRubyTrace(entry)
	case isRubyFrame(line):
		return s.as(stackTrace), !isRubyError(line)
	case isException(line):
		return s.as(stackTrace), s.kind <= header && !isException(entry) && (levelOf(entry) >= warningLevel || s.isDated && levelOf(entry) == noLevel)
	case isException(entry):
		return s, hasPrefix(line, "Require stack:", "- /")
	default:
		return s, false
	}
}

func (s state) inIndentedTrace(line []byte) (next state, continues bool) {
	switch {
	case s.kind > prettyJSON:
		return s, true
	case frameForm.Match(line):
		return s.as(stackTrace), true
	case goFileForm.Match(line):
		return s.as(goTrace), true
	default:
		return s, false
	}
}

func isRubyTrace(entry []byte) bool {
	last := entry[bytes.LastIndexByte(entry, '\n')+1:]
	return bytes.Contains(last, []byte(":in "))
}
