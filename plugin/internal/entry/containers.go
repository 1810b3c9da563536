package entry

import (
	"bytes"
	"hash/maphash"
	"time"

	"datadoglogs/plugin/internal/entry/lines"
	"datadoglogs/plugin/internal/entry/packed"
	"datadoglogs/plugin/internal/entry/platform"
	"datadoglogs/plugin/internal/entry/reserved"
)

// A Collect says which containers' logs are sent.
type Collect int

// The choices.
const (
	CollectAll Collect = iota // that are not excluded
	CollectAnnotated
	CollectEvenExcluded
)

// A container is what has been worked out from some metadata.
type container struct {
	*platform.Container
	processor  *lines.Processor
	exclusion  string // why none of its logs are sent
	onECS      bool
	tagsMember []byte // `,"ddtags":"..."`, where records add nothing to that
}

// A generation of the cache holds about 2,000 usual containers.
const generationBytes = 4 << 20

// A digest stands for metadata of any size.
type digest [2]uint64

// containers finds the container of each record, with `provider agent`.
type containers struct {
	encoder *Encoder
	options Options

	// What is not used while the newer generation fills is forgotten.
	seeds        [2]maphash.Seed
	newer, older map[digest]*container
	weight       int

	// named has the containers that annotations name, and since when; the time is zero once one has logged.
	named map[platform.Place]time.Time

	// Of the chunk being read, and of its last record.
	rawTag         string
	lastPod        packed.Value
	lastTask, task []byte
	last           *container
	ofTag          *container
	tagIsRead      bool
}

func newContainers(e *Encoder, options Options) containers {
	if options.Annotations == nil {
		options.Annotations = platform.NewAnnotationCache("")
	}
	return containers{encoder: e, options: options, seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}, named: map[platform.Place]time.Time{}}
}

func (cs *containers) beginChunk(rawTag string) {
	cs.endChunk()
	cs.rawTag = rawTag
}

func (cs *containers) endChunk() {
	cs.lastPod = nil
	cs.lastTask = cs.lastTask[:0]
	cs.ofTag = nil
	cs.tagIsRead = false
}

// find returns nil for a record of no container.
func (cs *containers) find(r *lineRecord) *container {
	if cs.options.Provider != ProviderAgent {
		return nil
	}
	if r.pod != nil {
		return cs.findPod(r.pod)
	}
	if c := cs.findByTag(); c != nil {
		return c
	}
	return cs.findTask(r)
}

func (cs *containers) findPod(metadata packed.Value) *container {
	if !bytes.Equal(metadata, cs.lastPod) {
		cs.last = cs.cached(metadata, func() *container { return cs.describePod(metadata) })
		cs.lastPod = metadata
		cs.lastTask = cs.lastTask[:0]
		// This finds it again if a later record has no metadata.
		cs.task = append(cs.task[:0], cs.last.ID...)
		cs.put(cs.digestOf(cs.task), cs.last, 0)
		cs.tagIsRead = false
	}
	return cs.last
}

// findByTag is for where the kubernetes filter has failed.
func (cs *containers) findByTag() *container {
	if cs.tagIsRead {
		return cs.ofTag
	}
	cs.tagIsRead = true
	if place, found := platform.PlaceInTag(cs.rawTag); found {
		cs.ofTag = cs.cached([]byte(place.ID), func() *container { return cs.complete(platform.UnknownPod(place, cs.options.Annotations)) })
	}
	return cs.ofTag
}

func (cs *containers) findTask(r *lineRecord) *container {
	cs.task = cs.task[:0]
	isContainer := false
	for _, m := range r.members {
		if m.origin == reserved.Task && !m.value.IsBlank() {
			cs.task = append(append(cs.task, m.key...), m.value...)
			// Any host on EC2 may have an instance's id.
			isContainer = isContainer || !instanceKey.isNamed(m.key.Text())
		}
	}
	if !isContainer {
		return nil
	}
	if !bytes.Equal(cs.task, cs.lastTask) {
		cs.lastTask = append(cs.lastTask[:0], cs.task...)
		cs.lastPod = nil
		cs.task = append(cs.task, cs.rawTag...)
		cs.last = cs.cached(cs.task, func() *container { return cs.describeTask(r) })
	}
	return cs.last
}

