// Command soak runs a busy node through mixed faults and a long outage, with
// filesystem storage and with none, side by side. Beside the troubled instance run
// a healthy one and an archive. It prints Markdown tables, and fails if a record
// is lost or arrives twice.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"datadoglogs/test/records"
)

const (
	tags, each  = 250, 4 // records a second
	rate        = tags * each
	poisonEvery = 100_000 // one record in so many draws a 400
)

func main() {
	plugin := flag.String("plugin", "build/out_datadog_logs.so", "the shared object")
	outage := flag.Duration("outage", 10*time.Minute, "length of the outage; a fifth of that comes before it, and a fifth after")
	flag.Parse()
	log.SetFlags(0)
	if err := run(*plugin, *outage); err != nil {
		log.Fatal(err)
	}
}

func run(plugin string, outage time.Duration) error {
	plugin, err := filepath.Abs(plugin)
	if err != nil {
		return err
	}
	began := time.Now()
	from, to := began.Add(outage/5), began.Add(outage*6/5)
	var subjects []*subject
	for _, onDisk := range []bool{true, false} {
		dir, err := os.MkdirTemp("", "datadog-logs-soak")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		s, err := startSubject(plugin, dir, onDisk, faults(from, to))
		if err != nil {
			return err
		}
		defer s.Kill()
		subjects = append(subjects, s)
	}

	fmt.Print("| Time | Sent | On disk: accepted, resident MB, storage MB | In memory: accepted, resident MB |\n|---|---|---|---|\n")
	var sentAt []time.Time // each second's records
	for second := 1; time.Since(began) < outage*7/5; second++ {
		chunks := make([][]byte, tags)
		for tag := range chunks {
			chunks[tag] = records.OnNode(tag).Chunk(len(sentAt)*rate+tag*each, each)
		}
		sentAt = append(sentAt, time.Now())
		errs := make([]error, len(subjects))
		var feeding sync.WaitGroup
		for i, s := range subjects {
			feeding.Go(func() {
				for tag, chunk := range chunks {
					errs[i] = errors.Join(errs[i], s.forwarder.Send("kube."+strconv.Itoa(tag), chunk))
				}
				s.observe(sentAt, from, to)
			})
		}
		feeding.Wait()
		if errors.Join(errs...) != nil {
			return errors.Join(errs...)
		}
		if second%60 == 0 {
			fmt.Printf("| %d min | %d | %s, %.1f | %s |\n", second/60, len(sentAt)*rate, subjects[0].progress(), float64(subjects[0].disk)/1e6, subjects[1].progress())
		}
		time.Sleep(time.Until(began.Add(time.Duration(second) * time.Second)))
	}

	fmt.Print("\n| Storage | Archive's greatest lag | Healthy instance's | Resident MB: before, early in the outage, at its end, peak " +
		"| Disk bytes for a waiting record | Fresh logs after the first success | Their greatest lag while the backlog drains | Backlog gone after |\n|---|---|---|---|---|---|---|---|\n")
	for _, s := range subjects {
		err = errors.Join(err, s.finish(sentAt, to))
	}
	return err
}
