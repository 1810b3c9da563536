package entry

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/tinylib/msgp/msgp"

	"datadoglogs/plugin/internal/entry/mask"
	"datadoglogs/plugin/internal/entry/packed"
)

// maxFields is more distinct keys than fit into an entry. Past it, only Datadog's attributes get a slot.
const maxFields, maxReserved = 1 << 17, 64

// A field is one top-level member of a record.
type field struct {
	keyWord, keyMask uint64       // the start of sourceKey
	sourceKey        []byte       // a copy of the packed key, as it came
	source           packed.Value // exactly the value, as it came; valid until the record is forgotten
	value            packed.Value // the same, or a masked copy in buffer
	buffer           []byte
	maskedBy         *mask.Masker
	member           []byte // `,"key":value` in JSON; only the key for metadata that is dropped
	valueAt          int    // where the value starts in member

	// These follow from the key and the value, and last as long as those do.
	reusable      bool // source's bytes stay put, so the next record can be compared with them
	cut           bool // its nesting is too deep
	masked        bool
	keyMasked     bool
	keyIsHarmless bool // no mask is interested in it
	isMetadata    bool // it is dropped if it is a map
	shadowed      bool // a later field has the same name

	// Enrichment sets these.
	watched bool // enrichment depends on the value
	omitted bool
	rename  []byte // `,"name":` to write instead of the key; omitted wins
}

// name is the key as JSON spells it, without its quotes.
func (f *field) name() []byte { return keyOf(f.member[:f.valueAt]).name }

// hasKey compares the first 8 bytes as one word, which is all of most keys.
func (f *field) hasKey(key packed.Value) bool {
	if len(key) < 8 || len(f.sourceKey) == 0 {
		return len(f.sourceKey) > 0 && bytes.HasPrefix(key, f.sourceKey)
	}
	return binary.LittleEndian.Uint64(key)&f.keyMask == f.keyWord && (len(f.sourceKey) <= 8 || bytes.HasPrefix(key, f.sourceKey))
}

// A record holds the fields of the record being read, in the slots of the one
// before. Neighbours in a chunk come from one source and mostly share their
// keys and many values, such as a pod's whole metadata, so a field whose bytes
// have not changed keeps its JSON.
//
// What is added to a record serves its neighbours too, until the record is stale. So choose a lookup by its use:
//
//	watch  for a value that enrichment depends on; another value then makes the record stale
//	peek   for a value that is read again for each record
//	find   for the field itself, when only its presence matters
//
// Reading a value in enrichment without watch gives a record its neighbour's service.
type record struct {
	json         *jsonWriter
	masker       *mask.Masker // nil for fields that need none
	metadataKeys []key
	isReserved   func(name []byte) bool

	slots  []field
	fields []field // the slots in use
	names  index   // positions in fields

	named      int  // how many fields names was built from
	touched    int  // the slots used since forget
	overflowed bool // it has more than maxFields
	reshaped   bool // the keys differ from those in names
	stale      bool // a key, a watched value or the source has changed since enrichment
}

func (r *record) begin() {
	r.touched = max(r.touched, len(r.fields))
	r.fields = r.slots[:0]
	r.overflowed = false
}

// addMembers adds each member of a map, and nothing for any other value.
// Reusable tells that the map's bytes stay put until forget.
func (r *record) addMembers(p packed.Value, reusable bool) (packed.Value, error) {
	if p.Kind() != msgp.MapType {
		return p, nil
	}
	size, p, err := msgp.ReadMapHeaderBytes(p)
	for ; size > 0 && err == nil; size-- {
		p, err = r.add(p, nil, reusable)
	}
	return p, err
}

// addAll adds keys and values in a row.
func (r *record) addAll(p []byte, reusable bool) (err error) {
	for len(p) > 0 && err == nil {
		p, err = r.add(p, nil, reusable)
	}
	return err
}

// add adds one field and returns what follows its value. A nil value stands for
// the one after the key.
func (r *record) add(key, value packed.Value, reusable bool) (rest packed.Value, err error) {
	position := len(r.fields)
	if position >= maxFields {
		// The last slot takes each further field in turn.
		r.overflowed = true
		if position == maxFields+maxReserved || !r.isReserved(r.fields[position-1].name()) {
			position--
		}
	}
	if position == len(r.slots) {
		r.slots = append(r.slots, field{})
	}
	r.fields = r.slots[:position+1]
	f := &r.fields[position]

	// No packed value is the start of another, so a prefix is a whole match.
	if !f.hasKey(key) || f.maskedBy != r.masker {
		err = r.setKey(f, key)
		if err != nil {
			return nil, err
		}
	}
	if value == nil {
		value = key[len(f.sourceKey):]
	}
	// Values that differ mostly do so in their last byte.
	if last := len(f.source) - 1; f.reusable && last < len(value) && value[last] == f.source[last] && bytes.HasPrefix(value, f.source) {
		return value[len(f.source):], nil
	}

	if text, after, ok := value.ShortString(); ok && (r.masker == nil || f.keyIsHarmless && r.masker.IsHarmless(text)) {
		f.member = appendQuoted(f.member[:f.valueAt], text)
		rest = after
		f.cut = false
		f.masked = false
		f.source = value[:len(value)-len(rest)]
		f.value = f.source
	} else {
		rest, err = r.setValue(f, value)
	}
	if err != nil {
		return nil, err
	}
	f.reusable = reusable
	r.stale = r.stale || f.watched
	return rest, nil
}

