package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"datadoglogs/test/fluentbit"
	"datadoglogs/test/intake"
	"datadoglogs/test/records"
)

// recordBytes is roughly a structured record, in gzip.
const recordBytes = 46

// links runs once, and all side by side, as each link sets its own pace.
func (b *bench) links() error {
	printHeading("A backlog over a slow link: time taken over the link's own time for the bytes, and duplicates",
		"Link", "Records", "Built-in", "Its duplicates", "Ours", "Our duplicates")
	const fast = 2_000_000
	var rows [][]string
	var group errgroup.Group
	for _, link := range []struct {
		name        string
		rate, later int
		seconds     int // at the first rate
	}{
		{name: "50 KB/s", rate: 50_000, seconds: 60}, {name: "200 KB/s", rate: 200_000, seconds: 45}, {name: "2 MB/s", rate: fast, seconds: 15},
		{name: "2 MB/s, and from half-way 50 KB/s", rate: fast, later: 50_000, seconds: 4},
	} {
		if b.skips(link.name) {
			continue
		}
		l := shape{measured: link.rate * link.seconds / recordBytes / 500, each: 500, tags: 10}.of(records.Structured)
		row := []string{link.name, strconv.Itoa(count(l.measured)), "", "", "", ""}
		rows = append(rows, row)
		for side, o := range []output{builtIn.with("Retry_Limit no_limits"), ours} {
			group.Go(func() error {
				return b.measure(o, 0.2, "", func(r *run) error {
					ratio, duplicates, err := r.crossLink(l.measured, link.rate, link.later)
					row[2+2*side], row[3+2*side] = figure(ratio), strconv.Itoa(duplicates)
					return err
				})
			})
			// A start takes the CPU for a moment, and a fast link for as long as it lasts. That would count against another.
			time.Sleep(3 * time.Second)
			if link.rate >= fast {
				time.Sleep(time.Duration(link.seconds) * time.Second)
			}
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, row := range rows {
		printRow(row...)
	}
	return nil
}

// crossLink counts from the first connection. The link falls to the later rate, if any, once half has arrived.
func (r *run) crossLink(messages []message, rate, later int) (ratio float64, duplicates int, err error) {
	r.mayRepeat = true
	r.server.SetRate(rate)
	fed := make(chan error, 1)
	go func() { fed <- r.feed(messages, 0) }()
	err = r.Await(time.Minute, func() bool { return r.server.Stats().Connections > 0 })
	began, fell := time.Now(), time.Duration(0)
	if later > 0 {
		// By then the link has carried half, though not all of that is answered.
		fell = time.Duration(count(messages)*recordBytes/2) * time.Second / time.Duration(rate)
		time.AfterFunc(fell, func() { r.server.SetRate(later) })
	}
	err = errors.Join(err, <-fed, r.awaitDelivery())
	if err != nil {
		return 0, 0, err
	}
	took := r.lastAnswer().Sub(began)
	err = r.readArrivals()
	tally := intake.Count(r.sent, r.arrived)
	bytes := float64(r.server.Stats().BodyBytes) * float64(r.sent) / float64(r.sent+len(tally.Twice))
	own := bytes / float64(rate)
	if later > 0 {
		own = fell.Seconds() + (bytes-fell.Seconds()*float64(rate))/float64(later)
	}
	return took.Seconds() / own, len(tally.Twice), err
}

// outage fills the storage while the intake is down, and times a new process that finds the intake up.
func (b *bench) outage() error {
	printHeading("1,000,000 Kubernetes records on disk after an outage", "For each record", "Built-in", "Ours", "Built-in over ours")
	const total = 1_000_000
	messages := shape{measured: total / 500, each: 500, tags: 250}.of(records.Kubernetes).measured
	var disk, took, spent [2]series
	for range b.rounds {
		for side, o := range []output{builtIn.with("Retry_Limit no_limits"), ours} {
			o.onDisk = true
			if err := b.measure(o, 1, "", func(r *run) error {
				if err := r.strand(messages); err != nil {
					return err
				}
				disk[side] = append(disk[side], float64(fluentbit.DiskUse(filepath.Join(r.setup.Dir, "storage")))/total)
				drain, cpu, err := r.recover()
				took[side] = append(took[side], drain.Seconds()*1e6/total)
				spent[side] = append(spent[side], cpu.Seconds()*1e6/total)
				return err
			}); err != nil {
				return err
			}
		}
	}
	printComparison("bytes on disk", disk[0], disk[1])
	printComparison("µs to drain, from the first connection", took[0], took[1])
	printComparison("µs of the whole process's CPU to start and drain", spent[0], spent[1])
	return nil
}

func (r *run) strand(messages []message) error {
	r.server.SetFault(intake.Always(intake.Reply{Status: 503}))
	err := errors.Join(r.feed(messages[1:], 200_000), r.forwarder.SendAndWait(messages[0].tag, messages[0].chunk))
	r.sent += messages[0].records
	time.Sleep(3 * time.Second)
	r.Signal(syscall.SIGTERM)
	_, waited := r.Wait(time.Minute)
	time.Sleep(2 * roundTrip)
	r.server.SetFault(nil)
	return errors.Join(err, waited)
}

func (r *run) recover() (took, cpu time.Duration, err error) {
	before := r.server.Stats().Connections
	process, err := fluentbit.Start(r.setup)
	if err != nil {
		return 0, 0, err
	}
	r.Process = process
	err = r.Await(time.Minute, func() bool { return r.server.Stats().Connections > before })
	began := time.Now()
	err = errors.Join(err, r.awaitDelivery())
	if err != nil {
		return 0, 0, fmt.Errorf("after the restart: %w", err)
	}
	usage, err := r.Usage()
	return r.lastAnswer().Sub(began), usage.CPU, err
}
