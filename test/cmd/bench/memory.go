package main

import (
	"errors"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"datadoglogs/test/intake"
	"datadoglogs/test/records"
)

func (b *bench) memory() error {
	printHeading("Peak resident memory, in MB", "Load", "Built-in", "Ours, GOMAXPROCS=2", "Ours, GOMAXPROCS=64", "64 over 2")
	long := func(n int) []byte {
		var text strings.Builder
		for i := 40 * n; text.Len() < 4000; i++ {
			text.WriteString(records.Text(i))
		}
		return records.Line(n, text.String())
	}
	for _, c := range []struct {
		name   string
		load   load
		outage time.Duration
	}{
		{"20,000 Kubernetes records a second for 6 s", shape{measured: 240, each: 500, tags: 10, rate: 20_000}.of(records.Kubernetes), 0},
		{"2,000 records of 4 KB a second for 6 s, with an outage of 3 s", shape{measured: 240, each: 50, tags: 10, rate: 2000}.of(long), 3 * time.Second},
	} {
		var peaks [3]series
		for range b.rounds {
			var group errgroup.Group
			for i, o := range []output{builtIn.with("Retry_Limit no_limits"), {name: ours.name, env: "GOMAXPROCS=2"}, {name: ours.name, env: "GOMAXPROCS=64"}} {
				group.Go(func() error {
					return b.measure(o, 1, "", func(r *run) error {
						if c.outage > 0 {
							r.server.SetFault(intake.Always(intake.Reply{Status: 503}))
							time.AfterFunc(c.outage, func() { r.server.SetFault(nil) })
						}
						delivered := r.deliver(c.load.measured, c.load.rate)
						usage, err := r.Usage()
						peaks[i] = append(peaks[i], float64(usage.Peak)/1e6)
						return errors.Join(delivered, err)
					})
				})
			}
			if err := group.Wait(); err != nil {
				return err
			}
		}
		printRow(c.name, figure(peaks[0].median()), figure(peaks[1].median()), figure(peaks[2].median()), peaks[2].over(peaks[1]).String())
	}
	return nil
}