func (r *record) setValue(f *field, value packed.Value) (rest packed.Value, err error) {
	f.member = f.member[:f.valueAt]
	r.json.cut = false
	dropped := f.isMetadata && value.Kind() == msgp.MapType
	if r.masker == nil && !dropped {
		f.member, rest, err = r.json.appendValue(f.member, value)
	} else {
		rest, err = value.Skip()
	}
	if err != nil {
		return nil, err
	}
	f.source = value[:len(value)-len(rest)]
	f.value = f.source
	if r.masker != nil {
		var key []byte
		if !f.keyIsHarmless {
			key = packed.Value(f.sourceKey).Text()
		}
		f.value, f.masked = r.masker.Value(key, f.source, &f.buffer)
		f.masked = f.masked || f.keyMasked
		if !dropped {
			f.member, _, err = r.json.appendValue(f.member, f.value)
		}
	}
	f.cut = r.json.cut
	return rest, err
}

func (r *record) setKey(f *field, key packed.Value) (err error) {
	r.reshaped = true
	f.reusable = false
	f.sourceKey = f.sourceKey[:0]
	f.maskedBy = r.masker
	f.masked = false
	f.keyMasked = false
	if _, rest, ok := key.ShortString(); ok {
		key = key[:len(key)-len(rest)]
	} else {
		key = key.Alone()
	}
	if key == nil {
		return errNotMessagePack
	}
	shown := key
	if r.masker != nil {
		shown, f.keyMasked = r.masker.Value(nil, key, &f.buffer)
		f.keyIsHarmless = !f.keyMasked && r.masker.IsHarmlessKey(key.Text())
	}
	if text, _, ok := shown.ShortString(); ok {
		f.member = appendQuoted(append(f.member[:0], ','), text)
	} else {
		f.member, err = r.json.appendKey(append(f.member[:0], ','), shown)
	}
	if err != nil {
		return err
	}
	f.sourceKey = append(f.sourceKey, key...)
	f.member = append(f.member, ':')
	f.valueAt = len(f.member)
	var word [8]byte
	size := copy(word[:], key)
	f.keyWord = binary.LittleEndian.Uint64(word[:])
	f.keyMask = math.MaxUint64 >> (64 - 8*size)
	f.isMetadata = slices.ContainsFunc(r.metadataKeys, keyOf(f.member).is)
	return nil
}

// replace gives a field another value for this record alone.
func (r *record) replace(f *field, value packed.Value) {
	f.value = value
	f.member, _, _ = r.json.appendValue(f.member[:f.valueAt], value) // it is whole
	f.reusable = false
	r.stale = r.stale || f.watched
}

// index must come after the last add, and before any lookup.
func (r *record) index() {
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
	r.reshaped = false
}

// find looks a field up by its name as JSON spells it.
func (r *record) find(name []byte) *field {
	if i, found := r.names.get(name); found {
		return &r.fields[i]
	}
	return nil
}

// first is find for a name whose later fields come from the application's JSON.
func (r *record) first(name []byte) *field {
	last := r.find(name)
	for i := 0; last != nil && &r.fields[i] != last; i++ {
		if f := &r.fields[i]; f.shadowed && bytes.Equal(f.name(), name) {
			return f
		}
	}
	return last
}

// watch returns a field's value, for a caller whose result depends on it.
func (r *record) watch(name []byte) packed.Value {
	f := r.find(name)
	if f == nil {
		return nil
	}
	f.watched = true
	return f.value
}

// peek is watch for a caller that looks again at each record.
func (r *record) peek(name []byte) packed.Value {
	if f := r.find(name); f != nil {
		return f.value
	}
	return nil
}

// forget lets go of the bytes that fields point into.
func (r *record) forget() {
	for i := range max(r.touched, len(r.fields)) {
		f := &r.slots[i]
		f.source = nil
		f.value = nil
		f.reusable = false
	}
	r.touched = 0
	r.fields = r.slots[:0]
	r.stale = true
}

// footprint estimates the memory that the slots hold.
func (r *record) footprint() (size int) {
	const slotSize = 200
	for i := range r.slots {
		size += slotSize + cap(r.slots[i].member) + cap(r.slots[i].buffer)
	}
	return size
}
