package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"datadoglogs/sender"
	"datadoglogs/test/intake"
	"datadoglogs/test/records"
)

// A cost is what an output takes for each record.
type cost struct {
	micros          series // of CPU, less that of the null output in the same round
	json, body      float64
	requests        float64 // for the whole load
	compressorAlone series
}

// costs runs a load through each output and the null one in turn, round after round.
func (b *bench) costs(l load, rounds int, outputs ...output) ([]cost, error) {
	costs, measured := make([]cost, len(outputs)), float64(count(l.measured))
	for range rounds {
		base, _, err := b.spend(l, null)
		if err != nil {
			return nil, err
		}
		for i, o := range outputs {
			spent, requests, err := b.spend(l, o)
			if err != nil {
				return nil, err
			}
			c := &costs[i]
			c.micros = append(c.micros, float64((spent-base).Nanoseconds())/1e3/measured)
			c.json, c.body, c.requests = 0, 0, float64(len(requests))
			var packing time.Duration
			for _, request := range requests {
				json, err := request.JSON()
				if err != nil {
					return nil, err
				}
				c.json += float64(len(json)) / measured
				c.body += float64(len(request.Body)) / measured
				if o == ours {
					packing += timeToCompress(json)
				}
			}
			c.compressorAlone = append(c.compressorAlone, float64(packing.Nanoseconds())/1e3/measured)
		}
	}
	return costs, nil
}

func timeToCompress(json []byte) time.Duration {
	level, _ := sender.Gzip.Levels()
	began := time.Now()
	sender.Compression{Codec: sender.Gzip, Level: level}.Pack(json, 0)
	return time.Since(began)
}

// spend returns the whole process's CPU time for the measured part of a load, and its requests.
func (b *bench) spend(l load, o output) (spent time.Duration, requests []*intake.Request, err error) {
	err = b.measure(o, l.flush, "", func(r *run) error {
		if err := r.deliver(l.warmUp, l.rate); err != nil {
			return err
		}
		warmUpRequests := len(r.server.Accepted())
		before, err := r.Usage()
		if err != nil {
			return err
		}
		if err := r.feed(l.measured, l.rate); err != nil {
			return err
		}
		// A scrape costs CPU, so delivery is confirmed after the reading, which is
		// taken again only if it came too early.
		time.Sleep(time.Duration(l.flush*1e9) + 6*roundTrip)
		for {
			after, err := r.Usage()
			spent, requests = after.CPU-before.CPU, r.server.Accepted()[warmUpRequests:]
			if err = errors.Join(err, r.awaitDelivery()); err != nil || len(r.server.Accepted()) == warmUpRequests+len(requests) {
				return err
			}
		}
	})
	return spent, requests, err
}

func (b *bench) skips(row string) bool { return !strings.Contains(row, b.filter) }

func (b *bench) cpu() error {
	printHeading("CPU and bytes for each record",
		"Records", "JSON, B", "Built-in, µs", "Ours, µs", "Times less CPU", "Compressor alone, µs", "Ours over that", "Built-in, gzip B", "Ours, gzip B", "Bytes ratio")
	drawing := chart{title: "CPU for each record, µs", series: []string{"built-in", "datadog_logs", "compressor alone"}}
	for _, kind := range []struct {
		name   string
		sample records.Sample
	}{{"plain", records.Plain}, {"Kubernetes", records.Kubernetes}, {"structured", records.Structured}} {
		if b.skips(kind.name) {
			continue
		}
		costs, err := b.costs(steady.of(kind.sample), b.rounds, builtIn, ours)
		if err != nil {
			return err
		}
		theirs, own := costs[0], costs[1]
		printRow(kind.name, figure(own.json), figure(theirs.micros.median()), figure(own.micros.median()), theirs.micros.over(own.micros).String(),
			figure(own.compressorAlone.median()), figure(own.micros.over(own.compressorAlone).median()),
			figure(theirs.body), figure(own.body), fmt.Sprintf("%.2f", own.body/theirs.body))
		drawing.add(kind.name, theirs.micros.median(), own.micros.median(), own.compressorAlone.median())
	}
	return b.draw("cpu", drawing)
}
