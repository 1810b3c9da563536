package main

import (
	"errors"
	"strconv"
	"time"

	"datadoglogs/test/records"
)

// fallback compares flushes that block with flushes that park, on the load of a busy node.
func (b *bench) fallback() error {
	printHeading("Flushes that block, beside flushes that park",
		"Spool", "Flushes", "One flush of 100 containers, in s", "Its requests",
		"200 containers at 20,000 lines a second: µs of the process's CPU", "Over parking", "Greatest lag in the first 5 s", "In the last 5 s")
	for _, place := range []struct{ name, line string }{{"in memory", ""}, {"on disk", "spool_path ${DIR}/spool"}} {
		modes := []string{"park", "block"}
		results := make([]nodeResult, len(modes))
		for range b.rounds {
			for i, mode := range modes {
				if err := b.measureNode(ours.with(place.line+"\nflush_mode "+mode), &results[i]); err != nil {
					return err
				}
			}
		}
		for i, result := range results {
			printRow(place.name, modes[i], result.flush.String(), strconv.Itoa(result.requests),
				figure(result.micros.median()), result.micros.over(results[0].micros).String(), result.firstLag.String(), result.lastLag.String())
		}
	}
	return nil
}

type nodeResult struct {
	flush, micros, firstLag, lastLag series
	requests                         int
}

func (b *bench) measureNode(o output, result *nodeResult) error {
	err := b.measure(o, 1, counterOutput, func(r *run) error {
		took, requests, err := r.timeFlush(flushCase{chunks: 100, each: 50})
		result.flush = append(result.flush, took.Seconds())
		result.requests = requests
		return err
	})

	const rate, seconds, part = 20_000, 15, 5 * 20_000
	node := shape{measured: rate * seconds / 50, each: 50, tags: 200, rate: rate}.of(records.Kubernetes)
	return errors.Join(err, b.measure(o, 1, "", func(r *run) error {
		if _, err := r.rest(); err != nil {
			return err
		}
		began := time.Now()
		spent, requests, err := r.spend(node.measured, rate)
		var firstLag, lastLag time.Duration
		for _, request := range requests {
			for _, n := range request.Numbers {
				lag := request.Answered.Sub(began) - time.Duration(n)*time.Second/rate
				if n < part {
					firstLag = max(firstLag, lag)
				} else if n >= rate*seconds-part {
					lastLag = max(lastLag, lag)
				}
			}
		}
		result.micros = append(result.micros, spent.Seconds()*1e6/(rate*seconds))
		result.firstLag = append(result.firstLag, firstLag.Seconds())
		result.lastLag = append(result.lastLag, lastLag.Seconds())
		return err
	}))
}
