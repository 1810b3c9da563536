package host

// #include "host.h"
import "C"

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"unicode"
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

// A logHandler writes lines in the form of Fluent Bit's own outputs.
type logHandler struct {
	instance *Instance
	level    slog.Level
	attrs    []slog.Attr
}

func (h *logHandler) Enabled(_ context.Context, level slog.Level) bool { return level >= h.level }

func (h *logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return &logHandler{h.instance, h.level, slices.Concat(h.attrs, attrs)}
}

// WithGroup keeps attributes flat, as the host's lines are.
func (h *logHandler) WithGroup(string) slog.Handler { return h }

func (h *logHandler) Handle(_ context.Context, record slog.Record) error {
	in := h.instance
	line := record.Message
	record.AddAttrs(h.attrs...)
	for attr := range record.Attrs {
		// Quoting keeps a tag or an error from forging a line.
		format := " %s=%s"
		if strings.ContainsFunc(attr.Value.String(), func(c rune) bool { return c == ' ' || c == '"' || !unicode.IsPrint(c) }) {
			format = " %s=%q"
		}
		line += fmt.Sprintf(format, attr.Key, attr.Value)
	}
	if !in.ifAlive(func() {
		C.host_notify(in.c, C.LOG_LINE, nil, C.double(slices.Index(logLevels, record.Level)+1), cString(line))
	}) {
		fmt.Fprintf(os.Stderr, "[%5s] [output:%s:%s] %s\n", strings.ToLower(record.Level.String()), plugin.Name, in.name, line)
	}
	in.wake()
	return nil
}
