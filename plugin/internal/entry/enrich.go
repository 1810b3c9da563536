package entry

import (
	"bytes"
	"slices"

	"datadoglogs/plugin/internal/entry/platform"
	"datadoglogs/plugin/internal/entry/reserved"
)

// enrich decides which of the record's fields are renamed or left out, and what is added.
// The result serves the following records too, so all that it depends on must be read
// with record.watch. The time and the status are decided for each record.
func (e *Encoder) enrich() {
	r := &e.record
	r.stale = false
	for i := range r.fields {
		f := &r.fields[i]
		f.watched = false
		f.omitted = f.shadowed
		f.rename = nil
	}
	e.renames = e.renames[:0]
	e.added = e.added[:0]
	e.addedService = e.addedService[:0]
	e.chooseMessage()
	origin := e.findOrigin()
	for i := range e.format.attributes {
		e.addAttribute(&e.format.attributes[i], origin)
	}
	e.ownService = e.own(serviceKey)
	e.addTags()
	e.dropMetadata()
	e.findOwnDates()
	e.findOwnStatus()
	e.findDeclaringFields()
}

// A messageConflict is a record with both `message` and the message key.
type messageConflict struct {
	own, keyed           *field
	ownBlank, keyedBlank bool
}

// changed spares these two values a watch, as they differ in each record.
func (c *messageConflict) changed() bool {
	return c.own != nil && (c.own.value.IsBlank() != c.ownBlank || c.keyed.value.IsBlank() != c.keyedBlank)
}

func (e *Encoder) chooseMessage() {
	own, keyed := e.record.find(messageKey.name), e.record.find(e.format.message.name)
	e.message = own
	e.conflict = messageConflict{}
	if keyed == nil || keyed == own {
		return
	}
	if own != nil {
		e.conflict = messageConflict{own, keyed, own.value.IsBlank(), keyed.value.IsBlank()}
		if e.conflict.keyedBlank || !e.conflict.ownBlank && e.format.message.is(logKey) {
			return
		}
		e.displace(own, messageKey)
	}
	e.message = keyed
	keyed.rename = messageKey.member
}

// displace makes room for another value under a field's key. Only one that says nothing is dropped.
func (e *Encoder) displace(f *field, k key) {
	f.omitted = f.value.IsBlank()
	if !f.omitted {
		f.rename = e.originalNameFor(k)
	}
}

// originalNameFor is valid until the next enrichment.
func (e *Encoder) originalNameFor(k key) []byte {
	start := len(e.renames)
	e.renames = appendOriginalName(e.renames, k, e.isTaken)
	return e.renames[start:]
}

func (e *Encoder) isTaken(k key) bool {
	return e.record.find(k.name) != nil || e.format.adds(k) || bytes.Contains(e.renames, k.member)
}

// own finds the field that will stand under a key in the entry.
func (e *Encoder) own(k key) *field {
	if f := e.record.find(k.name); f != nil && f.rename == nil {
		return f
	}
	return nil
}

// addAttribute takes the first of: the record's own value, a container's JSON message, the
// platform's declaration, the section's setting, a tracer's service, and the platform's guess.
func (e *Encoder) addAttribute(a *attribute, origin *platform.Origin) {
	name := &noOrigin.Service
	inMessage := false
	switch a.role {
	case reserved.Service:
		name = &origin.Service
		inMessage = len(e.declared.innerService) > 0
	case reserved.Source:
		name = &origin.Source
		inMessage = e.declared.innerSource
	case reserved.SourceCategory:
		name = &origin.SourceCategory
	case reserved.Host:
		name = &origin.Hostname
	default:
	}
	if a.value == nil && len(name.Declared)+len(name.Guessed) == 0 {
		return
	}
	own := e.own(a.key)
	if own != nil {
		own.watched = true
		if a.declaredBy(own) {
			return
		}
	}
	if inMessage && e.container != nil {
		// One at the root would beat it.
		return
	}

	value := name.Declared
	if len(value) == 0 {
		value = e.render(a.value, e.record.watch, nil)
	}
	if len(value) == 0 && len(name.Guessed) > 0 {
		value = e.guess(a, name.Guessed)
	}
	if len(value) == 0 {
		return
	}
	e.added = a.key.appendMember(e.added, value)
	if a.key.is(serviceKey) {
		e.addedService = append(e.addedService, value...)
	}
	if own != nil {
		e.displace(own, a.key)
	}
}

// guess gives way to what the record says under another of Datadog's names.
func (e *Encoder) guess(a *attribute, guessed []byte) []byte {
	switch {
	case a.role == reserved.Service && len(e.declared.service) > 0:
		return e.declared.service
	case a.role == reserved.Host && e.hasOther(a):
		return nil
	default:
		return guessed
	}
}

// hasOther reports whether the record says the same under another of Datadog's names.
func (e *Encoder) hasOther(a *attribute) bool {
	return slices.ContainsFunc(keysOf[a.role], func(k key) bool { return !k.is(a.key) && !e.record.watch(k.name).IsBlank() })
}

func (e *Encoder) addTags() {
	own, c := e.own(tagsKey), e.container
	isFixed := e.format.tagsAreFixed && len(e.declared.env)+len(e.declared.version) == 0
	isSame := c != nil && own == nil && !e.otlp.InGroup && isFixed // for each of the container's records
	if isSame && c.tagsMember != nil {
		e.added = append(e.added, c.tagsMember...)
		return
	}

	e.tags.reset()
	if own != nil {
		own.watched = true
		own.omitted = true
		e.tags.addValue(own.value)
	}
	e.tags.addList(e.otlp.Origin.Tags)
	e.tags.addList(e.providerTags())
	if len(e.tags.text) == 0 && isFixed {
		e.added = append(e.added, e.format.fixedTags...)
		return
	}
	for _, item := range e.format.tags {
		e.addItem(item)
	}
	e.provided = e.provided[:0]
	e.provided.Add("env", e.declared.env)
	e.provided.Add("version", e.declared.version)
	e.tags.addList(e.provided)

	start := len(e.added)
	e.added = tagsKey.appendMember(e.added, e.tags.text)
	if isSame {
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
