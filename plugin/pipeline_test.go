package main

import (
	"context"
	"sync"
	"testing"
	"time"

	"datadoglogs/batcher"
	"datadoglogs/plugin/internal/entry"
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

const chunkRecords = 20_000

var samples = map[string]records.Sample{"plain": records.Plain, "kubernetes": records.Kubernetes, "structured": records.Structured}

// flusher returns a function that takes one chunk as far as the network.
func flusher(tb testing.TB, sample records.Sample) func() {
	tb.Helper()
	p := pipeline{encoder: entry.NewEncoder(entry.Options{MessageKey: "log", DateKey: "timestamp"}, &observer{})}
	p.batcher = batcher.New(batcher.Config{Budget: budget}, &acceptAll{Codec: sender.Gzip, Level: sender.DefaultLevel}, &observer{})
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
			network := &acceptAll{Codec: sender.Gzip, Level: sender.DefaultLevel}
			p := pipeline{encoder: entry.NewEncoder(options, &observer{}), batcher: batcher.New(batcher.Config{Wait: time.Hour, Budget: budget}, network, &observer{})}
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
