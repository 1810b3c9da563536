package main

import (
	"strconv"

	"datadoglogs/plugin/internal/entry"
	"datadoglogs/plugin/internal/host"
	"datadoglogs/plugin/internal/report"
	"datadoglogs/sender"
)

// An observer turns what the batcher and the sender do into metrics and messages.
type observer struct {
	instance *host.Instance
	reporter *report.Reporter

	accepted, truncated, dropped               *host.Metric
	redated, masked, excluded                  *host.Metric
	withheld, skipped, noMetadata, rateLimited *host.Metric
	serviceEntries, serviceBytes               *host.Metric
	requests, retries, inFlight                *host.Metric
	jsonBytes, bodyBytes                       *host.Metric
	requestTime, batchEntries                  *host.Metric
	gauges                                     []gauge
	orphans                                    *host.Metric
	orphansShown                               int
}

// A gauge shows one part of the sender's status.
type gauge struct {
	name, help string
	of         func(sender.Status) float64

	metric *host.Metric
	shown  float64
}

var statusGauges = []gauge{
	{name: "waiting_entries", help: "Entries in the spool, or overdue for it.", of: func(s sender.Status) float64 { return float64(s.Entries) }},
	{name: "waiting_bytes", help: "The space that those entries take.", of: func(s sender.Status) float64 { return float64(s.Bytes) }},
	{name: "waiting_oldest_age_seconds", help: "How long the oldest of them has waited.", of: func(s sender.Status) float64 { return s.Age.Seconds() }},
	{name: "spool_limit_bytes", help: "The most that the spool may hold.", of: func(s sender.Status) float64 { return float64(s.SpoolLimit) }},
	{name: "window_requests", help: "Requests that may be in flight.", of: func(s sender.Status) float64 { return float64(s.WindowRequests) }},
	{name: "window_bytes", help: "Bytes that may be in flight.", of: func(s sender.Status) float64 { return float64(s.WindowBytes) }},
	{name: "intake_down", help: "1 while the intake takes nothing.", of: func(s sender.Status) float64 { return oneIf(s.Down) }},
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func newObserver(in *host.Instance, options *entry.Options, stale bool) *observer {
	o := &observer{
		instance:       in,
		reporter:       report.New(in.Log),
		accepted:       in.Counter("entries_accepted_total", "Entries that the intake accepted.", ""),
		truncated:      in.Counter("entries_truncated_total", "Entries that were shortened.", ""),
		dropped:        in.Counter("entries_dropped_total", "Entries that were given up.", "reason"),
		redated:        in.Counter("entries_redated_total", "Entries given another time, as Datadog would discard them for their own.", ""),
		masked:         in.Counter("entries_masked_total", "Entries in which something was masked.", ""),
		excluded:       in.Counter("entries_excluded_total", "Logs that an annotation or a rule keeps from being sent.", ""),
		withheld:       in.Counter("entries_withheld_total", "Entries whose message was replaced, as a mask could not be applied.", ""),
		skipped:        in.Counter("entries_skipped_total", "Lines of containers that were too old at the first start.", ""),
		noMetadata:     in.Counter("entries_without_metadata_total", "Lines of containers for which the kubernetes filter gave nothing.", ""),
		rateLimited:    in.Counter("entries_rate_limited_total", "Entries that service_rate_limit dropped.", ""),
		serviceEntries: in.Counter("service_entries_total", "Entries made, by service.", "service"),
		serviceBytes:   in.Counter("service_bytes_total", "Bytes of those entries, before compression.", "service"),
		requests:       in.Counter("requests_total", "Finished requests.", "status"),
		retries:        in.Counter("retries_total", "Requests that repeated a failed one.", ""),
		inFlight:       in.Gauge("requests_in_flight", "Requests that await a response."),
		jsonBytes:      in.Counter("uncompressed_bytes_total", "Bytes of accepted requests, before compression.", ""),
		bodyBytes:      in.Counter("compressed_bytes_total", "Bytes of accepted requests, as sent.", ""),
		requestTime: in.Histogram("request_duration_seconds", "Time from the start of a request to its end.",
			0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30),
		orphans:      in.Gauge("orphaned_entries", "Entries that wait in a spool which no section owns. The first section reports them all."),
		batchEntries: in.Histogram("batch_entries", "Entries in an accepted request.", 1, 10, 50, 100, 250, 500, 999, 1000),
	}
	// A series that starts at zero shows its first increase.
	for _, metric := range []*host.Metric{o.accepted, o.truncated, o.redated, o.masked, o.excluded, o.retries, o.inFlight, o.jsonBytes, o.bodyBytes, o.orphans} {
		metric.Add(0)
	}
	// Fluent Bit collects each series every second, so these appear only where they can rise.
	if options.Provider == entry.ProviderAgent || !options.Rules.IsEmpty() {
		o.withheld.Add(0)
		o.skipped.Add(0)
		o.noMetadata.Add(0)
	}
	if options.RateLimit > 0 {
		o.rateLimited.Add(0)
	}
	for _, g := range statusGauges {
		g.metric = in.Gauge(g.name, g.help)
		g.metric.Add(0)
		o.gauges = append(o.gauges, g)
	}
	in.Gauge("settings_stale", "1 if a reload found errors in the section, and it keeps its last good settings.").Add(oneIf(stale))
	for _, reason := range sender.Reasons {
		o.dropped.AddLabelled(string(reason), 0)
	}
	return o
}

func (o *observer) RequestStarted() { o.inFlight.Add(1) }

func (o *observer) RequestEnded(attempt sender.Attempt) {
	status := "error"
	if attempt.Status != 0 {
		status = strconv.Itoa(attempt.Status)
	}
	payload := attempt.Payload
	o.inFlight.Add(-1)
	o.requests.AddLabelled(status, 1)
	o.requestTime.Add(attempt.Took.Seconds())
	if attempt.IsRetry {
		o.retries.Add(1)
	}
	if attempt.Accepted() {
		o.accepted.Add(float64(payload.Entries))
		o.Tallied("", entry.Tally{Redated: attempt.Redated})
		o.batchEntries.Add(float64(payload.Entries))
		o.jsonBytes.Add(float64(payload.JSONSize))
		o.bodyBytes.Add(float64(len(payload.Body)))
	}
	o.instance.Log.Debug("request", "status", status, "entries", payload.Entries, "bytes", len(payload.Body), "took", attempt.Took)
	o.reporter.RequestEnded(attempt)
}

func (o *observer) Truncated(tag string) {
	o.truncated.Add(1)
	o.reporter.Truncated(tag)
}

func (o *observer) Tallied(tag string, tally entry.Tally) {
	for _, each := range [...]struct {
		metric *host.Metric
		count  int
	}{
		{o.redated, tally.Redated}, {o.masked, tally.Masked}, {o.excluded, tally.Excluded}, {o.withheld, tally.Withheld},
		{o.skipped, tally.Skipped}, {o.noMetadata, tally.NoMetadata}, {o.rateLimited, tally.RateLimited},
	} {
		if each.count > 0 {
			each.metric.Add(float64(each.count))
		}
	}
	o.reporter.Tallied(tag, tally)
}

func (o *observer) Encoded(service string, entries, bytes int) {
	o.serviceEntries.AddLabelled(service, float64(entries))
	o.serviceBytes.AddLabelled(service, float64(bytes))
}

func (o *observer) Noticed(notice entry.Notice) { o.reporter.Noticed(notice) }

func (o *observer) Dropped(drop sender.Drop) {
	o.dropped.AddLabelled(string(drop.Reason), float64(drop.Entries))
	o.reporter.Dropped(drop)
}

// StatusChanged is called by one goroutine at a time.
func (o *observer) StatusChanged(status sender.Status) {
	for i := range o.gauges {
		g := &o.gauges[i]
		if value := g.of(status); value != g.shown {
			g.metric.Add(value - g.shown)
			g.shown = value
		}
	}
	o.instance.SetBusy(status.Entries > 0)
}

func (o *observer) SpoolFailed(err error) { o.reporter.SpoolFailed(err) }

func (o *observer) Panicked(err error) { o.reporter.Panicked(err) }

// Orphaned is called by one goroutine at a time.
func (o *observer) Orphaned(entries int) {
	if entries != o.orphansShown {
		o.orphans.Add(float64(entries - o.orphansShown))
		o.orphansShown = entries
		o.instance.Publish()
	}
}
