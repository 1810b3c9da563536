package main

import (
	"log/slog"
	"math"
	"strings"
	"syscall"
	"time"

	"github.com/fluent/fluent-bit-go/output"

	"datadoglogs/batcher"
	"datadoglogs/plugin/internal/config"
	"datadoglogs/plugin/internal/entry"
	"datadoglogs/plugin/internal/host"
	"datadoglogs/sender"
	"datadoglogs/sender/spool"
)

// budget bounds the batches that all instances hold in memory.
var budget = batcher.NewBudget(32 << 20)

// spareDescriptors leaves half to Fluent Bit, which drops chunks when it runs out.
func spareDescriptors() int {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // fails only on a wrong argument
	return int(min(limit.Cur/2, math.MaxInt32))
}

var resultCodes = [...]int{
	batcher.Delivered:  output.FLB_OK,
	batcher.Dropped:    output.FLB_ERROR,
	batcher.HandedBack: output.FLB_RETRY,
}

// A pipeline is one output instance: chunks to entries to batches to requests.
type pipeline struct {
	log      *slog.Logger
	settings config.Config
	blocks   bool
	observer *observer
	encoder  *entry.Encoder
	batcher  *batcher.Batcher
	sender   *sender.Sender

	spool *spool.Spool   // nil while it has none; guarded by spools
	share *batcher.Share // of a spool in memory
	heirs []*pipeline    // each empties a spool in memory that the section has inherited beside its own
}

func start(in *host.Instance) (host.Output, error) {
	sections, own := in.Sections()
	settings, err := parse(sections[own])
	stale := err != nil
	if stale {
		var found bool
		if settings, found = spools.lastGood(sections, own); !found {
			return nil, err
		}
	}
	in.Apply(settings.Host)
	if stale {
		for line := range strings.SplitSeq(err.Error(), "\n") {
			in.Log.Error(line)
		}
		in.Log.Error("the section has faults, so it keeps its last good settings; mend it, as a restart would fail")
	}
	p := &pipeline{log: in.Log, blocks: settings.Blocking || !in.Park(), observer: newObserver(in, stale)}
	p.encoder = entry.NewEncoder(settings.Entry, p.observer)
	announce(in.Log, &settings, !p.blocks)

	in.RetryFor(settings.Sender.RetryTimeout)
	identify(&settings.Sender)
	settings.Sender.Shorten, settings.Sender.Redate = p.encoder.Shorten, p.encoder.Redate
	settings.Sender.MaxInFlight = min(settings.Sender.MaxInFlight, max(spareDescriptors()/len(sections), 2))
	batching := batcher.Config{Wait: settings.BatchWait, Lull: settings.BatchLull, Budget: budget, Shorten: p.encoder.Shorten}
	if p.blocks {
		in.StartWorkers(settings.Workers)
		// Each chunk that waits for others holds a thread.
		batching.Wait, batching.Lull, batching.MaxChunks = min(batching.Wait, time.Second), 0, max(settings.Workers, 1)
	}
	p.settings, p.sender = settings, sender.New(settings.Sender, p.observer)
	p.batcher = batcher.New(batching, p.sender, p.observer)
	spools.join(p)
	return p, nil
}

func identify(c *sender.Config) {
	for name, value := range map[string]string{
		"User-Agent":            "fluent-bit-datadog-logs/" + version,
		"DD-EVP-ORIGIN":         "fluent-bit-datadog-logs",
		"DD-EVP-ORIGIN-VERSION": version,
	} {
		if c.Header.Get(name) == "" {
			c.Header.Set(name, value)
		}
	}
}

func announce(log *slog.Logger, settings *config.Config, parks bool) {
	line := "version " + version + " sends logs to " + settings.Destination()
	if settings.Sender.URL.Scheme == "http" {
		line += ", unencrypted"
	}
	if parks {
		line += "; flushes park"
	} else {
		line += "; flushes block"
	}
	if settings.Sender.RetryTimeout > 0 {
		line += "; entries are dropped after " + settings.Sender.RetryTimeout.String() + " of retries"
	}
	if settings.FromRetryLimit {
		line += ", as Retry_Limit sets retry_timeout"
	}
	log.Info(line)

	if !parks && !settings.Blocking {
		log.Warn("this host does not let flushes park, so each blocks its thread for up to 30s; set workers to keep the engine running")
	}
	for _, warning := range settings.Warnings {
		log.Warn(warning)
	}
}

func (p *pipeline) Flush(data []byte, tag string, expires time.Time, done func(code int)) {
	p.batcher.Submit(p.encoder.Chunk(data, tag), expires, func(result batcher.Result) { done(resultCodes[result]) })
}
