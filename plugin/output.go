package main

import (
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"datadoglogs/plugin/internal/config"
	"datadoglogs/plugin/internal/host"
	"datadoglogs/sender"
	"datadoglogs/sender/spool"
)

// A pipeline is one output instance: chunks to entries to batches to requests.
type pipeline struct {
	*front
	settings config.Config
	sender   *sender.Sender
	spool    *spool.Spool
}

func start(in *host.Instance) (host.Output, error) {
	sections, own := in.Sections()
	settings, err := parse(sections[own])
	stale := err != nil
	if stale {
		var found bool
		settings, found = lastGood(process.lastSettings(), sections, own)
		if !found {
			return nil, err
		}
		for line := range strings.SplitSeq(err.Error(), "\n") {
			in.Log.Error(line)
		}
		in.Log.Error("invalid configuration; still using the last good settings; fix it before the next restart")
	}
	if settings.Preview {
		return startPreview(in, settings), nil
	}
	settings.Entry.Annotations = process.annotationCacheIn(settings.Spool.Root)
	settings.Entry.FirstStart = sync.OnceValue(func() time.Time { return firstStart(settings.Spool) })
	p := &pipeline{front: newFront(in, &settings, stale)}
	announce(in.Log, &settings, !p.blocks)
	if warning := hostWarning(sections[own].Partial, p.blocks && !settings.Blocking); warning != "" {
		in.Log.Warn(warning)
	}

	in.RetryFor(settings.Sender.RetryTimeout)
	identify(&settings.Sender)
	p.settings = settings
	sending := settings.Sender
	sending.Shorten = p.encoder.Shorten
	sending.Redate = p.encoder.Redate
	sending.MaxConnections = descriptors.maxConnections
	sending.SpoolFirst = p.blocks
	if p.blocks && settings.EndsByItself {
		// A blocked flush would hand its chunk back, and Fluent Bit would end without offering it again.
		sending.WaitForIntake = false
	}
	sending.APIKey = p.followKey(sending.APIKey)
	p.spool = spool.NewSpool(settings.Spool.Root, settings.Spool.Limits)
	p.sender = sender.New(sending, p.spool, p.observer)
	p.connect(&settings, p.sender)
	process.join(p)
	return p, nil
}

// followKey keeps the spool's account true when a key file is changed, or waiting logs could go to the old one.
func (p *pipeline) followKey(read func() string) func() string {
	var last atomic.Pointer[string]
	last.Store(new(read()))
	return func() string {
		key := read()
		if key != *last.Load() {
			last.Store(new(key))
			go process.updateAccount(p)
		}
		return key
	}
}

var processStart = time.Now()

// firstStart is when this output first ran on this machine. With no spool on disk, only this process is known.
// If the disk hangs it is the zero time, so that no line is skipped.
func firstStart(s config.Spool) time.Time {
	result := make(chan time.Time, 1)
	go func() {
		first := processStart
		for _, root := range append([]string{s.Root}, s.Defaults...) {
			if used, found := spool.FirstUse(root); found && used.Before(first) {
				first = used
			}
		}
		result <- first
	}()
	select {
	case first := <-result:
		return first
	case <-time.After(maxDiskWait):
		return time.Time{}
	}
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

	for _, warning := range settings.Warnings {
		log.Warn(warning)
	}
}

// hostWarning is the one message about a Fluent Bit that is not as the plugin knows it.
func hostWarning(isPartial, cannotPark bool) string {
	var limits []string
	if isPartial {
		limits = append(limits, "its configuration cannot be read, so Host, Port, TLS, tls.*, net.* and Retry_Limit have no effect, "+
			"only the first line of a repeated key counts, and without spool_path chunks wait for Datadog")
	}
	if cannotPark {
		limits = append(limits, "flushes cannot park, so each blocks Fluent Bit until its logs are in the spool or accepted")
	}
	if len(limits) == 0 {
		return ""
	}
	return "this Fluent Bit is not fully supported: " + strings.Join(limits, "; ") + "; use a version that the README lists"
}
