package main

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"time"

	"datadoglogs/plugin/internal/config"
	"datadoglogs/plugin/internal/entry/scan"
	"datadoglogs/plugin/internal/host"
	"datadoglogs/sender"
)

// A preview is an output that prints its entries. It has no sender and no spool.
type preview struct{ *front }

func startPreview(in *host.Instance, settings config.Config) *preview {
	in.Log.Info("version " + version + " prints logs and sends none, as preview is on; an input's DB still records them as read")
	for _, warning := range settings.Warnings {
		in.Log.Warn(warning)
	}
	settings.Entry.Explain = func(tag string, at time.Time, reason string) {
		in.Log.Info("a record is not sent: "+reason, "tag", tag, slog.String("time", at.Format(time.RFC3339Nano)))
	}
	p := &preview{newFront(in, &settings, false)}
	p.connect(&settings, printer{})
	return p
}

func (p *preview) Enter(stage host.Stage) { p.setImmediate(stage != host.Running) }

func (p *preview) Close(host.Stop) {
	defer p.observer.reporter.Close()
	p.setImmediate(true)
	p.batcher.Drain(time.Now().Add(time.Second))
	p.handBack()
}

// A printer stands where the sender would, and writes each entry on a line.
type printer struct{}

func (printer) BatchLimit() int { return sender.MaxBatchBytes }

func (printer) Pack(json []byte, entries int) sender.Payload {
	var lines bytes.Buffer
	for entry := range scan.Elements(json) {
		lines.Write(entry)
		lines.WriteByte('\n')
	}
	return sender.Payload{Body: lines.Bytes(), Entries: entries}
}

func (printer) Deliver(_ context.Context, b sender.Batch, settle func(sender.Outcome)) {
	_, _ = os.Stdout.Write(b.Body) // if nobody reads it, there is nobody to tell
	settle(sender.Accepted)
}
