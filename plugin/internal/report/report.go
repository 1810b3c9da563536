// Package report tells the user what goes wrong with delivery, without flooding the log.
package report

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"datadoglogs/batcher"
	"datadoglogs/sender"
)

// repeatInterval is how often a lasting problem is logged.
const repeatInterval = time.Minute

var dropMessages = map[batcher.Reason]string{
	batcher.ReasonRefused:  "dropped an entry that the intake refuses with 400 while it accepts others",
	batcher.ReasonTimedOut: "dropped entries that were not accepted within retry_timeout; raise or remove it, or Retry_Limit, to keep them",
	batcher.ReasonCorrupt:  "dropped the rest of a corrupt chunk; the records before the damage are delivered",
}

// A Reporter logs each problem when it first appears, then once a minute with a
// count, and then the recovery. Any goroutine may call it.
type Reporter struct {
	log *slog.Logger

	mu       sync.Mutex
	problems map[string]*problem // by message
	failing  bool                // a failure was logged, and no recovery since
}

type problem struct {
	level     slog.Level
	latest    slog.Attr
	unlogged  int
	isFailure bool
	ongoing   bool // nothing has been accepted since it last happened
	timer     *time.Timer
}

// New makes a Reporter.
func New(log *slog.Logger) *Reporter { return &Reporter{log: log, problems: map[string]*problem{}} }

// RequestEnded reports a failure, or the recovery from one.
func (r *Reporter) RequestEnded(attempt sender.Attempt) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if failure := attempt.Failure; failure != nil {
		level := slog.LevelError
		if failure.Passing {
			level = slog.LevelWarn
		}
		r.note(failure.Advice+"; logs are kept and retried",
			problem{level: level, latest: slog.String("cause", failure.Detail), unlogged: 1, isFailure: true, ongoing: true})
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
	r.note("shortened an entry that is too large or too deeply nested",
		problem{level: slog.LevelWarn, latest: slog.String("tag", tag), unlogged: 1})
}

// Dropped reports entries that are lost.
func (r *Reporter) Dropped(drop batcher.Drop) {
	latest := slog.String("tag", drop.Tag)
	if drop.Err != nil {
		latest = slog.String("cause", drop.Err.Error()+", with the tag "+drop.Tag)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.note(dropMessages[drop.Reason], problem{level: slog.LevelError, latest: latest, unlogged: drop.Entries})
}

// Panicked reports a fault of the plugin's own.
func (r *Reporter) Panicked(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.note("the plugin has a fault; please report it",
		problem{level: slog.LevelError, latest: slog.String("cause", err.Error()), unlogged: 1})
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
		p.latest, p.ongoing = occurrence.latest, occurrence.ongoing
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
	if p.isFailure && !p.ongoing {
		// The last word on a problem that is over should not be that it goes on.
		r.log.Info("more requests failed before delivery recovered", p.latest, slog.Int("count", p.unlogged))
	} else {
		r.log.LogAttrs(context.Background(), p.level, message, p.latest, slog.Int("count", p.unlogged))
		r.failing = r.failing || p.isFailure
	}
	p.unlogged = 0
}
