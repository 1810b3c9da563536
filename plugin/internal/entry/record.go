package entry

import (
	"bytes"

	"github.com/tinylib/msgp/msgp"
)

// maxFields is more distinct keys than fit into an entry.
const maxFields = 1 << 17

// A field is one top-level member of a record.
type field struct {
	key      []byte // a copy of the packed key
	value    packed // exactly the value; valid until the record is forgotten
	member   []byte // `,"key":value` in JSON
	valueAt  int    // where the value starts in member
	reusable bool   // value's bytes stay put, so the next record can be compared with them
	cut      bool
	shadowed bool // a later field has the same name

	// Enrichment sets these.
	watched bool // enrichment depends on the value
	omitted bool
	rename  []byte // `,"name":` to write instead of the key
}

// name is the key as JSON spells it, without its quotes.
func (f *field) name() []byte { return keyOf(f.member[:f.valueAt]).name }

// A record holds the fields of the record being read, in the slots of the one
// before. Neighbours in a chunk come from one source and mostly share their
// keys and many values, such as a pod's whole metadata, so a field whose bytes
// have not changed keeps its JSON.
type record struct {
	json   *jsonWriter
	slots  []field
	fields []field // the slots in use
	names  index   // positions in fields

	named      int // how many fields names was built from
	touched    int // the slots used since forget
	overflowed bool
	reshaped   bool // the keys differ from those in names
	stale      bool // a watched value has changed
}

func (r *record) begin() {
	r.touched = max(r.touched, len(r.fields))
	r.fields = r.slots[:0]
	r.overflowed = false
}

// addMembers adds each member of a map, and nothing for any other value.
// Reusable tells that the map's bytes stay put until forget.
func (r *record) addMembers(p packed, reusable bool) (packed, error) {
	if p.kind() != msgp.MapType {
		return p, nil
	}
	size, p, err := msgp.ReadMapHeaderBytes(p)
	for ; size > 0 && err == nil; size-- {
		p, err = r.add(p, nil, reusable)
	}
	return p, err
}

// add adds one field and returns what follows its value. A nil value stands for
// the one after the key.
func (r *record) add(key, value packed, reusable bool) (rest packed, err error) {
	position := len(r.fields)
	if position == len(r.slots) {
		if position == maxFields {
			// The last slot takes each further field in turn.
			position, r.overflowed = position-1, true
		} else {
			r.slots = append(r.slots, field{})
		}
	}
	r.fields = r.slots[:position+1]
	f := &r.fields[position]

	// No packed value is the start of another, so a prefix is a whole match.
	if len(f.key) == 0 || !bytes.HasPrefix(key, f.key) {
		if err = r.setKey(f, key); err != nil {
			return nil, err
		}
	}
	if value == nil {
		value = key[len(f.key):]
	}
	if f.reusable && bytes.HasPrefix(value, f.value) {
		return value[len(f.value):], nil
	}

	if text, after, ok := value.shortString(); ok {
		f.member, rest, f.cut = appendQuoted(f.member[:f.valueAt], text), after, false
	} else {
		r.json.cut = false
		if f.member, rest, err = r.json.appendValue(f.member[:f.valueAt], value); err != nil {
			return nil, err
		}
		f.cut = r.json.cut
	}
	f.value, f.reusable = value[:len(value)-len(rest)], reusable
	r.stale = r.stale || f.watched
	return rest, nil
}

func (r *record) setKey(f *field, key packed) error {
	r.reshaped, f.reusable, f.key = true, false, f.key[:0]
	member, rest, err := r.json.appendKey(append(f.member[:0], ','), key)
	if err != nil {
		return err
	}
	f.key = append(f.key, key[:len(key)-len(rest)]...)
	member = append(member, ':')
	f.member, f.valueAt = member, len(member)
	return nil
}

// end reports whether the enrichment of the record before is out of date.
func (r *record) end() (changed bool) {
	if r.reshaped || len(r.fields) != r.named {
		r.named = len(r.fields)
		r.names.reset()
		for i := range r.fields {
			f := &r.fields[i]
			f.shadowed = false
			if earlier := r.find(f.name()); earlier != nil {
				earlier.shadowed = true
			}
			r.names.put(f.name(), i)
		}
		r.stale = true
	}
	changed, r.stale, r.reshaped = r.stale, false, false
	return changed
}

// find looks a field up by its name as JSON spells it.
func (r *record) find(name []byte) *field {
	if i, found := r.names.get(name); found {
		return &r.fields[i]
	}
	return nil
}

// watch returns a field's value, for a caller whose result depends on it.
func (r *record) watch(name []byte) packed {
	f := r.find(name)
	if f == nil {
		return nil
	}
	f.watched = true
	return f.value
}

// forget lets go of the bytes that fields point into.
func (r *record) forget() {
	for i := range max(r.touched, len(r.fields)) {
		r.slots[i].value, r.slots[i].reusable = nil, false
	}
	r.touched, r.fields, r.stale = 0, r.slots[:0], true
}

// footprint estimates the memory that the slots hold.
func (r *record) footprint() (size int) {
	const slotSize = 128
	for i := range r.slots {
		size += slotSize + cap(r.slots[i].member)
	}
	return size
}
