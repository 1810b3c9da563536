package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"datadoglogs/test/fluentbit"
	"datadoglogs/test/intake"
)

// A destination is an intake that notes when each record arrived.
type destination struct {
	*intake.Server
	mu      sync.Mutex
	numbers []int
	times   []time.Time
}

func startDestination() (d *destination, err error) {
	d = &destination{}
	d.Server, err = intake.Start(intake.Config{Delay: 230 * time.Millisecond, OnAccept: func(request *intake.Request) {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.numbers, d.times = append(d.numbers, request.Numbers...), append(d.times, slices.Repeat([]time.Time{request.Answered}, len(request.Numbers))...)
	}})
	return d, err
}

func (d *destination) section(alias string) string {
	return "[OUTPUT]\nName datadog_logs\nMatch *\nAlias " + alias + "\nurl " + d.URL() + "\napikey " + intake.Key + "\n"
}

func isPoison(n int) bool { return n%poisonEvery == 7 }

// faults are mixed until the outage, and none follow it.
func faults(from, to time.Time) intake.Fault {
	scattered := intake.Sometimes(0.2, append(slices.Repeat(intake.Transient, 3), intake.Reply{Hang: true})...)
	return func(request *intake.Request) intake.Reply {
		switch now := time.Now(); {
		case now.After(from) && now.Before(to):
			return intake.Reply{Status: 503}
		case slices.ContainsFunc(request.Numbers, isPoison):
			return intake.Reply{Status: 400}
		case now.After(to):
			return intake.Reply{}
		case request.JSONSize > 150_000 && now.Before(from.Add(-time.Minute)):
			return intake.Reply{Status: 413}
		}
		return scattered(request)
	}
}

// A subject is one Fluent Bit, and what has been seen of it.
type subject struct {
	*fluentbit.Process
	forwarder         *fluentbit.Forwarder
	troubled, healthy *destination
	dir               string
	onDisk            bool

	archived          int // records
	archiveRead       int64
	archiveLag        time.Duration
	resident          [3]int // before the outage, early in it, and at its end
	disk              int
	diskForEachRecord int
}

func startSubject(plugin, dir string, onDisk bool, fault intake.Fault) (s *subject, err error) {
	s = &subject{dir: dir, onDisk: onDisk}
	if s.troubled, err = startDestination(); err != nil {
		return nil, err
	}
	if s.healthy, err = startDestination(); err != nil {
		return nil, err
	}
	s.troubled.SetFault(fault)
	setup := fluentbit.Setup{
		Dir: dir, Plugin: plugin, Service: "Flush 1",
		Outputs: s.troubled.section("troubled") + s.healthy.section("healthy") + "[OUTPUT]\nName file\nMatch *\nPath ${DIR}\nFile archive\nFormat template\nTemplate {n}",
	}
	if onDisk {
		// Each busy tag needs a chunk of its own that is up.
		setup.Service += "\nstorage.path ${DIR}/storage\nstorage.max_chunks_up 512"
		setup.Inputs = fluentbit.ForwardInput + "storage.type filesystem"
	}
	if s.Process, err = fluentbit.Start(setup); err == nil {
		s.forwarder, err = s.Connect()
	}
	return s, err
}

// observe runs once a second. The archive's lag is the age of the oldest record that it lacks then.
func (s *subject) observe(sentAt []time.Time, from, to time.Time) {
	if file, err := os.Open(filepath.Join(s.dir, "archive")); err == nil {
		added, _ := io.ReadAll(io.NewSectionReader(file, s.archiveRead, 1<<40))
		s.archived, s.archiveRead = s.archived+bytes.Count(added, []byte("\n")), s.archiveRead+int64(len(added))
		_ = file.Close()
	}
	if second := s.archived / rate; second < len(sentAt) {
		s.archiveLag = max(s.archiveLag, time.Since(sentAt[second]))
	}

	usage, _ := s.Usage()
	now := time.Now()
	for i, until := range []time.Time{from, from.Add(to.Sub(from) / 10), to} {
		if now.Before(until) {
			s.resident[i] = usage.Resident / 1e6
		}
	}
	s.disk = fluentbit.DiskUse(filepath.Join(s.dir, "storage"))
	if now.Before(to) {
		s.diskForEachRecord = s.disk / (len(sentAt)*rate - s.troubled.Stats().Entries)
	}
}

func (s *subject) progress() string {
	usage, _ := s.Usage()
	return fmt.Sprintf("%d, %d", s.troubled.Stats().Entries, usage.Resident/1e6)
}

func (s *subject) finish(sentAt []time.Time, recovery time.Time) error {
	sent := len(sentAt) * rate
	waited := s.Await(5*time.Minute, func() bool {
		return s.troubled.Stats().Entries >= sent-(sent+poisonEvery-8)/poisonEvery && s.healthy.Stats().Entries >= sent
	})
	usage, _ := s.Usage()
	s.Kill()
	s.troubled.mu.Lock()
	defer s.troubled.mu.Unlock()
	s.healthy.mu.Lock()
	defer s.healthy.mu.Unlock()

	var healthyLag, firstFresh, freshLag, drained time.Duration
	for i, n := range s.healthy.numbers {
		healthyLag = max(healthyLag, s.healthy.times[i].Sub(sentAt[n/rate]))
	}
	var firstSuccess time.Time
	for i, n := range s.troubled.numbers {
		at := s.troubled.times[i]
		if firstSuccess.IsZero() && at.After(recovery) {
			firstSuccess = at
		}
		switch fresh := sentAt[n/rate].After(firstSuccess); {
		case firstSuccess.IsZero():
		case fresh:
			// The first includes the wait for the next second's records.
			firstFresh, freshLag = cmp.Or(firstFresh, at.Sub(firstSuccess)), max(freshLag, at.Sub(sentAt[n/rate]))
		default:
			drained = at.Sub(firstSuccess)
		}
	}
	fmt.Printf("| %s | %.1f s | %.1f s | %d, %d, %d, %d | %d | %.1f s | %.1f s | %.1f s |\n", map[bool]string{true: "filesystem", false: "none"}[s.onDisk],
		s.archiveLag.Seconds(), healthyLag.Seconds(), s.resident[0], s.resident[1], s.resident[2], usage.Peak/1e6,
		s.diskForEachRecord, firstFresh.Seconds(), freshLag.Seconds(), drained.Seconds())

	tally := intake.Count(sent, s.troubled.numbers)
	tally.Missing = slices.DeleteFunc(tally.Missing, isPoison)
	return errors.Join(waited, tally.Err(), intake.Count(sent, s.healthy.numbers).Err())
}
