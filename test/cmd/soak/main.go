// Command soak runs the plugin through mixed faults and a long outage, once with
// each kind of buffer, side by side. It prints counts and memory as a Markdown
// table, and fails if a record is lost or arrives twice.
package main

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"datadoglogs/test/fluentbit"
	"datadoglogs/test/intake"
)

const (
	rate        = 2000    // records a second
	poisonEvery = 100_000 // one record in so many draws a 400
)

var buffers = []struct{ name, lines string }{
	{"filesystem", "storage.type filesystem"},
	{"memory, 20 MB limit", "Mem_Buf_Limit 20M"},
	{"memory, no limit", ""},
}

// A subject is a Fluent Bit that tails the log, with the plugin and a null output.
type subject struct {
	*fluentbit.Process
	server *intake.Server

	mu      sync.Mutex
	arrived []int
}

func main() {
	plugin := flag.String("plugin", "build/out_datadog_logs.so", "the shared object")
	length := flag.Duration("for", 15*time.Minute, "length of the run; the middle third is an outage")
	flag.Parse()
	log.SetFlags(0)
	if err := run(*plugin, *length); err != nil {
		log.Fatal(err)
	}
}

func run(plugin string, length time.Duration) error {
	plugin, err := filepath.Abs(plugin)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "datadog-logs-soak")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	logs, err := os.Create(filepath.Join(dir, "app.log"))
	if err != nil {
		return err
	}
	defer logs.Close()

	began := time.Now()
	var subjects []*subject
	heading := "| Time | Written |"
	for _, buffer := range buffers {
		s, err := startSubject(plugin, logs.Name(), buffer.lines)
		if err != nil {
			return err
		}
		defer s.Kill()
		s.server.SetFault(faults(began.Add(length/3), began.Add(2*length/3)))
		subjects, heading = append(subjects, s), heading+" "+buffer.name+": accepted, other output, MB |"
	}
	fmt.Printf("%s\n%s|\n", heading, strings.Repeat("|---", 2+len(buffers)))

	written, lines := 0, bufio.NewWriter(logs)
	for second := 1; time.Since(began) < length; second++ {
		for range rate {
			fmt.Fprintf(lines, `{"n":%d,"log":"request %x took %d ms %s"}`+"\n", written, written*2654435761, written%977, strings.Repeat("and then some ", 10))
			written++
		}
		if err := lines.Flush(); err != nil {
			return err
		}
		time.Sleep(time.Until(began.Add(time.Duration(second) * time.Second)))
		if second%30 == 0 {
			printRow(second, written, subjects)
		}
	}
	for i, s := range subjects {
		err = errors.Join(err, s.finish(buffers[i].name, written))
	}
	return err
}

func isPoison(n int) bool { return n%poisonEvery == 7 }

func faults(outageFrom, outageTo time.Time) intake.Fault {
	scattered := intake.Sometimes(0.2, append(slices.Repeat(intake.Transient, 3), intake.Reply{Hang: true})...)
	return func(request *intake.Request) intake.Reply {
		switch now := time.Now(); {
		case now.After(outageFrom) && now.Before(outageTo):
			return intake.Reply{Status: 503}
		case request.JSONSize > 150_000 && now.Minute()%2 == 0:
			return intake.Reply{Status: 413}
		case slices.ContainsFunc(request.Numbers, isPoison):
			return intake.Reply{Status: 400}
		}
		return scattered(request)
	}
}

func startSubject(plugin, logs, buffer string) (s *subject, err error) {
	s = &subject{}
	s.server, err = intake.Start(intake.Config{Delay: 230 * time.Millisecond, OnAccept: func(request *intake.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.arrived = append(s.arrived, request.Numbers...)
	}})
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(filepath.Dir(logs), "")
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(dir, "parsers.conf"), []byte("[PARSER]\n    Name json\n    Format json\n"), 0o600); err != nil {
		return nil, err
	}
	s.Process, err = fluentbit.Start(fluentbit.Setup{
		Dir: dir, Plugin: plugin, Service: "Flush 1\nstorage.path ${DIR}/storage\nParsers_File ${DIR}/parsers.conf",
		Inputs: "[INPUT]\nName tail\nParser json\nRead_from_Head On\nPath " + logs + "\n" + buffer,
		Outputs: "[OUTPUT]\nName null\nMatch *\nAlias other\n" +
			"[OUTPUT]\nName datadog_logs\nMatch *\nurl " + s.server.URL() + "\napikey " + intake.Key,
	})
	return s, err
}

func printRow(second, written int, subjects []*subject) {
	fmt.Printf("| %d:%02d | %d |", second/60, second%60, written)
	for _, s := range subjects {
		usage, _ := s.Usage()
		fmt.Printf(" %d, %.0f, %d |", s.server.Stats().Entries, s.Metrics().Sum("fluentbit_output_proc_records_total", "other"), usage.Resident/1e6)
	}
	fmt.Println()
}

func (s *subject) finish(name string, written int) error {
	poisoned := (written + poisonEvery - 8) / poisonEvery
	dropped := func() int { return int(s.Metrics().Sum("fluentbit_datadog_logs_entries_dropped_total")) }
	waited := s.Await(5*time.Minute, func() bool { return s.server.Stats().Entries >= written-poisoned && dropped() >= poisoned })
	usage, _ := s.Usage()
	stats := s.server.Stats()
	fmt.Printf("\n%s: %d written, %d accepted, %d dropped of %d refused for good, peak %d MB, %d lines logged, answers %v\n",
		name, written, stats.Entries, dropped(), poisoned, usage.Peak/1e6, strings.Count(s.Log(), "[output:datadog_logs"), stats.Statuses)

	s.mu.Lock()
	defer s.mu.Unlock()
	tally := intake.Count(written, s.arrived)
	tally.Missing = slices.DeleteFunc(tally.Missing, isPoison)
	return errors.Join(waited, tally.Err())
}
