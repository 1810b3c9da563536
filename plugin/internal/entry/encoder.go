// Package entry turns Fluent Bit's MessagePack chunks into Datadog's JSON
// entries, in one pass and without allocating.
package entry

import (
	"sync/atomic"
	"time"

	"github.com/tinylib/msgp/msgp"

	"datadoglogs/batcher"
	"datadoglogs/plugin/internal/entry/mask"
	"datadoglogs/plugin/internal/entry/packed"
	"datadoglogs/plugin/internal/entry/platform"
)

// An Encoder makes the entries of one output. Its chunks share its buffers, so
// they are read one after another.
type Encoder struct {
	format     *format
	observer   Observer
	explains   func(tag string, at time.Time, reason string)
	firstStart func() time.Time
	masker     *mask.Masker // nil if nothing is masked
	tagMasker  *tagMasker
	stage      *stage // nil if lines do not matter
	services   services
	rateLimit  rateLimit
	noticed    map[string]bool

	queue     Queue
	immediate atomic.Bool
	timer     *time.Timer
	timerDue  time.Time

	// Of the chunk being read.
	accepted timeRange
	tally    Tally

	// Of the record being read.
	tag       []byte
	container *container // nil but for `provider agent`
	event     event
	isOTLP    bool
	isNotice  bool // the plugin has written it
	masked    bool // elsewhere than in its fields

	enrichment
	buffers
}

// An enrichment is what enrich has decided. It lasts until a key, a watched value or a declaration changes.
type enrichment struct {
	message         *field // under `message` in the entry
	conflict        messageConflict
	origin          platform.Origin // of an OpenTelemetry log
	dates           []date
	ownDates        []ownDate
	syslog          *field
	status          ownStatus
	declaringFields []declaringField
	ownService      *field
	addedService    []byte
	added           []byte // members, in JSON
	renames         []byte // what the fields' renames point into
}

type buffers struct {
	json   jsonWriter
	record record
	otlp   platform.OTLP
	tags   tagSet

	// Enrichment was made for the first. The second is for reading the next record's.
	declared, nextDeclared declarations
	inner                  innerJSON

	second       int64
	secondMember []byte // `,"timestamp":` and that

	provided                platform.Tags
	maskedGroup, maskedOTLP []byte
	rendered, entry         []byte
}

// NewEncoder compiles the options.
func NewEncoder(options Options, observer Observer) *Encoder {
	e := &Encoder{
		format:     newFormat(options),
		observer:   observer,
		explains:   options.Explain,
		firstStart: options.FirstStart,
		masker:     mask.New(options.Masks),
		rateLimit:  rateLimit{perSecond: options.RateLimit},
		noticed:    map[string]bool{},
	}
	if e.firstStart == nil {
		started := e.format.now()
		e.firstStart = func() time.Time { return started }
	}
	if e.masker != nil {
		e.tagMasker = &tagMasker{masker: mask.New(options.Masks)}
	}
	// On ECS, a secret may lie across two of Docker's pieces.
	masksPieces := options.Provider == ProviderECS && e.masker != nil
	if options.Provider == ProviderAgent || masksPieces || !options.Rules.IsEmpty() || options.AutoMultiLine != nil && *options.AutoMultiLine {
		e.stage = newStage(e, options)
	}
	e.dropBuffers()
	return e
}

func (e *Encoder) dropBuffers() {
	e.enrichment = enrichment{}
	e.buffers = buffers{json: newJSONWriter()}
	e.record = record{json: &e.json, masker: e.masker, metadataKeys: e.format.metadataKeys, isReserved: e.format.isReserved, reshaped: true}
	e.tags = tagSet{json: &e.json, dropped: e.format.dropTags}
}

// noticeOnce is for a message that is true of the whole section.
func (e *Encoder) noticeOnce(message string) {
	if !e.noticed[message] {
		e.noticed[message] = true
		e.observer.Noticed(Notice{Message: message})
	}
}

func (e *Encoder) setSource(tag string, c *container) {
	if tag != string(e.tag) || c != e.container {
		e.tag = append(e.tag[:0], tag...)
		e.container = c
		e.record.stale = true
	}
}

// read takes in one record or group marker, and returns what follows it.
func (e *Encoder) read(p packed.Value) (packed.Value, error) {
	if err := e.event.read(p); err != nil {
		return nil, err
	}
	body := e.event.body
	if e.event.isMarker() {
		return e.readMarker()
	}
	if len(body) == 0 {
		return nil, errNotAnEvent
	}
	if err := e.beginRecord(); err != nil {
		return nil, err
	}
	if body.Kind() != msgp.MapType {
		return e.record.add(packedMessageKey, body, true)
	}
	return e.record.addMembers(body, true)
}

