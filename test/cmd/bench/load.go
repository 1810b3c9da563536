package main

import (
	"strconv"

	"datadoglogs/test/records"
)

// A load is what is fed to each output, and how fast.
type load struct {
	warmUp, measured []message
	rate             int     // records a second
	flush            float64 // seconds
}

// A shape says how a load is cut up.
type shape struct {
	warmUp, measured int // messages
	each             int // records in a message
	tags             int
	rate             int
	flush            float64
	group            string // the header of an OpenTelemetry group around each message
}

func (s shape) of(sample records.Sample) load {
	messages := make([]message, s.warmUp+s.measured)
	for i := range messages {
		chunk := sample.Chunk(i*s.each, s.each)
		if s.group != "" {
			chunk = records.InGroup(s.group, chunk)
		}
		messages[i] = message{tag: "app." + strconv.Itoa(i%s.tags), chunk: chunk, records: s.each}
	}
	return load{warmUp: messages[:s.warmUp], measured: messages[s.warmUp:], rate: s.rate, flush: s.flush}
}

// steady is 100,000 records a second from ten sources, for 1 s and then 4 s.
var steady = shape{warmUp: 200, measured: 800, each: 500, tags: 10, rate: 100_000, flush: 1}

func count(messages []message) (records int) {
	for _, m := range messages {
		records += m.records
	}
	return records
}
