// Package report tells the user what goes wrong with delivery, without flooding the log.
package report

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"datadoglogs/plugin/internal/entry"
	"datadoglogs/sender"
	"datadoglogs/sender/spool"
)

// repeatInterval is how often a lasting problem is logged.
const repeatInterval = time.Minute

var dropMessages = map[sender.Reason]string{
	sender.ReasonRefused:  "dropped an entry that the intake refuses while it accepts others; with a spool on disk, the file in kept_in has the entry and the response",
	sender.ReasonTimedOut: "dropped entries that were not accepted within retry_timeout; raise or remove it, or Retry_Limit, to keep them",
	sender.ReasonCorrupt:  "dropped records that cannot be read, as at the end of a corrupt chunk; check the disk, and the program that sent them",
	sender.ReasonOverflow: "dropped the oldest entries in the spool, which has reached storage.total_limit_size; raise or remove that to keep them",
	sender.ReasonDamaged:  "a file of the spool is damaged or missing, so its logs are not sent; check the disk",
}

// A Reporter logs each problem when it first appears, then once a minute with a
// count, and then the recovery. Any goroutine may call it.
type Reporter struct {
	log *slog.Logger

	mu       sync.Mutex
	problems map[string]*problem // by message
	notices  map[entry.Notice]bool
	failing  bool // a failure was logged, and no recovery since
}

type problem struct {
	level     slog.Level
	latest    []slog.Attr
	unlogged  int
	isFailure bool
	ongoing   bool // nothing has been accepted since it last happened
	timer     *time.Timer
}

// New makes a Reporter.
func New(log *slog.Logger) *Reporter {
	return &Reporter{log: log, problems: map[string]*problem{}, notices: map[entry.Notice]bool{}}
}

// RequestEnded reports a failure, or the recovery from one.
func (r *Reporter) RequestEnded(attempt sender.Attempt) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if failure := attempt.Failure; failure != nil {
		level := slog.LevelError
		if failure.Transient {
			level = slog.LevelWarn
		}
		r.note(failure.Advice+"; logs are kept and retried",
			problem{level: level, latest: attrs("cause", failure.Detail), unlogged: 1, isFailure: !failure.OneEntry, ongoing: true})
	}
	if !attempt.Accepted() {
		return
	}
	for _, p := range r.problems {
		p.ongoing = false
	}
	if r.failing {
		r.failing = false
		r.log.Info("delivery has recovered")
	}
}

// Truncated reports an entry that was shortened.
func (r *Reporter) Truncated(tag string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.note("shortened an entry that is too large or too deeply nested; the limits are 1 MB, or less if the intake answers 413, and 128 levels",
		problem{level: slog.LevelWarn, latest: attrs("tag", tag), unlogged: 1})
}

// Dropped reports entries that are lost.
func (r *Reporter) Dropped(drop sender.Drop) {
	latest := slices.Concat(attrs("tag", drop.Tag), attrs("kept_in", drop.File))
	if drop.Err != nil {
		latest = append(latest, slog.String("cause", drop.Err.Error()))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.note(dropMessages[drop.Reason], problem{level: slog.LevelError, latest: latest, unlogged: drop.Entries})
}

// SpoolFailed reports why the spool cannot be used now.
func (r *Reporter) SpoolFailed(err error) {
	message := "the spool cannot be used, so logs that Datadog does not take wait in Fluent Bit's buffer and may hold up other outputs; " +
		"give its folder free space and let Fluent Bit's user write it, or set spool_path to another"
	switch {
	case errors.Is(err, spool.ErrLocked):
		message = "the spool cannot be used until another process has ended, so logs that Datadog does not take wait in Fluent Bit's buffer; if both are to keep running, give each its own spool_path"
	case errors.Is(err, spool.ErrUnreadable):
		message = "a file in the spool cannot be read, so its logs wait while all others are sent; check its disk, and let Fluent Bit's user read it"
	case errors.Is(err, spool.ErrFull):
		message = "the spool is full, so further logs wait in Fluent Bit's buffer and may hold up other outputs; raise spool_limit, or set spool_path if it is in memory"
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.note(message, problem{level: slog.LevelError, latest: attrs("cause", err.Error()), unlogged: 1})
}

// attrs leaves out an empty value.
func attrs(key, value string) []slog.Attr {
	if value == "" {
		return nil
	}
	return []slog.Attr{slog.String(key, value)}
}

// Panicked reports a fault of the plugin's own.
func (r *Reporter) Panicked(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.note("internal error in the plugin; please report it",
		problem{level: slog.LevelError, latest: attrs("cause", err.Error()), unlogged: 1})
}

// Close logs the counts that are still held back.
func (r *Reporter) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for message, p := range r.problems {
		p.timer.Stop()
		r.write(message, p)
	}
	clear(r.problems)
}

func (r *Reporter) note(message string, occurrence problem) {
	if p := r.problems[message]; p != nil {
		p.latest = occurrence.latest
		p.ongoing = occurrence.ongoing
		p.unlogged += occurrence.unlogged
		return
	}
	p := &occurrence
	r.problems[message] = p
	r.write(message, p)
	p.timer = time.AfterFunc(repeatInterval, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if p.unlogged == 0 {
			// After Close the count is 0 too, so nothing more is logged.
			delete(r.problems, message)
			return
		}
		r.write(message, p)
		p.timer.Reset(repeatInterval)
	})
}

func (r *Reporter) write(message string, p *problem) {
	if p.unlogged == 0 {
		return
	}
	details := append(slices.Clip(p.latest), slog.Int("count", p.unlogged))
	if p.isFailure && !p.ongoing {
		// The last word on a problem that is over should not be that it goes on.
		r.log.LogAttrs(context.Background(), slog.LevelInfo, "more requests failed before delivery recovered", details...)
	} else {
		r.log.LogAttrs(context.Background(), p.level, message, details...)
		r.failing = r.failing || p.isFailure
	}
	p.unlogged = 0
}