// load is read for a record that the stage has read whole, so nothing can fail.
func (e *Encoder) load(r *lineRecord) {
	e.event = r.event
	if e.event.isMarker() {
		_, _ = e.readMarker()
		return
	}
	e.setSource(r.tag, r.container)
	e.isNotice = false
	_ = e.beginRecord()
	e.masked = e.masked || r.masked
	for i := range r.members {
		if m := &r.members[i]; !m.omitted {
			// A new line lies in a buffer that is used again.
			_, _ = e.record.add(m.key, m.value, i != r.line)
		}
	}
}

func (e *Encoder) readMarker() (packed.Value, error) {
	rest, err := e.event.body.Skip()
	e.record.forget()
	e.otlp.LeaveGroup()
	if err == nil && e.event.seconds == groupStart {
		group, _ := e.maskWhole(e.event.body, &e.maskedGroup)
		e.otlp.EnterGroup(group)
	}
	return rest, err
}

func (e *Encoder) beginRecord() error {
	e.record.begin()
	e.masked = false
	wasOTLP := e.isOTLP
	if !wasOTLP && !e.otlp.InGroup && e.event.metadata == nil {
		return nil
	}
	err := e.addOTLP()
	e.record.stale = e.record.stale || e.isOTLP != wasOTLP
	return err
}

func (e *Encoder) maskWhole(value packed.Value, buffer *[]byte) (masked packed.Value, changed bool) {
	if e.masker == nil {
		return value, false
	}
	return e.masker.Value(nil, value.Alone(), buffer)
}

// addOTLP adds its fields before the body's, so the body wins where both have a key.
func (e *Encoder) addOTLP() error {
	// All is masked before anything is derived from it, and no id is taken for a card's number.
	r := &e.record
	r.masker = nil
	defer func() { r.masker = e.masker }()
	err := r.addAll(e.otlp.Group, true)
	var metadata packed.Value
	metadata, e.masked = e.maskWhole(e.event.metadata, &e.maskedOTLP)
	log, found := e.otlp.Read(metadata, e.event.seconds, e.event.nanos)
	e.isOTLP = found || e.otlp.InGroup
	if !found || err != nil {
		return err
	}
	if log.Nanos == 0 {
		log.Nanos = e.accepted.now * 1e6
	}
	e.event.seconds = log.Nanos / 1e9
	e.event.nanos = log.Nanos % 1e9
	if _, err := r.addMembers(log.Attributes, !e.masked); err != nil {
		return err
	}
	return r.addAll(log.Derived, false)
}

// prepare decides all that is needed to write the record.
func (e *Encoder) prepare() {
	e.record.index()
	if e.masker != nil {
		e.echoMasks()
	}
	if e.record.stale || e.conflict.changed() {
		e.enrich()
	}
	// Where the declarations are is part of the enrichment, and what they say may change it.
	e.readDeclarations(&e.nextDeclared)
	if !e.nextDeclared.equal(&e.declared) {
		e.declared, e.nextDeclared = e.nextDeclared, e.declared
		e.enrich()
	}
	e.checkInnerDates()
}

// echoMasks hides in a record's other fields what the section's masks hide in its line.
func (e *Encoder) echoMasks() {
	r := &e.record
	// A line of JSON may have a `log` of its own, which comes later.
	line := r.first(logKey.name)
	if line == nil {
		line = r.first(e.format.message.name)
	}
	if e.isOTLP || line == nil || !line.masked || line.source.Kind() != msgp.StrType {
		return
	}
	var echo *mask.Echo
	for i := range r.fields {
		f := &r.fields[i]
		if f == line || isMetadata(f) {
			continue
		}
		if echo == nil {
			echo = mask.NewEcho(line.source.Text(), line.value.Text())
		}
		if masked, changed := echo.Value(f.value); changed {
			r.replace(f, masked)
		}
	}
}

// assemble writes each member after a comma, and turns the first into the brace.
func (e *Encoder) assemble(room []byte) batcher.Entry {
	// Room that runs out would cost an allocation.
	inRoom := cap(room) > 2*cap(e.entry)
	if !inRoom {
		room = e.entry[:0]
	}
	out := e.appendDate(room)
	out = append(out, e.added...)
	if e.container != nil || e.format.status != nil {
		out = e.appendStatus(out)
	}
	cut, masked := e.record.overflowed, e.masked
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
		cut = cut || f.cut
		masked = masked || f.masked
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
