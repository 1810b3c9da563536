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
	// storedFirst leaves the input's work out of the time, for chunks whose
	// storing costs more, and varies more, than their sending.
	storedFirst bool
}

// A shape says how a load is cut up.
type shape struct {
	warmUp, measured int // messages
	each             int // records in a message
	tags             int
	rate             int
	flush            float64
	storedFirst      bool
	group            string // the header of an OpenTelemetry group around each message
}

func (s shape) of(sample records.Sample) load {
	messages := make([]message, max(s.warmUp, s.measured))
	for i := range messages {
		chunk := sample.Chunk(i*s.each, s.each)
		if s.group != "" {
			chunk = records.InGroup(s.group, chunk)
		}
		messages[i] = message{tag: "app." + strconv.Itoa(i%s.tags), chunk: chunk, records: s.each}
	}
	return load{warmUp: messages[:s.warmUp], measured: messages[:s.measured], rate: s.rate, flush: s.flush, storedFirst: s.storedFirst}
}

var (
	// steady is 100,000 records a second, in a process that has had that for 3 s.
	steady = shape{warmUp: 600, measured: 200, each: 500, rate: 100_000, flush: 0.5}
	// burst is 200,000 records at once, into a process that has sent nothing yet.
	burst = shape{measured: 400, each: 500, flush: 0.4}
)

func count(messages []message) (records int) {
	for _, m := range messages {
		records += m.records
	}
	return records
}
