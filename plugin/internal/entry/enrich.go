package entry

import (
	"bytes"
	"slices"

	"datadoglogs/plugin/internal/entry/platform"
	"datadoglogs/plugin/internal/entry/reserved"
)

// enrich decides which of the record's fields are renamed or left out, and what
// is added. The result serves each following record until a key or a watched
// value changes. The time and the status are decided for each record.
func (e *Encoder) enrich() {
	r := &e.record
	for i := range r.fields {
		f := &r.fields[i]
		f.watched, f.omitted, f.rename = false, f.shadowed, nil
	}
	e.asides, e.added, e.yielding = e.asides[:0], e.added[:0], e.yielding[:0]
	e.chooseMessage()
	origin := e.findOrigin()
	e.findLine()
	for i := range e.format.attributes {
		e.addAttribute(&e.format.attributes[i], origin)
	}
	e.addTags()
	e.dropMetadata()
	e.findOwnDates()
	e.findOwnStatus()
}

// A contest is a record with both `message` and the message key.
type contest struct {
	own, keyed           *field
	ownBlank, keyedBlank bool
}

// changed spares these two values a watch, as they differ in each record.
func (c *contest) changed() bool {
	return c.own != nil && (c.own.value.IsBlank() != c.ownBlank || c.keyed.value.IsBlank() != c.keyedBlank)
}

func (e *Encoder) chooseMessage() {
	own, keyed := e.record.find(messageKey.name), e.record.find(e.format.message.name)
	e.message, e.contest = own, contest{}
	if keyed == nil || keyed == own {
		return
	}
	if own != nil {
		c := contest{own, keyed, own.value.IsBlank(), keyed.value.IsBlank()}
		if e.contest = c; c.keyedBlank || !c.ownBlank && e.format.message.is(logKey) {
			return
		}
		e.displace(own, messageKey)
	}
	e.message, keyed.rename = keyed, messageKey.member
}

// displace makes room for another value under a field's key. Only one that says nothing is dropped.
func (e *Encoder) displace(f *field, k key) {
	if f.omitted = f.value.IsBlank(); !f.omitted {
		f.rename = e.asideFor(k)
	}
}

// asideFor is valid until the next enrichment.
func (e *Encoder) asideFor(k key) []byte {
	start := len(e.asides)
	e.asides = appendAside(e.asides, k, e.isTaken)
	return e.asides[start:]
}

func (e *Encoder) isTaken(k key) bool {
	return e.record.find(k.name) != nil || e.format.adds(k) || bytes.Contains(e.asides, k.member)
}

// own finds the field that will stand under a key in the entry.
func (e *Encoder) own(k key) *field {
	if f := e.record.find(k.name); f != nil && f.rename == nil {
		return f
	}
	return nil
}

// addAttribute lets what is declared beat what is configured, and that what is guessed.
func (e *Encoder) addAttribute(a *attribute, origin *platform.Origin) {
	name := &noOrigin.Service
	switch a.role {
	case reserved.Service:
		name = &origin.Service
	case reserved.Source:
		name = &origin.Source
	case reserved.Host:
		name = &origin.Hostname
	default:
	}
	if a.value == nil && len(name.Declared)+len(name.Guessed) == 0 {
		return
	}
	own := e.own(a.key)
	if own != nil {
		if own.watched = true; a.declaredBy(own) {
			return
		}
	}

	start := len(e.added)
	switch {
	case len(name.Declared) > 0:
		e.added = a.key.appendMember(e.added, name.Declared)
	case a.fixed != nil:
		e.added = append(e.added, a.fixed...)
	default:
		e.added = a.key.appendMember(e.added, e.render(a.value, e.record.watch, nil))
	}
	if len(e.added) == start && len(name.Guessed) > 0 && !e.hasOther(a) {
		e.added = a.key.appendMember(e.added, name.Guessed)
	}
	if len(e.added) == start {
		return
	}
	if own != nil {
		e.displace(own, a.key)
	}
	if e.container != nil && (a.role == reserved.Service || a.role == reserved.Source) {
		e.yielding = append(e.yielding, yielding{a.role, start, len(e.added)})
	}
}

// hasOther reports whether the record says the same under another of Datadog's names.
func (e *Encoder) hasOther(a *attribute) bool {
	return slices.ContainsFunc(keysOf[a.role], func(k key) bool { return !k.is(a.key) && !e.record.watch(k.name).IsBlank() })
}

func (e *Encoder) addTags() {
	own, c := e.own(tagsKey), e.container
	same := c != nil && own == nil && !e.otlp.InGroup && e.format.tagsAreFixed // for each of the container's records
	if same && c.tagsMember != nil {
		e.added = append(e.added, c.tagsMember...)
		return
	}

	e.tags.reset()
	if own != nil {
		own.watched, own.omitted = true, true
		e.tags.addValue(own.value)
	}
	e.tags.addList(e.otlp.Origin.Tags)
	e.tags.addList(e.providerTags())
	if len(e.tags.text) == 0 && e.format.tagsAreFixed {
		e.added = append(e.added, e.format.fixedTags...)
		return
	}
	for _, item := range e.format.tags {
		e.addItem(item)
	}
	start := len(e.added)
	if e.added = tagsKey.appendMember(e.added, e.tags.text); same {
		c.tagsMember = slices.Clone(e.added[start:])
	}
}

// addItem adds the first alternative that gives anything.
func (e *Encoder) addItem(item Template) {
	for i, parts := range item {
		offered := e.tags.offered
		switch {
		case len(parts) == 1 && parts[0].kind == fieldPart:
			e.tags.addValue(parts[0].resolve(e.record.watch))
		case len(parts) == 1:
			e.tags.addList(e.render(item[i:i+1], e.record.watch, nil))
		default:
			e.tags.addList(e.render(item[i:i+1], e.record.watch, platform.MaskCommas))
		}
		if e.tags.offered > offered {
			return
		}
	}
}
