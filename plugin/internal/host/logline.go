package host

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"unicode"
)

// A logHandler writes lines in the form of Fluent Bit's own outputs.
type logHandler struct {
	write func(level slog.Level, line string)
	level slog.Level
	attrs []slog.Attr
}

func (h *logHandler) Enabled(_ context.Context, level slog.Level) bool { return level >= h.level }

func (h *logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return &logHandler{h.write, h.level, slices.Concat(h.attrs, attrs)}
}

// WithGroup keeps attributes flat, as the host's lines are.
func (h *logHandler) WithGroup(string) slog.Handler { return h }

func (h *logHandler) Handle(_ context.Context, record slog.Record) error {
	var line strings.Builder
	line.WriteString(record.Message)
	record.AddAttrs(h.attrs...)
	for attr := range record.Attrs {
		// Quoting keeps a tag or an error from forging a line.
		format := " %s=%s"
		if strings.ContainsFunc(attr.Value.String(), func(c rune) bool { return c == ' ' || c == '"' || !unicode.IsPrint(c) }) {
			format = " %s=%q"
		}
		fmt.Fprintf(&line, format, attr.Key, attr.Value)
	}
	h.write(record.Level, line.String())
	return nil
}

// printLine is for when the host's logger may not be running.
func printLine(level slog.Level, section, line string) {
	fmt.Fprintf(os.Stderr, "[%5s] [output:%s%s] %s\n", strings.ToLower(level.String()), plugin.Name, section, line)
}

// aloneLog is for a callback that belongs to no instance.
func aloneLog() *slog.Logger {
	return slog.New(&logHandler{write: func(level slog.Level, line string) { printLine(level, "", line) }})
}
