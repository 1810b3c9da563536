package main

import (
	"context"
	"sync"
	"testing"
	"time"

	"datadoglogs/batcher"
	"datadoglogs/plugin/internal/config"
	"datadoglogs/plugin/internal/entry"
	"datadoglogs/plugin/internal/host"
	"datadoglogs/sender"
	"datadoglogs/test/records"
)

// acceptAll stands where the network would be.
type acceptAll struct {
	sender.Compression
	bodyBytes int
}

func (*acceptAll) BatchLimit() int { return sender.MaxBatchBytes }

func (a *acceptAll) Deliver(_ context.Context, b sender.Batch, settle func(sender.Outcome)) {
	a.bodyBytes += len(b.Body)
	settle(sender.Accepted)
}

var defaultGzip = sender.Compression{Codec: sender.Gzip, Level: sender.Gzip.DefaultLevel()}

func frontOf(settings config.Config, network batcher.Sender) *front {
	f := &front{observer: &observer{serviceEntries: &host.Metric{}, serviceBytes: &host.Metric{}}}
	f.encoder = entry.NewEncoder(settings.Entry, f.observer)
	f.connect(&settings, network)
	return f
}

const chunkRecords = 20_000

var samples = map[string]records.Sample{"plain": records.Plain, "kubernetes": records.Kubernetes, "structured": records.Structured}

// flusher returns a function that takes one chunk as far as the network.
func flusher(tb testing.TB, sample records.Sample) func() {
	tb.Helper()
	p := frontOf(config.Config{Entry: entry.Options{MessageKey: "log", DateKey: "timestamp"}}, &acceptAll{Compression: defaultGzip})
	tb.Cleanup(p.batcher.Close)
	chunk, done := sample.Chunk(0, chunkRecords), make(chan int, 1)
	return func() {
		p.Flush(chunk, "tag", time.Time{}, func(code int) { done <- code })
		if code := <-done; code != resultCodes[batcher.Delivered] {
			tb.Fatalf("the flush ended with %d", code)
		}
	}
}

func TestOnlyBatchesAllocate(t *testing.T) {
	for name, sample := range samples {
		const batches, mostForABatch = chunkRecords / sender.MaxEntries, 50
		if allocations := testing.AllocsPerRun(2, flusher(t, sample)); allocations > batches*mostForABatch {
			t.Errorf("%s: %v allocations for %d batches", name, allocations, batches)
		}
	}
}

func BenchmarkPipeline(b *testing.B) {
	for name, sample := range samples {
		b.Run(name, func(b *testing.B) {
			flush := flusher(b, sample)
			b.ReportAllocs()
			for b.Loop() {
				flush()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*chunkRecords), "ns/record")
		})
	}
}

// BenchmarkProviders flushes ten records from each of a hundred containers, which fills one batch.
func BenchmarkProviders(b *testing.B) {
	var chunks [][]byte
	for container := range 100 {
		chunks = append(chunks, records.OnNode(container).Chunk(10*container, 10))
	}
	for name, provider := range map[string]entry.Provider{"kubernetes": entry.ProviderKubernetes, "agent": entry.ProviderAgent} {
		b.Run(name, func(b *testing.B) {
			options := entry.Options{MessageKey: "log", DateKey: "timestamp", Provider: provider, DeleteExtracted: provider == entry.ProviderAgent}
			network := &acceptAll{Compression: defaultGzip}
			p := frontOf(config.Config{Entry: options, BatchWait: time.Hour}, network)
			defer p.batcher.Close()
			for b.Loop() {
				var flush sync.WaitGroup
				flush.Add(len(chunks))
				for _, chunk := range chunks {
					p.Flush(chunk, "tag", time.Time{}, func(int) { flush.Done() })
				}
				flush.Wait()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*sender.MaxEntries), "ns/record")
			b.ReportMetric(float64(network.bodyBytes)/float64(b.N*sender.MaxEntries), "gzip-B/record")
		})
	}
}
