package main

import (
	"slices"
	"strings"

	"datadoglogs/test/records"
)

const allMasks = `mask card email token
	mask_pattern (?i)(password|token)[=:][^ ]+
	mask_pattern \b\d{3}-\d{2}-\d{4}\b
	mask_pattern sk_live_\w+`

// slowText nearly matches each of those masks, over and over.
const slowText = `4111 1111 1111 1112 a.b@c %40 \n Bearer x basic abcd ://a:b ?token eyJabcdef AKIA -----BEGIN password 123-45-678 sk_live `

func (b *bench) masks() error {
	files, err := b.realLogs()
	if err != nil {
		return err
	}
	printHeading("All built-in masks and three patterns, on records with little or nothing to hide", "Records", "No masks, µs", "Masks, µs", "Times as much")
	for _, s := range slices.Concat(madeUp, mixed(files)) {
		shape := steady
		shape.tags = s.tags
		costs, err := b.costs(shape.of(s.sample), ours, ours.with(allMasks))
		if err != nil {
			return err
		}
		printRow(s.name, figure(costs[0].micros.median()), figure(costs[1].micros.median()), costs[1].micros.over(costs[0].micros).String())
	}

	printHeading("The same masks, on text made to be slow", "A record's size", "ns for each byte")
	for _, size := range []struct {
		name  string
		bytes int
	}{{"10 KB", 10_000}, {"100 KB", 100_000}, {"1 MB", 950_000}} {
		text := strings.Repeat(slowText, size.bytes/len(slowText))
		slow := shape{warmUp: 1, measured: 4, each: 950_000 / size.bytes, tags: 1, flush: 0.5}
		// Equal neighbours would be masked only once.
		costs, err := b.costs(slow.of(func(n int) []byte { return records.WithLog(n, text[n%2:]) }), ours.with(allMasks))
		if err != nil {
			return err
		}
		printRow(size.name, figure(costs[0].micros.median()*1000/float64(size.bytes)))
	}
	return nil
}

// mixed takes a thousand lines of each sample in turn.
func mixed(samples []namedSample) []namedSample {
	if len(samples) == 0 {
		return nil
	}
	return []namedSample{{"real logs", func(n int) []byte { return samples[n/1000%len(samples)].sample(n) }, 1}}
}
