package main

import (
	"log/slog"
	"math"
	"os"
	"syscall"
	"time"

	"github.com/fluent/fluent-bit-go/output"

	"datadoglogs/batcher"
	"datadoglogs/plugin/internal/config"
	"datadoglogs/plugin/internal/entry"
	"datadoglogs/plugin/internal/host"
	"datadoglogs/sender"
)

// budget bounds the batches of all instances together.
var budget = batcher.NewBudget(32<<20, spareDescriptors())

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
	observer *observer
	encoder  *entry.Encoder
	batcher  *batcher.Batcher
	sender   *sender.Sender
}

func start(in *host.Instance) (host.Output, error) {
	settings, err := config.Parse(in.Section(), os.Getenv)
	if err != nil {
		return nil, err
	}
	identify(&settings.Sender)
	parks := !settings.Blocking && in.Park()
	if !parks && in.Workers() <= 1 {
		settings.BatchWait = 0 // no other chunk can arrive meanwhile
	}
	announce(in.Log, &settings, parks)

	p := &pipeline{log: in.Log, observer: newObserver(in), encoder: entry.NewEncoder(settings.Entry)}
	p.sender = sender.New(settings.Sender, p.observer)
	p.batcher = batcher.New(batcher.Config{
		Wait: settings.BatchWait,
		// Batches that wait to be retried must leave room for others to fly.
		MaxBatches:   2 * settings.Sender.MaxInFlight,
		RetryTimeout: settings.RetryTimeout,
		Budget:       budget,
		Shorten:      p.encoder.Shorten,
	}, p.sender, p.observer)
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
	if settings.RetryTimeout > 0 {
		line += "; entries are dropped after " + settings.RetryTimeout.String() + " of retries"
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

func (p *pipeline) Hurry() { p.batcher.Hurry() }

func (p *pipeline) Abandon() { p.batcher.Close() }

func (p *pipeline) Close() {
	p.sender.Close()
	p.observer.reporter.Close()
	if undelivered := p.batcher.Undelivered(); undelivered > 0 {
		p.log.Error("stopped with records not delivered; those in filesystem storage are sent at the next start, and those in memory are lost",
			"records", undelivered)
	}
}
