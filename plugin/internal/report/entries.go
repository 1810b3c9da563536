package report

import (
	"cmp"
	"context"
	"log/slog"
	"slices"

	"datadoglogs/plugin/internal/entry"
)

// Tallied reports what has happened to a chunk's records, where the user may want to act.
func (r *Reporter) Tallied(tag string, tally entry.Tally) {
	r.mu.Lock()
	defer r.mu.Unlock()
	// Entries that a timer has sent belong to no chunk, and so have no tag of that.
	tag = cmp.Or(tag, tally.WithheldTag)
	for _, each := range [...]struct {
		count          int
		level          slog.Level
		cause, message string
	}{
		{tally.Redated, slog.LevelWarn, "", "gave entries another time, as Datadog discards those more than 18 hours old or 2 ahead; " +
			"the true one is in an attribute that ends in _original. Unless they have waited that long, check the parser and the clock"},
		{tally.Withheld, slog.LevelError, tally.WithheldCause, "withheld messages, as a mask cannot be applied to them; fix what the cause names"},
		{tally.NoMetadata, slog.LevelWarn, "", "the kubernetes filter gave no metadata, so logs may lack tags, and get only the masks last seen; " +
			"check the API server, Fluent Bit's permissions, and that the filter has Buffer_Size 0"},
		{tally.Unfiltered, slog.LevelWarn, "", "sent logs without trying every exclusion, as the rules have used up their time; make their patterns simpler"},
		{tally.Skipped, slog.LevelInfo, "", "skipped lines that are over 17 hours old and from before this output's first start; late_logs keep sends them"},
		{tally.RateLimited, slog.LevelWarn, "", "dropped entries of a service that is past service_rate_limit; raise that, or have the service log less"},
	} {
		if each.count > 0 {
			r.note(each.message, problem{level: each.level, latest: slices.Concat(attrs("tag", tag), attrs("cause", each.cause)), unlogged: each.count})
		}
	}
}

// Noticed logs a notice once for all pods of a workload, as replicas share their annotations.
func (r *Reporter) Noticed(notice entry.Notice) {
	const maxRemembered = 4096
	place := notice.Place
	notice.Place.Pod = place.Workload()
	notice.Place.ID = ""
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.notices[notice] {
		return
	}
	if len(r.notices) == maxRemembered {
		clear(r.notices)
	}
	r.notices[notice] = true
	details := slices.Concat(attrs("annotation", notice.Annotation), attrs("namespace", place.Namespace), attrs("pod", place.Pod), attrs("container", place.Name))
	r.log.LogAttrs(context.Background(), slog.LevelWarn, notice.Message, details...)
}
