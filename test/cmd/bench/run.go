package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"datadoglogs/test/fluentbit"
	"datadoglogs/test/intake"
)

const roundTrip = 230 * time.Millisecond

// An output is one of those compared.
type output struct {
	name       string
	lines, env string
	instances  int // each with a share of the tags; 0 for one
	timed      phase
	onDisk     bool   // with filesystem storage
	inputs     string // beside the forward input
}

// A phase is the part of an outage whose CPU is counted.
type phase int

const (
	noOutage phase = iota
	spooling
	draining
)

var (
	ours    = output{name: "datadog_logs"}
	builtIn = output{name: "datadog", lines: "compress gzip"}
	null    = output{name: "null", lines: "workers 0"}
)

func (o output) with(lines string) output {
	o.lines += "\n" + lines
	return o
}

func (o output) sections(server *intake.Server) (text string) {
	host, port, _ := net.SplitHostPort(server.Address())
	for i := range max(o.instances, 1) {
		match := "app.*"
		if o.instances > 0 {
			match += strconv.Itoa(i)
		}
		text += fmt.Sprintf("[OUTPUT]\nName %s\nMatch %s\nAlias measured%d\n%s\n", o.name, match, i, o.lines)
		if o.name == null.name {
			continue
		}
		text += fmt.Sprintf("Host %s\nPort %s\nTLS on\ntls.ca_file ${DIR}/../ca.pem\napikey %s\n", host, port, intake.Key)
		for _, line := range []string{"dd_service shop", "dd_source go", "dd_hostname node-1", "dd_tags env:prod,team:web"} {
			if key, _, _ := strings.Cut(line, " "); !strings.Contains(o.lines, key) {
				text += line + "\n"
			}
		}
	}
	return text
}

// A message is one chunk for the forward input.
type message struct {
	tag     string
	chunk   []byte
	records int
}

// A run is one Fluent Bit with one of the outputs, and an intake.
type run struct {
	*fluentbit.Process
	output    output
	flush     time.Duration
	setup     fluentbit.Setup
	server    *intake.Server
	forwarder *fluentbit.Forwarder
	sent      int
	arrived   []int // the numbers in the requests read so far
	read      int
	mayRepeat bool // records may arrive twice
}

// measure gives a fresh run to observe, and then checks what arrived.
func (b *bench) measure(o output, flush float64, firstSections string, observe func(*run) error) error {
	r, err := b.start(o, flush, firstSections)
	if err != nil {
		return err
	}
	defer r.close()
	return r.check(observe(r))
}

func (b *bench) start(o output, flush float64, firstSections string) (r *run, err error) {
	r = &run{output: o, flush: time.Duration(flush * 1e9)}
	r.setup = fluentbit.Setup{Plugin: b.plugin, Env: strings.Fields(o.env), Service: fmt.Sprint("Flush ", flush)}
	if o.onDisk {
		r.setup.Service += "\nstorage.path ${DIR}/storage\nstorage.backlog.mem_limit 1G\nstorage.max_chunks_up 512"
		r.setup.Inputs = fluentbit.ForwardInput + "storage.type filesystem\n" + o.inputs
	}
	r.setup.Dir, err = os.MkdirTemp(b.dir, "")
	if err != nil {
		return nil, err
	}
	r.server, err = intake.Start(intake.Config{Delay: roundTrip, TLS: b.authority.Issue("127.0.0.1").Server(), CheckLater: true})
	if err != nil {
		return nil, err
	}
	r.setup.Outputs = firstSections + o.sections(r.server)
	r.Process, err = fluentbit.Start(r.setup)
	if err != nil {
		return nil, err
	}
	r.forwarder, err = r.Connect()
	if err != nil {
		return nil, r.check(err)
	}
	return r, nil
}

func (r *run) close() {
	r.forwarder.Close()
	r.Kill()
	r.server.Close()
	_ = os.RemoveAll(r.setup.Dir) // its parent goes at the end
}

// check fails unless each record that was sent since the last check has arrived once.
func (r *run) check(err error) error {
	if err == nil && r.output.name != null.name {
		err = r.readArrivals()
		tally := intake.Count(r.sent, r.arrived)
		if r.mayRepeat {
			tally.Twice = nil
		}
		err = errors.Join(err, tally.Err())
	}
	r.sent = 0
	r.arrived = nil
	if err != nil {
		return fmt.Errorf("%s: %w\n%.2000s", r.output.name, err, r.Log())
	}
	return nil
}

// readArrivals only looks for the records' numbers. Checking the JSON would take longer than sending it.
func (r *run) readArrivals() error {
	for _, request := range r.server.Accepted()[r.read:] {
		if err := request.Skim(); err != nil {
			return err
		}
		r.arrived = append(r.arrived, request.Numbers...)
		r.read++
	}
	return nil
}

// feed sends messages at a rate of records a second, or at once if that is 0.
func (r *run) feed(messages []message, rate int) error {
	began, records := time.Now(), 0
	for _, m := range messages {
		if rate > 0 {
			time.Sleep(time.Until(began.Add(time.Duration(records) * time.Second / time.Duration(rate))))
		}
		if err := r.forwarder.Send(m.tag, m.chunk); err != nil {
			return err
		}
		records += m.records
	}
	r.sent += records
	return nil
}

func (r *run) deliver(messages []message, rate int) error {
	if err := r.feed(messages, rate); err != nil {
		return err
	}
	return r.awaitDelivery()
}

func (r *run) awaitDelivery() error {
	return r.Await(5*time.Minute, func() bool {
		// Each scrape takes a little CPU from the process.
		time.Sleep(100 * time.Millisecond)
		metrics := r.Metrics()
		// Fluent Bit takes a spooled record for processed.
		delivered, found := metrics.Lookup("fluentbit_datadog_logs_entries_accepted_total")
		if !found {
			delivered, found = metrics.Lookup("fluentbit_output_proc_records_total", "measured")
		}
		return found && int(delivered) >= r.sent
	})
}

func (r *run) lastAnswer() time.Time {
	accepted := r.server.Accepted()
	return accepted[len(accepted)-1].Answered
}
