// Command bench runs the plugin and Fluent Bit's built-in datadog output in the
// same Fluent Bit, against the stand-in intake over TLS, and prints Markdown tables.
// A run fails unless every record arrives once.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"datadoglogs/test/intake"
)

type bench struct {
	plugin, dir string
	charts      string
	logs        string
	filter      string
	rounds      int
	authority   *intake.Certificate
}

var experiments = []struct {
	name string
	run  func(*bench) error
}{
	{"cpu", (*bench).cpu}, {"drain", (*bench).drain}, {"links", (*bench).links}, {"outage", (*bench).outage}, {"memory", (*bench).memory},
	{"flush", (*bench).flushTimes}, {"fallback", (*bench).fallback}, {"features", (*bench).features},
	{"node", (*bench).node}, {"masks", (*bench).masks}, {"quiet", (*bench).quiet},
}

func main() {
	b := &bench{authority: intake.NewAuthority()}
	flag.StringVar(&b.plugin, "plugin", "build/out_datadog_logs.so", "the shared object")
	flag.StringVar(&b.charts, "charts", "docs/charts", "folder for the charts; empty for none")
	flag.StringVar(&b.logs, "logs", "", "pattern of log files, a record a line, for the cpu experiment")
	flag.StringVar(&b.filter, "rows", "", "measure only the CPU rows whose name holds this text")
	flag.IntVar(&b.rounds, "rounds", 3, "runs of each measurement")
	only := flag.String("only", "", "some of cpu,drain,links,outage,memory,flush,fallback,features,node,masks,quiet")
	flag.Parse()
	log.SetFlags(0)
	if err := b.runAll(*only); err != nil {
		log.Fatal(err)
	}
}

func (b *bench) runAll(only string) (err error) {
	b.plugin, err = filepath.Abs(b.plugin)
	if err != nil {
		return err
	}
	b.dir, err = os.MkdirTemp("", "datadog-logs-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	if err := os.WriteFile(filepath.Join(b.dir, "ca.pem"), b.authority.PEM, 0o600); err != nil {
		return err
	}
	fmt.Printf("Medians of %d rounds, with the lowest and highest in brackets.\n", b.rounds)
	for _, experiment := range experiments {
		if only == "" || slices.Contains(strings.Split(only, ","), experiment.name) {
			began := time.Now()
			if err := experiment.run(b); err != nil {
				return fmt.Errorf("%s: %w", experiment.name, err)
			}
			log.Printf("%s took %s", experiment.name, time.Since(began).Round(time.Second))
		}
	}
	return nil
}

func (b *bench) skips(row string) bool { return !strings.Contains(row, b.filter) }
