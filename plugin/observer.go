package main

import (
	"log/slog"
	"strconv"

	"datadoglogs/batcher"
	"datadoglogs/plugin/internal/host"
	"datadoglogs/plugin/internal/report"
	"datadoglogs/sender"
)

// An observer turns what the batcher and the sender do into metrics and messages.
type observer struct {
	log      *slog.Logger
	reporter *report.Reporter

	accepted, truncated, dropped *host.Metric
	requests, retries, inFlight  *host.Metric
	jsonBytes, bodyBytes         *host.Metric
	requestTime, batchEntries    *host.Metric
}

func newObserver(in *host.Instance) *observer {
	o := &observer{
		log:       in.Log,
		reporter:  report.New(in.Log),
		accepted:  in.Counter("entries_accepted_total", "Entries that the intake accepted.", ""),
		truncated: in.Counter("entries_truncated_total", "Entries that were shortened.", ""),
		dropped:   in.Counter("entries_dropped_total", "Entries that were given up.", "reason"),
		requests:  in.Counter("requests_total", "Finished requests.", "status"),
		retries:   in.Counter("retries_total", "Requests that repeated a failed one.", ""),
		inFlight:  in.Gauge("requests_in_flight", "Requests that await an answer."),
		jsonBytes: in.Counter("uncompressed_bytes_total", "Bytes of accepted requests, before compression.", ""),
		bodyBytes: in.Counter("compressed_bytes_total", "Bytes of accepted requests, as sent.", ""),
		requestTime: in.Histogram("request_duration_seconds", "Time from the start of a request to its end.",
			0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30),
		batchEntries: in.Histogram("batch_entries", "Entries in an accepted request.", 1, 10, 50, 100, 250, 500, 999, 1000),
	}
	// A series that starts at zero shows its first increase.
	for _, metric := range []*host.Metric{o.accepted, o.truncated, o.retries, o.inFlight, o.jsonBytes, o.bodyBytes} {
		metric.Add(0)
	}
	for _, reason := range []batcher.Reason{batcher.ReasonRefused, batcher.ReasonTimedOut, batcher.ReasonCorrupt} {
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
		o.batchEntries.Add(float64(payload.Entries))
		o.jsonBytes.Add(float64(payload.JSONSize))
		o.bodyBytes.Add(float64(len(payload.Body)))
	}
	o.log.Debug("request", "status", status, "entries", payload.Entries, "bytes", len(payload.Body), "took", attempt.Took)
	o.reporter.RequestEnded(attempt)
}

func (o *observer) Truncated(tag string) {
	o.truncated.Add(1)
	o.reporter.Truncated(tag)
}

func (o *observer) Dropped(drop batcher.Drop) {
	o.dropped.AddLabelled(string(drop.Reason), float64(drop.Entries))
	o.reporter.Dropped(drop)
}

func (o *observer) Panicked(err error) { o.reporter.Panicked(err) }
