package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"datadoglogs/test/records"
)

type namedSample struct {
	name   string
	sample records.Sample
	tags   int
}

var madeUp = []namedSample{{"plain", records.Plain, 10}, {"Kubernetes", records.Kubernetes, 10}, {"structured", records.Structured, 10}}

// realLogs repeats each file's lines. One tag keeps them in their order.
func (b *bench) realLogs() (samples []namedSample, err error) {
	paths, err := filepath.Glob(b.logs)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		if lines := strings.FieldsFunc(string(text), func(c rune) bool { return c == '\n' || c == '\r' }); len(lines) > 0 {
			samples = append(samples, namedSample{filepath.Base(path), func(n int) []byte { return records.Line(n, lines[n%len(lines)]) }, 1})
		}
	}
	return samples, err
}

// cpuFigures has a value for each sample.
type cpuFigures struct {
	less         [4]series // gzip and zstd at a steady rate, and then in a burst
	overFloor    series
	theirs, gzip float64 // bytes
}

func (b *bench) cpu() error {
	files, err := b.realLogs()
	if err != nil {
		return err
	}
	printHeading("Times less CPU for each record than the built-in output", "Records", "Built-in, µs", "Ours, µs", "gzip alone, µs",
		"gzip, steady", "zstd, steady", "gzip, burst", "zstd, burst", "Times its bytes, gzip", "zstd")
	drawing := chart{title: "CPU for each record, µs", series: []string{"built-in", "datadog_logs", "gzip alone"}}
	var all, onlyReal cpuFigures
	for i, s := range slices.Concat(madeUp, files) {
		if b.skips(s.name) {
			continue
		}
		var costs [2][]cost
		for way, shape := range []shape{steady, burst} {
			shape.tags = s.tags
			costs[way], err = b.costs(shape.of(s.sample), builtIn, ours, ours.with("compress zstd"))
			if err != nil {
				return err
			}
		}
		theirs, gzip, zstd := costs[0][0], costs[0][1], costs[0][2]
		row := []string{s.name, figure(theirs.micros.median()), figure(gzip.micros.median()), figure(gzip.compressor.median())}
		var less [4]float64
		for column := range less {
			less[column] = costs[column/2][0].micros.over(costs[column/2][1+column%2].micros).median()
			row = append(row, figure(less[column]))
		}
		printRow(append(row, figure(gzip.body/theirs.body), figure(zstd.body/theirs.body))...)
		drawing.add(s.name, theirs.micros.median(), gzip.micros.median(), gzip.compressor.median())
		all.add(less, theirs, gzip)
		if i >= len(madeUp) {
			onlyReal.add(less, theirs, gzip)
		}
	}
	printHeading("Medians of those samples", "Samples", "gzip, steady", "zstd, steady", "gzip, burst", "zstd, burst", "Times gzip alone", "Times the bytes, in all")
	all.print("all")
	onlyReal.print("real logs")
	return b.draw("cpu", drawing)
}

func (f *cpuFigures) add(less [4]float64, theirs, gzip cost) {
	for i, ratio := range less {
		f.less[i] = append(f.less[i], ratio)
	}
	f.overFloor = append(f.overFloor, gzip.micros.over(gzip.compressor).median())
	f.theirs += theirs.body
	f.gzip += gzip.body
}

func (f *cpuFigures) print(name string) {
	if len(f.overFloor) > 0 {
		printRow(fmt.Sprintf("%s (%d)", name, len(f.overFloor)), f.less[0].String(), f.less[1].String(), f.less[2].String(), f.less[3].String(),
			f.overFloor.String(), figure(f.gzip/f.theirs))
	}
}
