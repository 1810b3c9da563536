package entry

import (
	"bytes"
	"strconv"
)

func statusNumber(text []byte) (n int, isNumber bool) {
	if len(text) == 0 || len(text) > 3 || len(bytes.Trim(text, "0123456789")) > 0 {
		return 0, false
	}
	n, err := strconv.Atoi(unsafeString(text))
	return n, err == nil
}

// A scale names a logger's numbers. It gives an empty name for any other.
type scale func(n int) string

// StatusScales are the names of the scales, the default first.
var StatusScales = []string{"auto", "syslog", "pri", "pino", "python", "monolog", "windows", "http"}

var scales = map[string]scale{
	"": autoScale, "auto": autoScale,
	"syslog": syslogScale, "pri": priScale, "pino": pinoScale, "python": pythonScale, "monolog": monologScale, "windows": windowsScale, "http": httpScale,
}

// usualScales leaves out pri and Windows, which have a meaning for nearly every small number.
var usualScales = []scale{syslogScale, pinoScale, pythonScale, monologScale, httpScale}

// autoScale names a number only where the usual scales that have it agree.
func autoScale(n int) (name string) {
	for _, s := range usualScales {
		switch other := s(n); {
		case other == "" || other == name:
		case name == "":
			name = other
		case isGrave(name) && isGrave(other):
			name = "error"
		default:
			return ""
		}
	}
	return name
}

func isGrave(name string) bool {
	return name == "error" || name == "critical" || name == "fatal" || name == "alert" || name == "emerg"
}

func nameAt(position int, names ...string) string {
	if position < 0 || position >= len(names) {
		return ""
	}
	return names[position]
}

func syslogScale(n int) string {
	return nameAt(n, "emerg", "alert", "critical", "error", "warn", "notice", "info", "debug")
}

// priScale takes the facility off.
func priScale(n int) string {
	const maxPri = 191
	if n > maxPri {
		return ""
	}
	return syslogScale(n % 8)
}

// pinoScale is bunyan's too.
func pinoScale(n int) string {
	return nameAt(n/10-1, "trace", "debug", "info", "warn", "error", "fatal")
}

func pythonScale(n int) string { return nameAt(n/10-1, "debug", "info", "warn", "error", "critical") }

var monologLevels = map[int]string{100: "debug", 200: "info", 250: "notice", 300: "warn", 400: "error", 500: "critical", 550: "alert", 600: "emerg"}

func monologScale(n int) string { return monologLevels[n] }

// windowsScale is the event log's, whose level 0 is for events that are always logged.
func windowsScale(n int) string {
	return nameAt(n, "info", "critical", "error", "warn", "info", "debug")
}

func httpScale(n int) string { return nameAt(n/100-1, "info", "info", "info", "warn", "error") }
