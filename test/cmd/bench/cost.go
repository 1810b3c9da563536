package main

import (
	"errors"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"datadoglogs/sender"
	"datadoglogs/test/fluentbit"
	"datadoglogs/test/intake"
)

// A cost is what an output takes for each record.
type cost struct {
	whole      series  // µs of the process's CPU
	micros     series  // the same, less that of the null output
	compressor series  // µs to compress the same requests again, with nothing else
	body       float64 // bytes
}

// costs gives the outputs and the null one a load in turn, round after round. Cores
// may share their hardware, so that runs side by side would each cost more.
func (b *bench) costs(l load, outputs ...output) (costs []cost, err error) {
	outputs = append(outputs, null)
	costs, runs, measured := make([]cost, len(outputs)), make([]*run, len(outputs)), float64(count(l.measured))
	if len(l.warmUp) > 0 {
		var warming errgroup.Group
		for i, o := range outputs {
			runs[i], err = b.start(o, l.flush, "")
			if err != nil {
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
				spent, requests, err := r.spendOn(l)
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
			if outputs[i].timed != draining { // which has no chunks
				whole -= base
			}
			costs[i].micros = append(costs[i].micros, whole)
		}
	}
	return costs, nil
}

// weigh looks at about twenty requests, from all over the load.
func (c *cost) weigh(requests []*intake.Request, compress bool) error {
	var records, bodyBytes float64
	var packing time.Duration
	for i := 0; i < len(requests); i += 1 + len(requests)/40*2 {
		json, err := requests[i].JSON()
		if err != nil {
			return err
		}
		records += float64(len(requests[i].Numbers))
		bodyBytes += float64(len(requests[i].Body))
		if began := time.Now(); compress {
			sender.Compression{Codec: sender.Gzip, Level: sender.Gzip.DefaultLevel()}.Pack(json, 0)
			packing += time.Since(began)
		}
	}
	c.body = bodyBytes / records
	c.compressor = append(c.compressor, packing.Seconds()*1e6/records)
	return nil
}

func (r *run) spendOn(l load) (time.Duration, []*intake.Request, error) {
	if l.storedFirst {
		return r.spendOnFlush(l.measured)
	}
	return r.spend(l.measured, l.rate)
}

// spend returns the whole process's CPU time for delivering some messages, and their requests.
func (r *run) spend(messages []message, rate int) (spent time.Duration, requests []*intake.Request, err error) {
	before, err := r.rest()
	earlier := r.read
	err = errors.Join(err, r.feed(messages, rate))
	if err != nil {
		return 0, nil, err
	}
	if r.output.name == null.name {
		time.Sleep(r.flush)
	}
	after, err := r.rest()
	return after - before, r.server.Accepted()[earlier:], err
}

// spendOnFlush is spend from the flush on, with no work of the input's.
func (r *run) spendOnFlush(messages []message) (spent time.Duration, requests []*intake.Request, err error) {
	before, tick, err := r.store(messages)
	if err != nil {
		return 0, nil, err
	}
	earlier := r.read
	var midway fluentbit.Usage
	if r.output.timed != noOutage {
		r.server.SetFault(intake.Always(intake.Reply{Status: 503}))
		time.Sleep(time.Until(tick) + 1100*time.Millisecond) // no chunk waits longer for the spool
		midway, err = r.Usage()
		r.server.SetFault(nil)
	}
	time.Sleep(time.Until(tick) + 50*time.Millisecond)
	after, restErr := r.rest()
	spent = map[phase]time.Duration{noOutage: after - before, spooling: midway.CPU - before, draining: after - midway.CPU}[r.output.timed]
	return spent, r.server.Accepted()[earlier:], errors.Join(err, restErr)
}

// store puts messages in between two flushes, and returns the process's CPU time just before the second.
// With a flush of 1 s, Fluent Bit's timer fires on the monotonic clock's whole seconds.
func (r *run) store(messages []message) (spent time.Duration, tick time.Time, err error) {
	for range 5 {
		var now unix.Timespec
		err = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
		tick = time.Now().Add(time.Second - time.Duration(now.Nsec))
		if time.Until(tick) < 600*time.Millisecond {
			time.Sleep(time.Until(tick))
			tick = tick.Add(time.Second)
		}
		time.Sleep(10 * time.Millisecond)
		earlier, last := r.server.Stats().Requests, messages[len(messages)-1]
		err = errors.Join(err, r.feed(messages[:len(messages)-1], 0), r.forwarder.SendAndWait(last.tag, last.chunk))
		r.sent += last.records
		time.Sleep(time.Until(tick) - 30*time.Millisecond)
		usage, usageErr := r.Usage()
		err = errors.Join(err, usageErr)
		if err != nil || time.Now().Before(tick) && r.server.Stats().Requests == earlier {
			return usage.CPU, tick, err
		}
		time.Sleep(r.flush)
		_, err = r.rest()
		err = r.check(err)
		if err != nil {
			return 0, tick, err
		}
	}
	return 0, tick, errors.New("a flush always began before all was stored")
}

// rest returns the process's CPU time once it has delivered all, and is idle.
// It asks the intake, as a scrape of the process would cost CPU.
func (r *run) rest() (spent time.Duration, err error) {
	waited := r.Await(time.Minute, func() bool {
		before, _ := r.Usage()
		time.Sleep(30 * time.Millisecond)
		after, usageErr := r.Usage()
		spent = after.CPU
		err = usageErr
		if err != nil || spent-before.CPU > time.Millisecond || r.server.Stats().InFlight > 0 {
			return err != nil
		}
		err = r.readArrivals()
		return err != nil || r.output.name == null.name || len(r.arrived) >= r.sent
	})
	return spent, errors.Join(err, waited)
}
