package main

import (
	"log/slog"
	"time"

	"github.com/fluent/fluent-bit-go/output"

	"datadoglogs/batcher"
	"datadoglogs/plugin/internal/config"
	"datadoglogs/plugin/internal/entry"
	"datadoglogs/plugin/internal/host"
)

// budget bounds the batches that all instances hold in memory.
var budget *batcher.Budget

var resultCodes = [...]int{
	batcher.Delivered:  output.FLB_OK,
	batcher.Dropped:    output.FLB_ERROR,
	batcher.HandedBack: output.FLB_RETRY,
}

// A front is the part of an output that turns chunks into batches. A pipeline and a preview both have one.
type front struct {
	log      *slog.Logger
	blocks   bool
	observer *observer
	encoder  *entry.Encoder
	batcher  *batcher.Batcher
}

func newFront(in *host.Instance, settings *config.Config, stale bool) *front {
	f := &front{log: in.Log, blocks: settings.Blocking || !in.Park(), observer: newObserver(in, &settings.Entry, stale)}
	options := settings.Entry
	if f.blocks {
		// No other chunk can arrive while a flush blocks.
		options.Holds = entry.HoldLimits{}
	}
	f.encoder = entry.NewEncoder(options, f.observer)
	return f
}

func (f *front) connect(settings *config.Config, to batcher.Sender) {
	batching := batcher.Config{Wait: settings.BatchWait, Lull: settings.BatchLull, Budget: budget, Shorten: f.encoder.Shorten}
	if f.blocks {
		batching.Wait = 0
	}
	f.batcher = batcher.New(batching, to, f.observer)
	f.encoder.SetQueue(f.batcher)
}

func (f *front) Flush(data []byte, tag string, expires time.Time, done func(code int)) {
	f.encoder.Submit(data, tag, expires, func(result batcher.Result) { done(resultCodes[result]) })
}

// setImmediate says whether open entries and part-filled batches go without waiting.
func (f *front) setImmediate(immediate bool) {
	f.encoder.SetImmediate(immediate)
	f.batcher.SetImmediate(immediate)
}

func (f *front) handBack() {
	f.batcher.Close()
	if undelivered := f.batcher.Undelivered() + f.encoder.Close(); undelivered > 0 {
		count := "records"
		if f.blocks {
			// The chunks behind the one that blocks have never reached the plugin.
			count = "records_at_least"
		}
		f.log.Error("stopped with records not delivered; those in filesystem storage are sent at the next start, and those in memory are lost; to lose none, set storage.path or raise Grace",
			count, undelivered)
	}
}
