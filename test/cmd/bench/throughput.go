package main

import (
	"errors"
	"time"

	"datadoglogs/test/records"
)

// compare takes one figure from the built-in output and ours in turn, round after round.
func (b *bench) compare(flush float64, observe func(*run) (float64, error)) (theirs, own series, err error) {
	for range b.rounds {
		for _, side := range []struct {
			output output
			values *series
		}{{builtIn, &theirs}, {ours, &own}} {
			if err := b.measure(side.output, flush, "", func(r *run) error {
				value, err := observe(r)
				*side.values = append(*side.values, value)
				return err
			}); err != nil {
				return nil, nil, err
			}
		}
	}
	return theirs, own, nil
}

func (b *bench) drain() error {
	printHeading("Draining 1,000,000 Kubernetes records, in thousands a second", "Timed", "Built-in", "Ours", "Times faster")
	const total = 1_000_000
	messages := shape{measured: total / 500, each: 500, tags: 10}.of(records.Kubernetes).measured
	drawing := chart{title: "Draining at a 230 ms round trip, thousands of records a second", series: []string{"built-in", "datadog_logs"}}
	for _, way := range []struct {
		name    string
		backlog bool
		flush   float64
	}{{"a stored backlog", true, 6}, {"with the input's work", false, 0.2}} {
		theirs, own, err := b.compare(way.flush, func(r *run) (float64, error) {
			began := time.Now()
			if err := r.feed(messages, 0); err != nil {
				return 0, err
			}
			if way.backlog {
				if err := r.forwarder.SendAndWait("app.0", records.Numbered(total, 1)); err != nil || r.server.Stats().Requests > 0 {
					return 0, errors.Join(err, errors.New("the backlog was not stored before the first flush"))
				}
				r.sent++
				if err := r.Await(time.Minute, func() bool { began = time.Now(); return r.server.Stats().Connections > 0 }); err != nil {
					return 0, err
				}
			}
			if err := r.awaitDelivery(); err != nil {
				return 0, err
			}
			return total / 1e3 / r.lastAnswer().Sub(began).Seconds(), nil
		})
		if err != nil {
			return err
		}
		printRow(way.name, figure(theirs.median()), figure(own.median()), own.over(theirs).String())
		drawing.add(way.name, theirs.median(), own.median())
	}
	return b.draw("drain", drawing)
}
