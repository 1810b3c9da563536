// Package entry turns Fluent Bit's MessagePack chunks into Datadog's JSON
// entries, in one pass and without allocating.
package entry

import (
	"hash/maphash"
	"time"

	"github.com/tinylib/msgp/msgp"

	"datadoglogs/batcher"
	"datadoglogs/plugin/internal/entry/mask"
	"datadoglogs/plugin/internal/entry/packed"
	"datadoglogs/plugin/internal/entry/platform"
)

// Options say what is added to each record, and under which names.
type Options struct {
	MessageKey string // the record's key that becomes `message`
	DateKey    string
	TagKey     string // the key for Fluent Bit's tag; empty leaves the tag out

	Service, Source, SourceCategory, Hostname, Status Template
	Tags                                              []Template

	Provider        Provider
	DeleteExtracted bool // drop the platform's metadata
	KeepLate        bool // send a time that Datadog does not accept by default
	Masks           []mask.Finder

	Now func() time.Time // time.Now if nil
}

// A Tally counts what happened to a chunk's records.
type Tally struct{ Redated, Masked, Excluded int }

// An Observer is called by whoever reads the chunks.
type Observer interface {
	Tallied(tag string, tally Tally)
	BadAnnotation(platform.Fault)
}

// An Encoder makes the entries of one output. Its chunks share its buffers, so
// they are read one after another.
type Encoder struct {
	format     *format
	observer   Observer
	masker     *mask.Masker // nil if nothing is masked
	tagMasker  *tagMasker
	containers containers

	// Of the chunk being read.
	tag    []byte
	window window
	tally  Tally

	// Of the record being read.
	event               event
	isOTLP              bool
	otlpMasked, rewrote bool

	enrichment
	buffers
}

// An enrichment is what enrich has decided.
type enrichment struct {
	message   *field // under `message` in the entry
	line      *field // as the application wrote it, where masks or rules need that
	contest   contest
	container *container      // nil but for `provider agent`
	origin    platform.Origin // of an OpenTelemetry log
	onECS     bool
	dates     []date
	ownDates  []ownDate
	syslog    *field
	status    ownStatus
	added     []byte // members, in JSON
	yielding  []yielding
	asides    []byte
}

type buffers struct {
	json   jsonWriter
	record record
	otlp   platform.OTLP
	tags   tagSet

	second       int64
	secondMember []byte // `,"timestamp":` and that

	provided                platform.Tags
	maskedGroup, maskedOTLP []byte
	rendered, entry         []byte
	rewritten               [2][]byte
	echo                    mask.Echo
}

// NewEncoder compiles the options.
func NewEncoder(options Options, observer Observer) *Encoder {
	e := &Encoder{format: newFormat(options), observer: observer, masker: mask.New(options.Masks)}
	if e.masker != nil {
		e.tagMasker = &tagMasker{masker: mask.New(options.Masks)}
	}
	e.containers.seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}
	e.dropBuffers()
	return e
}

func (e *Encoder) dropBuffers() {
	e.enrichment, e.buffers = enrichment{}, buffers{json: newJSONWriter()}
	e.record = record{json: &e.json, masker: e.masker, metadataKeys: e.format.metadataKeys, isReserved: e.format.isReserved, reshaped: true}
	e.tags.json = &e.json
}

var packedMessageKey = msgp.AppendString(nil, "message")

// read takes in one record or group marker, and returns what follows it.
func (e *Encoder) read(p packed.Value) (packed.Value, error) {
	if err := e.event.read(p); err != nil {
		return nil, err
	}
	body := e.event.body
	if e.event.isMarker() {
		rest, err := body.Skip()
		e.record.forget()
		e.otlp.LeaveGroup()
		if err == nil && e.event.seconds == groupStart {
			group, _ := e.maskWhole(body, &e.maskedGroup)
			e.otlp.EnterGroup(group)
		}
		return rest, err
	}
	if len(body) == 0 {
		return nil, errNotAnEvent
	}

	e.record.begin()
	e.otlpMasked, e.rewrote = false, false
	if wasOTLP := e.isOTLP; wasOTLP || e.otlp.InGroup || e.event.metadata != nil {
		if err := e.addOTLP(); err != nil {
			return nil, err
		}
		e.record.stale = e.record.stale || e.isOTLP != wasOTLP
	}
	if body.Kind() != msgp.MapType {
		return e.record.add(packedMessageKey, body, true)
	}
	return e.record.addMembers(body, true)
}

func (e *Encoder) maskWhole(value packed.Value, buffer *[]byte) (masked packed.Value, changed bool) {
	if e.masker == nil {
		return value, false
	}
	return mask.Value(e.masker, value.Alone(), buffer)
}

// addOTLP adds its fields before the body's, so the body wins where both have a key.
func (e *Encoder) addOTLP() error {
	// All is masked before anything is derived from it, and no id is taken for a card's number.
	r := &e.record
	r.masker = nil
	defer func() { r.masker = e.masker }()
	err := r.addAll(e.otlp.Group, true)
	var metadata packed.Value
	metadata, e.otlpMasked = e.maskWhole(e.event.metadata, &e.maskedOTLP)
	log, found := e.otlp.Read(metadata, e.event.seconds, e.event.nanos)
	if e.isOTLP = found || e.otlp.InGroup; !found || err != nil {
		return err
	}
	if log.Nanos == 0 {
		log.Nanos = e.window.now * 1e6
	}
	e.event.seconds, e.event.nanos = log.Nanos/1e9, log.Nanos%1e9
	if _, err := r.addMembers(log.Attributes, !e.otlpMasked); err != nil {
		return err
	}
	return r.addAll(log.Derived, false)
}

// prepare reports whether the record is to be sent.
func (e *Encoder) prepare() bool {
	if e.record.end() || e.contest.changed() {
		e.enrich()
	}
	if e.masker != nil {
		e.echoMasks()
	}
	if c := e.container; c != nil && (c.Excluded || c.Rules != nil && !e.applyRules()) {
		e.tally.Excluded++
		return false
	}
	return true
}

// assemble writes each member after a comma, and turns the first into the brace.
func (e *Encoder) assemble(room []byte) batcher.Entry {
	// Room that runs out would cost an allocation.
	inRoom := cap(room) > 2*cap(e.entry)
	if !inRoom {
		room = e.entry[:0]
	}
	out := e.appendDate(room)
	switch {
	case e.container != nil:
		out = e.appendAddedToContainer(out)
	case e.format.status != nil:
		out = e.appendStatus(append(out, e.added...), false)
	default:
		out = append(out, e.added...)
	}
	cut, masked := e.record.overflowed, e.otlpMasked || e.rewrote
	for i := range e.record.fields {
		f := &e.record.fields[i]
		switch {
		case f.omitted:
			continue
		case f.rename != nil:
			out = append(append(out, f.rename...), f.member[f.valueAt:]...)
		default:
			out = append(out, f.member...)
		}
		cut, masked = cut || f.cut, masked || f.masked
	}
	if masked {
		e.tally.Masked++
	}
	out[0] = '{'
	out = append(out, '}')
	if !inRoom {
		e.entry = out
	}
	return batcher.Entry{JSON: out, Truncated: cut}
}
