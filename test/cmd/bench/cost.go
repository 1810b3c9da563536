package main

import (
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"datadoglogs/sender"
	"datadoglogs/test/fluentbit"
	"datadoglogs/test/intake"
)

// A cost is what an output takes for each record.
type cost struct {
	whole      series // µs of the process's CPU
	micros     series // the same, less that of the null output
	compressor series // µs to compress the same requests again, with nothing else
	json, body float64
}

// costs gives the outputs and the null one a load in turn, round after round. Cores
// may share their hardware, so that runs side by side would each cost more.
func (b *bench) costs(l load, outputs ...output) (costs []cost, err error) {
	outputs = append(outputs, null)
	costs, runs, measured := make([]cost, len(outputs)), make([]*run, len(outputs)), float64(count(l.measured))
	if len(l.warmUp) > 0 {
		var warming errgroup.Group
		for i, o := range outputs {
			if runs[i], err = b.start(o, l.flush, ""); err != nil {
				return nil, err
			}
			defer runs[i].close()
			warming.Go(func() error { _, _, err := runs[i].spend(l.warmUp, l.rate); return runs[i].check(err) })
		}
		if err := warming.Wait(); err != nil {
			return nil, err
		}
	}
	for range b.rounds {
		for i, o := range outputs {
			observe := func(r *run) error {
				spent, requests, err := r.spend(l.measured, l.rate)
				costs[i].whole = append(costs[i].whole, spent.Seconds()*1e6/measured)
				return errors.Join(err, costs[i].weigh(requests, o == ours))
			}
			if runs[i] != nil {
				err = runs[i].check(observe(runs[i]))
			} else {
				err = b.measure(o, l.flush, "", observe)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	base := costs[len(costs)-1].whole.median()
	for i := range costs {
		for _, whole := range costs[i].whole {
			if outputs[i].timed != draining { // which has no input
				whole -= base
			}
			costs[i].micros = append(costs[i].micros, whole)
		}
	}
	return costs, nil
}

// weigh looks at about twenty requests, from all over the load.
func (c *cost) weigh(requests []*intake.Request, compress bool) error {
	var records, jsonBytes, bodyBytes float64
	var packing time.Duration
	for i := 0; i < len(requests); i += 1 + len(requests)/40*2 {
		json, err := requests[i].JSON()
		if err != nil {
			return err
		}
		records, jsonBytes, bodyBytes = records+float64(len(numbersIn(json))), jsonBytes+float64(len(json)), bodyBytes+float64(len(requests[i].Body))
		if began := time.Now(); compress {
			sender.Compression{Codec: sender.Gzip, Level: sender.DefaultLevel}.Pack(json, 0)
			packing += time.Since(began)
		}
	}
	c.json, c.body, c.compressor = jsonBytes/records, bodyBytes/records, append(c.compressor, packing.Seconds()*1e6/records)
	return nil
}

// spend returns the whole process's CPU time for delivering some messages, and their requests.
func (r *run) spend(messages []message, rate int) (spent time.Duration, requests []*intake.Request, err error) {
	before, err := r.rest()
	earlier := r.read
	if r.output.timed != noOutage {
		r.server.SetFault(intake.Always(intake.Reply{Status: 503}))
	}
	if err = errors.Join(err, r.feed(messages, rate)); err != nil {
		return 0, nil, err
	}
	var midway fluentbit.Usage
	if r.output == null {
		time.Sleep(r.flush)
	} else if r.output.timed != noOutage {
		time.Sleep(r.flush + time.Second) // no chunk waits longer for the spool
		midway, err = r.Usage()
		r.server.SetFault(nil)
	}
	after, restErr := r.rest()
	spent = map[phase]time.Duration{noOutage: after - before, spooling: midway.CPU - before, draining: after - midway.CPU}[r.output.timed]
	return spent, r.server.Accepted()[earlier:], errors.Join(err, restErr)
}

// rest returns the process's CPU time once it has delivered all, and is idle.
// It asks the intake, as a scrape of the process would cost CPU.
func (r *run) rest() (spent time.Duration, err error) {
	waited := r.Await(time.Minute, func() bool {
		before, _ := r.Usage()
		time.Sleep(30 * time.Millisecond)
		after, usageErr := r.Usage()
		if spent, err = after.CPU, usageErr; err != nil || spent-before.CPU > time.Millisecond || r.server.Stats().InFlight > 0 {
			return err != nil
		}
		err = r.readArrivals()
		return err != nil || r.output == null || len(r.arrived) >= r.sent
	})
	return spent, errors.Join(err, waited)
}
