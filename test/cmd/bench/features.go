package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"datadoglogs/test/records"
)

const resource = `{"resource":{"attributes":{"service.name":"shop","service.version":"1.8.2","host.name":"node-1","deployment.environment":"prod"}},"scope":{"name":"http"}}`

// A feature is measured against the built-in output without it, on the same records.
type feature struct {
	name   string
	output output
}

func oversize(n int) []byte {
	return records.WithLog(n, strings.Repeat(fmt.Sprintf("\tat com.example.Shop.step%d(\"Shop.java\":%d)\n", n, n*7), 35_000))
}

var featureGroups = []struct {
	sample   records.Sample
	group    string
	features []feature
}{
	{sample: records.Kubernetes, features: []feature{
		{"defaults", ours},
		{"accessors", ours.with("dd_service $kubernetes['labels']['app']\ndd_hostname $kubernetes['host']\ndd_tags stream:$stream,source:$TAG[1]")},
		{"provider kubernetes", ours.with("provider kubernetes")},
		{"provider agent", ours.with("provider agent")},
		{"alternatives", ours.with("dd_service $service || $kubernetes['labels']['name'] || $kubernetes['container_name']\ndd_status $level || info")},
		{"the three masks", ours.with("mask card email token")},
		{"zstd", ours.with("compress zstd")},
		{"no compression", ours.with("compress none")},
		{"ten instances", output{name: ours.name, instances: 10}},
		{"blocking, 128 workers", ours.with("flush_mode block\nworkers 128")},
	}},
	{sample: records.FireLens, features: []feature{{"provider ecs", ours.with("provider ecs")}}},
	{sample: records.OTLP, group: resource, features: []feature{{"OTLP", ours}}},
	{sample: func(n int) []byte {
		return []records.Sample{records.Plain, records.Structured, records.FireLens}[n%3](n)
	}, features: []feature{{"other keys in each record", ours}}},
	{sample: func(n int) []byte {
		return records.Array(records.Int(n), records.Map(records.Str("n"), records.Int(n), records.Str("log"), records.Str(records.Text(n))))
	}, features: []feature{{"re-dating", ours}}},
	{sample: oversize, features: []feature{{"truncation", ours}}},
}

func (b *bench) features() error {
	printHeading("Each feature: times less CPU than the built-in output without it", "Feature", "One-record chunks", "20 MB chunks")
	for _, group := range featureGroups {
		var names []string
		outputs := []output{builtIn}
		for _, f := range group.features {
			if !b.skips(f.name) {
				names, outputs = append(names, f.name), append(outputs, f.output)
			}
		}
		if names == nil {
			continue
		}
		size := len(group.sample(0))
		small := shape{warmUp: 500, measured: 1500, each: 1, tags: 1000, rate: 500, flush: 1, group: group.group}
		if size > 1e6 {
			small.warmUp, small.measured, small.rate = 10, 30, 10
		}
		large := shape{warmUp: 2, measured: 8, each: 20e6 / size, tags: 10, rate: 40e6 / size, flush: 1, group: group.group}

		var costs [2][]cost
		for i, s := range []shape{small, large} {
			var err error
			if costs[i], err = b.costs(s.of(group.sample), min(b.rounds, 3), outputs...); err != nil {
				return err
			}
		}
		for i, name := range names {
			printRow(name, costs[0][0].micros.over(costs[0][i+1].micros).String(), costs[1][0].micros.over(costs[1][i+1].micros).String())
		}
	}
	return nil
}

func (b *bench) quiet() error {
	printHeading("Little or nothing to do", "Load", "Built-in", "Ours", "Built-in over ours")
	trickle := shape{warmUp: 5, measured: 50, each: 1, tags: 1, rate: 4, flush: 0.1}
	costs, err := b.costs(trickle.of(records.Kubernetes), min(b.rounds, 3), builtIn, ours)
	if err != nil {
		return err
	}
	printComparison("one record in each flush, µs of CPU a record", costs[0].micros, costs[1].micros)

	warmUp := shape{warmUp: 20, each: 500, tags: 1}.of(records.Kubernetes).warmUp
	theirs, own, err := b.compare(1, func(r *run) (float64, error) {
		const idle = 5 * time.Second
		delivered := r.deliver(warmUp, 0)
		before, beforeErr := r.Usage()
		time.Sleep(idle)
		after, afterErr := r.Usage()
		return float64((after.CPU - before.CPU).Microseconds()) / idle.Seconds(), errors.Join(delivered, beforeErr, afterErr)
	})
	if err == nil {
		printComparison("idle, µs of the whole process's CPU a second", theirs, own)
	}
	return err
}

func (b *bench) otherLogs() error {
	paths, err := filepath.Glob(b.logs)
	if len(paths) == 0 {
		return err
	}
	printHeading("Other logs", "File", "JSON, B", "Times less CPU", "Bytes ratio")
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		lines := strings.FieldsFunc(string(text), func(c rune) bool { return c == '\n' || c == '\r' })
		if len(lines) == 0 || b.skips(path) {
			continue
		}
		// One tag keeps the lines in their order, as a file's would be.
		oneFile := steady
		oneFile.tags = 1
		costs, err := b.costs(oneFile.of(func(n int) []byte { return records.Line(n, lines[n%len(lines)]) }), min(b.rounds, 3), builtIn, ours)
		if err != nil {
			return err
		}
		printRow(filepath.Base(path), figure(costs[1].json), costs[0].micros.over(costs[1].micros).String(), fmt.Sprintf("%.2f", costs[1].body/costs[0].body))
	}
	return nil
}
