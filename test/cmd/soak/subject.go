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
	"time"

	"datadoglogs/test/fluentbit"
	"datadoglogs/test/intake"
)

// A destination is an intake that checks bodies only at the end. Checking a backlog
// as it comes would take the cores, and hold each answer up for seconds.
type destination struct{ *intake.Server }

func startDestination(fault intake.Fault) (*destination, error) {
	server, err := intake.Start(intake.Config{Delay: 230 * time.Millisecond, CheckLater: true})
	if err != nil {
		return nil, err
	}
	server.SetFault(func(request *intake.Request) intake.Reply {
		_ = request.Skim() // the tally reports a bad body
		return fault(request)
	})
	return &destination{server}, nil
}

func (d *destination) entries() (count int) {
	for _, request := range d.Accepted() {
		count += len(request.Numbers)
	}
	return count
}

// arrivals gives each accepted record's number, and the time of its answer.
func (d *destination) arrivals(yield func(int, time.Time) bool) {
	for _, request := range d.Accepted() {
		for _, n := range request.Numbers {
			if !yield(n, request.Answered) {
				return
			}
		}
	}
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
	s.troubled, err = startDestination(fault)
	if err != nil {
		return nil, err
	}
	s.healthy, err = startDestination(intake.Always(intake.Reply{}))
	if err != nil {
		return nil, err
	}
	setup := fluentbit.Setup{
		Dir: dir, Plugin: plugin, Service: "Flush 1",
		Outputs: s.troubled.section("troubled") + s.healthy.section("healthy") + "[OUTPUT]\nName file\nMatch *\nPath ${DIR}\nFile archive\nFormat template\nTemplate {n}",
	}
	if onDisk {
		// Each busy tag needs a chunk of its own that is up.
		setup.Service += "\nstorage.path ${DIR}/storage\nstorage.max_chunks_up 512"
		setup.Inputs = fluentbit.ForwardInput + "storage.type filesystem"
	}
	s.Process, err = fluentbit.Start(setup)
	if err == nil {
		s.forwarder, err = s.Connect()
	}
	return s, err
}

// observe runs once a second. The archive's lag is the age of the oldest record that it lacks then.
func (s *subject) observe(sentAt []time.Time, from, to time.Time) {
	if file, err := os.Open(filepath.Join(s.dir, "archive")); err == nil {
		added, _ := io.ReadAll(io.NewSectionReader(file, s.archiveRead, 1<<40))
		s.archived += bytes.Count(added, []byte("\n"))
		s.archiveRead += int64(len(added))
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
		s.diskForEachRecord = s.disk / (len(sentAt)*rate - s.troubled.entries())
	}
}

func (s *subject) progress() string {
	usage, _ := s.Usage()
	return fmt.Sprintf("%d, %d", s.troubled.entries(), usage.Resident/1e6)
}

func (s *subject) finish(sentAt []time.Time, recovery time.Time) error {
	sent := len(sentAt) * rate
	waited := s.Await(5*time.Minute, func() bool {
		return s.troubled.entries() >= sent-(sent+poisonEvery-8)/poisonEvery && s.healthy.entries() >= sent
	})
	usage, _ := s.Usage()
	s.Kill()

	var healthyLag, firstFresh, freshLag, drained time.Duration
	for n, at := range s.healthy.arrivals {
		healthyLag = max(healthyLag, at.Sub(sentAt[n/rate]))
	}
	var firstSuccess time.Time
	for n, at := range s.troubled.arrivals {
		if firstSuccess.IsZero() && at.After(recovery) {
			firstSuccess = at
		}
		if !firstSuccess.IsZero() && !sentAt[n/rate].After(firstSuccess) {
			drained = at.Sub(firstSuccess)
		}
	}
	for n, at := range s.troubled.arrivals {
		// The first includes the wait for the next second's records.
		if after := sentAt[n/rate].Sub(firstSuccess); after > 0 && after < drained+time.Second {
			firstFresh = cmp.Or(firstFresh, at.Sub(firstSuccess))
			freshLag = max(freshLag, at.Sub(sentAt[n/rate]))
		}
	}
	fmt.Printf("| %s | %.1f s | %.1f s | %d, %d, %d, %d | %d | %.1f s | %.1f s | %.1f s |\n", map[bool]string{true: "filesystem", false: "none"}[s.onDisk],
		s.archiveLag.Seconds(), healthyLag.Seconds(), s.resident[0], s.resident[1], s.resident[2], usage.Peak/1e6,
		s.diskForEachRecord, firstFresh.Seconds(), freshLag.Seconds(), drained.Seconds())

	troubled, troubledErr := s.troubled.Tally(sent)
	troubled.Missing = slices.DeleteFunc(troubled.Missing, isPoison)
	healthy, healthyErr := s.healthy.Tally(sent)
	return errors.Join(waited, troubledErr, troubled.Err(), healthyErr, healthy.Err())
}
