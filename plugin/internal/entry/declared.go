package entry

import (
	"bytes"
	"slices"
	"strings"

	"datadoglogs/plugin/internal/entry/reserved"
	"datadoglogs/plugin/internal/entry/scan"
)

// declarations are what an application says of itself other than in a top-level `service`: in a
// message of JSON, or under names such as dd.service. They are read anew for each record, as
// what holds them changes with each.
type declarations struct {
	innerService []byte // `service` inside the message
	innerSource  bool

	service, env, version []byte // from syslog.appname and dd.*
}

func (d *declarations) equal(other *declarations) bool {
	return bytes.Equal(d.innerService, other.innerService) && d.innerSource == other.innerSource &&
		bytes.Equal(d.service, other.service) && bytes.Equal(d.env, other.env) && bytes.Equal(d.version, other.version)
}

func (d *declarations) reset() {
	d.innerService = d.innerService[:0]
	d.innerSource = false
	d.service = d.service[:0]
	d.env = d.env[:0]
	d.version = d.version[:0]
}

// placeFor is nil if the role is not one of these, or is taken.
func (d *declarations) placeFor(role reserved.Role) (place *[]byte) {
	switch role {
	case reserved.Service:
		place = &d.service
	case reserved.Env:
		place = &d.env
	case reserved.Version:
		place = &d.version
	default:
		return nil
	}
	if len(*place) > 0 {
		return nil
	}
	return place
}

// A declaringKey is a dotted name, which may stand as it is, or as a member of a map.
type declaringKey struct {
	role         reserved.Role
	flat, parent key
	child        string
}

var declaringKeys = func() (keys []declaringKey) {
	for _, row := range &reserved.Keys {
		parent, child, isDotted := strings.Cut(row.Name, ".")
		if isDotted && new(declarations).placeFor(row.Role) != nil {
			keys = append(keys, declaringKey{row.Role, newKey(row.Name), newKey(parent), child})
		}
	}
	return keys
}()

type declaringField struct {
	role  reserved.Role
	field *field
	child string // empty for a flat name
}

func (e *Encoder) findDeclaringFields() {
	e.declaringFields = e.declaringFields[:0]
	for i := range declaringKeys {
		k := &declaringKeys[i]
		if f := e.record.find(k.flat.name); f != nil {
			e.declaringFields = append(e.declaringFields, declaringField{k.role, f, ""})
		}
		if f := e.record.find(k.parent.name); f != nil {
			e.declaringFields = append(e.declaringFields, declaringField{k.role, f, k.child})
		}
	}
}

// innerJSON is a message that Datadog will parse.
type innerJSON struct {
	object   []byte // nil for any other message
	dates    []scan.Member
	hasLevel bool
}

func (i *innerJSON) reset() {
	i.object = nil
	i.dates = i.dates[:0]
	i.hasLevel = false
}

func (e *Encoder) readDeclarations(d *declarations) {
	d.reset()
	e.inner.reset()
	if e.message != nil {
		e.inner.object = scan.AsObject(e.message.value.Text())
	}
	if e.inner.object != nil {
		e.readInner(d)
	}
	for _, own := range e.declaringFields {
		value := own.field.value
		if own.child != "" {
			value = value.Member(own.child)
		}
		if place := d.placeFor(own.role); place != nil && !value.IsContainer() {
			*place = e.json.appendText(*place, value)
		}
	}
}

func (e *Encoder) readInner(d *declarations) {
	for m := range scan.Members(e.inner.object) {
		name := m.Name()
		role := reserved.RoleOf(name)
		switch {
		case role == reserved.Time || e.format.date.isNamed(name):
			e.inner.dates = append(e.inner.dates, m)
		case role == reserved.None:
		case role == reserved.Parent:
			d.addNested(name, m.Value)
		case role == reserved.Status:
			e.inner.hasLevel = e.inner.hasLevel || saysSomething(m.Value)
		case role == reserved.Source:
			d.innerSource = saysSomething(m.Value)
		case serviceKey.isNamed(name):
			d.innerService = appendScalar(d.innerService[:0], m.Value)
		default:
			d.add(role, m.Value)
		}
	}
	// Datadog takes nothing from a text that only looks like JSON. That is slow to tell, and seldom matters.
	matters := !d.equal(&declarations{}) || e.inner.hasLevel && e.status.isStderr()
	if matters && !scan.IsValid(e.inner.object) {
		d.reset()
		e.inner.reset()
	}
}

func (d *declarations) addNested(parent, value []byte) {
	for m := range scan.Members(scan.AsObject(value)) {
		at := slices.IndexFunc(declaringKeys, func(k declaringKey) bool { return k.child == string(m.Name()) && k.parent.isNamed(parent) })
		if at >= 0 {
			d.add(declaringKeys[at].role, m.Value)
		}
	}
}

func (d *declarations) add(role reserved.Role, value []byte) {
	if place := d.placeFor(role); place != nil {
		*place = appendScalar(*place, value)
	}
}

// saysSomething is false for null, an empty string, a map and an array.
func saysSomething(value []byte) bool {
	value = bytes.TrimSpace(value)
	return len(value) > 0 && value[0] != 'n' && value[0] != '{' && value[0] != '[' && string(value) != `""`
}

func appendScalar(dst, value []byte) []byte {
	value = bytes.TrimSpace(value)
	switch {
	case !saysSomething(value):
		return dst
	case value[0] == '"':
		return scan.AppendText(dst, value)
	default:
		return append(dst, value...)
	}
}

// serviceName is the service that Datadog will give the entry.
func (e *Encoder) serviceName() []byte {
	switch {
	case len(e.addedService) > 0:
		return e.addedService
	case e.ownService != nil && !e.ownService.value.IsBlank() && !e.ownService.value.IsContainer():
		if text := e.ownService.value.Text(); len(text) > 0 {
			return text
		}
		return e.ownService.member[e.ownService.valueAt:]
	case len(e.declared.innerService) > 0:
		return e.declared.innerService
	default:
		return e.declared.service
	}
}
