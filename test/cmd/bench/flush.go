package main

import (
	"fmt"
	"regexp"
	"strconv"
	"time"

	"datadoglogs/test/records"
)

// The counter output prints the moment at which each chunk is handed over, and
// the stdout output makes the C library write that out.
const counterOutput = "[OUTPUT]\nName counter\nMatch app.*\n[INPUT]\nName dummy\nRate 4\nTag tick\n[OUTPUT]\nName stdout\nMatch tick\nworkers 0\n"

var counterLine = regexp.MustCompile(`(?m)^(?:\{"ts":)?(\d+\.\d+),`)

type flushCase struct{ chunks, each int }

func (c flushCase) String() string { return fmt.Sprintf("%d × %d", c.chunks, c.each) }

func (b *bench) flushTimes() error {
	printHeading("From the hand-over of chunks to the last answer, in round trips of 230 ms",
		"Chunks × records", "Built-in", "Its requests", "Ours", "Our requests")
	cases := []flushCase{{1, 100}, {1, 500}, {1, 1000}, {1, 2500}, {1, 5000}, {10, 500}, {100, 50}, {200, 4}}
	var trips [2]map[flushCase]series
	var requests [2]map[flushCase]int
	for side, o := range []output{builtIn, ours} {
		trips[side] = map[flushCase]series{}
		requests[side] = map[flushCase]int{}
		if err := b.measure(o, 0.5, counterOutput, func(r *run) error {
			for range b.rounds {
				for _, c := range cases {
					took, count, err := r.timeFlush(c)
					if err != nil {
						return err
					}
					trips[side][c] = append(trips[side][c], float64(took)/float64(roundTrip))
					requests[side][c] = count
				}
			}
			return nil
		}); err != nil {
			return err
		}
	}
	drawing := chart{title: "Round trips for one flush, by chunks × records", series: []string{"built-in", "datadog_logs"}}
	for _, c := range cases {
		printRow(c.String(), trips[0][c].String(), strconv.Itoa(requests[0][c]), trips[1][c].String(), strconv.Itoa(requests[1][c]))
		drawing.add(c.String(), trips[0][c].median(), trips[1][c].median())
	}
	return b.draw("flush", drawing)
}

func (r *run) timeFlush(c flushCase) (took time.Duration, requests int, err error) {
	for {
		logged, before := len(r.Log()), len(r.server.Accepted())
		messages := make([]message, c.chunks)
		for i := range messages {
			messages[i] = message{"app." + strconv.Itoa(i), records.Sample(records.Plain).Chunk(r.sent+i*c.each, c.each), c.each}
		}
		if err := r.deliver(messages, 0); err != nil {
			return 0, 0, err
		}
		var lines [][]string
		if err := r.Await(time.Minute, func() bool {
			lines = counterLine.FindAllStringSubmatch(r.Log()[logged:], -1)
			return len(lines) >= c.chunks
		}); err != nil {
			return 0, 0, err
		}
		var handed []time.Time
		for _, line := range lines {
			seconds, _ := strconv.ParseFloat(line[1], 64)
			handed = append(handed, time.UnixMicro(int64(seconds*1e6)))
		}
		// Chunks that fell on both sides of a tick were two flushes, and are sent again.
		if handed[len(handed)-1].Sub(handed[0]) < 400*time.Millisecond {
			return r.lastAnswer().Sub(handed[0]), len(r.server.Accepted()) - before, nil
		}
	}
}
