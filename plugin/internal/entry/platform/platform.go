// Package platform knows what the metadata of Kubernetes, ECS and OpenTelemetry
// means to Datadog.
package platform

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"datadoglogs/plugin/internal/entry/packed"
)

// A Name is a service, a source or a host. One that is declared beats the
// section's, and one that is guessed does not.
type Name struct{ Declared, Guessed []byte }

// An Origin is what a platform says of where logs come from.
type Origin struct {
	Service, Source, SourceCategory, Hostname Name
	Tags                                      Tags
}

// Mask passes each name and tag through a function.
func (o *Origin) Mask(mask func(text []byte) []byte) {
	for _, name := range []*Name{&o.Service, &o.Source, &o.SourceCategory, &o.Hostname} {
		name.Declared = mask(name.Declared)
		name.Guessed = mask(name.Guessed)
	}
	var masked Tags
	for tag := range bytes.SplitSeq(o.Tags, []byte(",")) {
		if name, value, found := bytes.Cut(tag, []byte(":")); found {
			tag = slices.Concat(name, []byte(":"), mask(value))
		}
		masked = append(append(masked, mask(tag)...), ',')
	}
	o.Tags = masked
}

// A Lookup finds a top-level value of a record.
type Lookup func(name string) packed.Value

// Tags are separated by commas. They may hold repeats.
type Tags []byte

// Add adds name:value as one tag, unless the value is empty.
func (t *Tags) Add(name string, value []byte) {
	if len(value) == 0 {
		return
	}
	start := len(*t)
	*t = append(append(append(*t, name...), ':'), value...)
	MaskCommas((*t)[start:])
	*t = append(*t, ',')
}

// MaskCommas keeps one value from becoming several tags.
func MaskCommas(value []byte) {
	for i := bytes.IndexByte(value, ','); i >= 0; i = bytes.IndexByte(value, ',') {
		value[i] = '_'
		value = value[i+1:]
	}
}

// AddJSON adds the pairs of a JSON object. An array gives a tag for each element.
func (t *Tags) AddJSON(object []byte) error {
	var pairs map[string]json.RawMessage
	if err := json.Unmarshal(object, &pairs); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(pairs)) {
		var values []json.RawMessage
		if json.Unmarshal(pairs[name], &values) != nil {
			values = []json.RawMessage{pairs[name]}
		}
		for _, value := range values {
			var text string
			if json.Unmarshal(value, &text) != nil && value[0] != '{' && value[0] != '[' {
				text = string(value)
			}
			t.Add(name, []byte(text))
		}
	}
	return nil
}

func firstOf(texts ...[]byte) []byte {
	for _, text := range texts {
		if len(text) > 0 {
			return text
		}
	}
	return nil
}
