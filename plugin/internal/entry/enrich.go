package entry

import "github.com/tinylib/msgp/msgp"

// enrich decides which of the record's fields are renamed or left out, and what
// is added. The result serves each following record until a key or a watched
// value changes.
func (e *Encoder) enrich() {
	r := &e.record
	for i := range r.fields {
		f := &r.fields[i]
		f.watched, f.omitted, f.rename = false, f.shadowed, nil
	}
	if f := r.find(e.format.message.name); f != nil && r.find(messageKey.name) == nil {
		f.rename = messageKey.member
	}

	e.added = e.added[:0]
	for i := range e.format.attributes {
		e.addAttribute(&e.format.attributes[i])
	}
	e.addTags()
	if e.format.deleteExtracted {
		for _, k := range containerMaps {
			if f := e.own(k); f != nil {
				f.watched, f.omitted = true, f.value.kind() == msgp.MapType
			}
		}
	}
	e.findOwnDates()
}

// own finds the field that will stand under a key in the entry.
func (e *Encoder) own(k key) *field {
	if f := e.record.find(k.name); f != nil && f.rename == nil {
		return f
	}
	return nil
}

func (e *Encoder) addAttribute(a *attribute) {
	own := e.own(a.key)
	if own != nil {
		own.watched = true
		if !msgp.IsNil(own.value) {
			return
		}
	}
	before := len(e.added)
	if a.fixed != nil {
		e.added = append(e.added, a.fixed...)
	} else {
		e.added = a.key.appendMember(e.added, e.render(a.value, nil))
	}
	if own != nil {
		own.omitted = len(e.added) > before
	}
}

func (e *Encoder) addTags() {
	e.tags.reset()
	if own := e.own(tagsKey); own != nil {
		own.watched, own.omitted = true, true
		e.tags.addValue(own.value)
	}
	e.tags.addList(e.otlp.tags.text)
	switch e.format.provider {
	case ProviderECS:
		e.addECSTags()
	case ProviderKubernetes:
		e.addKubernetesTags()
	case NoProvider:
	}
	if len(e.tags.text) == 0 && e.format.fixedTags != nil {
		e.added = append(e.added, e.format.fixedTags...)
		return
	}
	for _, item := range e.format.tags {
		switch {
		case len(item) == 1 && item[0].kind == fieldPart:
			e.tags.addValue(e.resolve(&item[0]))
		case len(item) == 1:
			e.tags.addList(e.render(item, nil))
		default:
			e.tags.addList(e.render(item, maskCommas))
		}
	}
	e.added = tagsKey.appendMember(e.added, e.tags.text)
}
