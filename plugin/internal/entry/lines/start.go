package lines

import "bytes"

// These are the marks of a logger's first line.

func isDigit(text []byte, at int) bool { return at >= 0 && at < len(text) && text[at]-'0' <= 9 }

func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }

func isIndented(line []byte) bool { return line[0] == ' ' || line[0] == '\t' }

func hasPrefix(line []byte, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if len(line) >= len(prefix) && line[0] == prefix[0] && string(line[:len(prefix)]) == prefix {
			return true
		}
	}
	return false
}

// timeAt finds the first colon of a time such as 10:00:00, near the start of a line. It is -1 if there is none.
func timeAt(line []byte) int {
	const maxPosition = 100
	head := line[:min(len(line), maxPosition)]
	for at := 0; ; at++ {
		next := bytes.IndexByte(head[at:], ':')
		if next < 0 {
			return -1
		}
		at += next
		second := at + len(":0")
		if isDigit(line, second) {
			second++
		}
		if isDigit(line, at-1) && isDigit(line, at+1) && isDigit(line, second+1) && line[second] == ':' {
			return at
		}
	}
}

// startsWithDate knows 2027-01-06 and 2027/01/06, with or without a bracket.
func startsWithDate(line []byte) bool {
	if line[0] == '[' {
		line = line[1:]
	}
	const form = "0000-00-00"
	if len(line) < len(form) || line[4] != '-' && line[4] != '/' || line[7] != line[4] {
		return false
	}
	for at := range form {
		if form[at] == '0' && !isDigit(line, at) {
			return false
		}
	}
	return true
}

// isAccessLog knows a time that follows the client, as in 10.0.0.1 - - [06/Jan/2027:10:00:00 +0000].
func isAccessLog(line []byte, timeAt int) bool {
	const date = len("[06/Jan/2027")
	return timeAt > date && line[timeAt-date] == '[' && line[timeAt-len("/2027")] == '/'
}

// isLogfmt holds for a line that starts with key=value. Such a logger escapes its line breaks.
func isLogfmt(line []byte) bool {
	for at, c := range line {
		if !isLetter(c) && c != '_' {
			return at > 0 && c == '='
		}
	}
	return false
}

// isJavaLoggingHeader knows the first of java.util.logging's two lines: Jan 06, 2027 10:00:00 AM shop.Cart pay.
func isJavaLoggingHeader(line []byte, timeAt int) bool {
	const date = "Jan 06, 2027 "
	return timeAt > len(date) && timeAt <= len(date+"10") && isLetter(line[0]) && line[len("Jan 06")] == ',' && bytes.Count(line, []byte(" ")) <= 6
}

// isDotNetHeader knows the first of the console logger's two lines: fail: Shop.Cart[0].
func isDotNetHeader(line []byte) bool {
	return hasPrefix(line, "trce", "dbug", "info", "warn", "fail", "crit") && hasPrefix(line[len("info"):], ": ", "\x1b") &&
		bytes.HasSuffix(bytes.TrimSpace(line), []byte("]"))
}

// A level is how grave a line calls itself.
type level int

const (
	noLevel level = iota
	infoLevel
	warningLevel
	errorLevel
)

var levels = map[string]level{
	"trace": infoLevel, "trce": infoLevel, "debug": infoLevel, "dbug": infoLevel, "fine": infoLevel, "info": infoLevel, "notice": infoLevel,
	"dbg": infoLevel, "inf": infoLevel, "wrn": warningLevel, "ftl": errorLevel, "emergency": errorLevel,
	"warn": warningLevel, "warning": warningLevel,
	"err": errorLevel, "error": errorLevel, "fail": errorLevel, "severe": errorLevel, "crit": errorLevel, "critical": errorLevel,
	"fatal": errorLevel, "panic": errorLevel, "alert": errorLevel, "emerg": errorLevel,
}

var klogLevels = [256]level{'I': infoLevel, 'W': warningLevel, 'E': errorLevel, 'F': errorLevel}

func levelNamed(word []byte) level {
	var lower [len("emergency")]byte
	if len(word) < len("err") || len(word) > len(lower) {
		return noLevel
	}
	for i, c := range word {
		lower[i] = c | 0x20
	}
	return levels[string(lower[:len(word)])]
}

func lettersEnd(line []byte, at int) int {
	for at < len(line) && isLetter(line[at]) {
		at++
	}
	return at
}

// startsWithLevel knows INFO …, [warn] …, info: … and level=info, but not a sentence that starts with "error".
func startsWithLevel(line []byte) bool {
	start := 0
	if line[0] == '[' {
		start = 1
	} else if hasPrefix(line, "level=") {
		start = len("level=")
	}
	end := lettersEnd(line, start)
	if levelNamed(line[start:end]) == noLevel {
		return false
	}
	return start > 0 || line[end-1] <= 'Z' || hasPrefix(line[end:], ":", "\x1b")
}

// levelOf takes the first word that names one, near the start of an entry.
func levelOf(entry []byte) level {
	const maxPosition = 160
	head := entry[:min(len(entry), maxPosition)]
	// klog starts with a letter and the date: E0106.
	if len(head) > 5 && head[5] == ' ' && isDigit(head, 1) && isDigit(head, 4) && klogLevels[head[0]] != noLevel {
		return klogLevels[head[0]]
	}
	for at := 0; at < len(head); at++ {
		if head[at] == '\x1b' {
			at += max(bytes.IndexByte(head[at:], 'm'), 0)
			continue
		}
		end := lettersEnd(head, at)
		if found := levelNamed(head[at:end]); found != noLevel && !hasPrefix(head[end:], "-", "_", "=") {
			return found
		}
		at = end
	}
	return noLevel
}

// IsBelowError reports whether a text names a level, and that is no error.
func IsBelowError(text []byte) bool { return levelOf(text) != noLevel && !IsError(text) }

// IsError reports whether a text calls itself an error, or is a crash or a stack trace.
func IsError(text []byte) bool {
	first, _, _ := bytes.Cut(text, []byte("\n"))
	return len(first) > 0 && (levelOf(text) == errorLevel || startsCrash(first) || isException(first) || isPythonHeader(first) || isRubyError(first))
}