func (cs *containers) digestOf(metadata []byte) digest {
	return digest{maphash.Bytes(cs.seeds[0], metadata), maphash.Bytes(cs.seeds[1], metadata)}
}

func (cs *containers) cached(metadata []byte, describe func() *container) *container {
	key := cs.digestOf(metadata)
	if c := cs.newer[key]; c != nil {
		return c
	}
	c := cs.older[key]
	if c == nil {
		c = describe()
	}
	cs.put(key, c, c.Footprint())
	return c
}

func (cs *containers) put(key digest, c *container, weight int) {
	if weight > 0 && cs.weight+weight > generationBytes || cs.newer == nil {
		cs.older = cs.newer
		cs.newer = map[digest]*container{}
		cs.weight = 0
	}
	cs.weight += weight
	cs.newer[key] = c
}

func (cs *containers) describePod(metadata packed.Value) *container {
	described := platform.Pod(metadata, cs.options.Annotations)
	for _, fault := range described.Faults {
		cs.notice(described.Place, fault.Annotation, "an annotation is not followed in full: "+fault.Problem)
	}
	cs.noteNamed(described)
	return cs.complete(described)
}

func (cs *containers) describeTask(r *lineRecord) *container {
	c := cs.complete(platform.Task(func(name string) (value packed.Value) {
		for _, m := range r.members {
			if m.origin == reserved.Task && string(m.key.Text()) == name {
				value = m.value
			}
		}
		if masker := cs.encoder.masker; masker != nil {
			// Its tags have other names, which mask_key would not know.
			value, _ = masker.Value([]byte(name), value, new([]byte))
		}
		return value
	}, r.tag))
	c.onECS = true
	return c
}

// complete adds what depends on the section.
func (cs *containers) complete(described *platform.Container) *container {
	if cs.encoder.masker != nil {
		described.Mask(cs.encoder.maskText)
	}
	detects := true
	for _, setting := range []*bool{cs.options.AutoMultiLine, described.AutoMultiLine} {
		if setting != nil {
			detects = *setting
		}
	}
	c := &container{Container: described, processor: cs.encoder.newProcessor(cs.options.Rules, described.Rules, detects)}
	switch {
	case c.Excluded && cs.options.Collect != CollectEvenExcluded:
		c.exclusion = "its pod's annotation logs_exclude or exclude says so; container_collect even_excluded sends such logs"
		cs.notice(c.Place, "", "a container's logs are not sent, as "+c.exclusion)
	case !c.Annotated && cs.options.Collect == CollectAnnotated:
		c.exclusion = "container_collect is annotated, and its container has no annotation for logs"
	}
	return c
}

func (cs *containers) masked(place platform.Place) platform.Place {
	if masker := cs.encoder.masker; masker != nil {
		for _, name := range []*string{&place.Namespace, &place.Pod, &place.Name, &place.ID} {
			text, _ := masker.Text([]byte(*name))
			*name = string(text)
		}
	}
	return place
}

func (cs *containers) notice(place platform.Place, annotation, message string) {
	cs.encoder.observer.Noticed(Notice{Message: message, Place: cs.masked(place), Annotation: annotation})
}

// A record does not list its pod's containers. So one that an annotation names
// is taken for missing if it has not logged after so long.
const (
	absentAfter = 5 * time.Minute
	maxNamed    = 4096
)

func (cs *containers) noteNamed(c *platform.Container) {
	if len(cs.named) >= maxNamed {
		clear(cs.named)
	}
	place := platform.Place{Namespace: c.Namespace, Pod: c.Workload(), Name: c.Name}
	cs.named[place] = time.Time{}
	for _, name := range c.NamedContainers {
		place.Name = name
		if _, found := cs.named[place]; !found {
			cs.named[place] = time.Now()
		}
	}
}

func (cs *containers) reportAbsent() {
	for place, since := range cs.named {
		if !since.IsZero() && time.Since(since) >= absentAfter {
			cs.named[place] = time.Time{}
			cs.notice(place, "", "an annotation is for a container that has not logged; check that the pod has one of that name")
		}
	}
}
