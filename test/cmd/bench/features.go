package main

import (
	"fmt"
	"slices"
	"strings"

	"datadoglogs/test/records"
)

const resource = `{"resource":{"attributes":{"service.name":"shop","service.version":"1.8.2","host.name":"node-1","deployment.environment":"prod"}},"scope":{"name":"http"}}`

const rules = `processing_rules [{"type":"exclude_at_match","name":"a","pattern":"GET /health"},` +
	`{"type":"mask_sequences","name":"b","pattern":"password=\\S+","replace_placeholder":"x"}]`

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
		{"zstd", ours.with("compress zstd")},
		{"accessors", ours.with("dd_service $kubernetes['labels']['app']\ndd_hostname $kubernetes['host']\ndd_tags stream:$stream,source:$TAG[1]")},
		{"provider kubernetes", ours.with("provider kubernetes")},
		{"provider agent, which joins lines", ours.with("provider agent")},
		{"alternatives", ours.with("dd_service $service || $kubernetes['labels']['name'] || $kubernetes['container_name']\ndd_status $level || info")},
		{"masks", ours.with(allMasks)},
		{"rules", ours.with("provider agent\n" + rules)},
		{"the rate limit", ours.with("service_rate_limit 1000000")},
		{"spooling", output{name: ours.name, lines: "spool_path ${DIR}/spool", timed: spooling}},
		{"draining the spool", output{name: ours.name, lines: "spool_path ${DIR}/spool", timed: draining}},
		{"ten instances", output{name: ours.name, instances: 10}},
		{"blocking", ours.with("flush_mode block")},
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
	printHeading("Each feature: times less CPU than the built-in output without it",
		"Feature", "One-record chunks", "20 MB chunks", "Times its bytes")
	for _, group := range featureGroups {
		var names []string
		outputs := []output{builtIn}
		for _, f := range group.features {
			if !b.skips(f.name) {
				names = append(names, f.name)
				outputs = append(outputs, f.output)
			}
		}
		if names == nil {
			continue
		}
		size := len(group.sample(0))
		small := shape{warmUp: 500, measured: 500, each: 1, tags: 500, flush: 1, storedFirst: true, group: group.group}
		if size > 1e6 {
			small.warmUp = 20
			small.measured = 20
		}
		large := shape{warmUp: 2, measured: 2, each: 20e6 / size, tags: 2, flush: 1, storedFirst: true, group: group.group}

		var costs [2][]cost
		for i, s := range []shape{small, large} {
			var err error
			costs[i], err = b.costs(s.of(group.sample), outputs...)
			if err != nil {
				return err
			}
		}
		for i, name := range names {
			printRow(name, lessCPU(costs[0], i+1), lessCPU(costs[1], i+1), figure(costs[1][i+1].body/costs[1][0].body))
		}
	}
	return nil
}

// lessCPU compares an output with the built-in one, which is the first.
func lessCPU(costs []cost, own int) string {
	if slices.Min(costs[own].micros) <= 0 {
		return "within the null output's noise"
	}
	return costs[0].micros.over(costs[own].micros).String()
}

// quiet times the whole process, as that is what a sidecar is billed for.
func (b *bench) quiet() error {
	printHeading("Ten Kubernetes records a second: µs of CPU for each", "CPU", "Built-in", "Ours", "Ours over built-in")
	sidecar := shape{warmUp: 30, measured: 50, each: 1, tags: 1, rate: 10, flush: 1}
	costs, err := b.costs(sidecar.of(records.Kubernetes), builtIn, ours)
	if err != nil {
		return err
	}
	theirs, own := costs[0], costs[1]
	printRow("the whole process's", figure(theirs.whole.median()), figure(own.whole.median()), own.whole.over(theirs.whole).String())
	printRow("above the null output's", figure(theirs.micros.median()), figure(own.micros.median()), own.micros.over(theirs.micros).String())
	return nil
}
