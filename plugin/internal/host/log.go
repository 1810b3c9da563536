package host

// #include "host.h"
import "C"

import (
	"log/slog"
	"slices"
)

// logLevels are in the order of Fluent Bit's, which count from 1.
var logLevels = []slog.Level{slog.LevelError, slog.LevelWarn, slog.LevelInfo, slog.LevelDebug}

func (in *Instance) logLevel() slog.Level {
	for i, level := range slices.Backward(logLevels) {
		if C.host_logs_at(in.c.api, in.native, C.int(i+1)) != 0 {
			return level
		}
	}
	return slog.LevelError + 1
}

func (in *Instance) writeLog(level slog.Level, line string) {
	queued := in.ifAlive(func() {
		C.host_notify(in.c, C.LOG_LINE, nil, C.double(slices.Index(logLevels, level)+1), cString(line))
	})
	if !queued {
		printLine(level, ":"+in.name, line)
	}
	in.Publish()
}
