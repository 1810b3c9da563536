package entry

import "slices"

// A key is a top-level name, escaped once for all entries.
type key struct {
	name   []byte // as JSON spells it, without quotes
	member []byte // `,"name":`
}

func newKey(name string) key {
	return keyOf(append(appendQuoted([]byte{','}, []byte(name)), ':'))
}

func keyOf(member []byte) key {
	return key{name: member[len(`,"`) : len(member)-len(`":`)], member: member}
}

// appendMember appends nothing for an empty text.
func (k key) appendMember(dst, text []byte) []byte {
	if len(text) == 0 {
		return dst
	}
	return appendQuoted(append(dst, k.member...), text)
}

func (k key) is(other key) bool { return string(k.name) == string(other.name) }

// The attributes that Datadog gives a meaning.
var (
	messageKey   = newKey("message")
	timestampKey = newKey("timestamp")
	tagsKey      = newKey("ddtags")
	serviceKey   = newKey("service")
	sourceKey    = newKey("ddsource")
	categoryKey  = newKey("ddsourcecategory")
	hostnameKey  = newKey("hostname")
	statusKey    = newKey("status")
)

// An attribute is added to each record that lacks its key.
type attribute struct {
	key   key
	value Template
	fixed []byte // the whole member, if the value has no accessor
}

// A format is Options, compiled. It never changes, so any goroutine may read it.
type format struct {
	message, date   key
	dateKeys        []key // the keys under which Datadog may read a record's own time
	attributes      []attribute
	tags            []Template
	fixedTags       []byte // the whole member, if no tag has an accessor
	provider        Provider
	deleteExtracted bool
}

func newFormat(options Options) *format {
	f := &format{
		message:         newKey(options.MessageKey),
		date:            newKey(options.DateKey),
		tags:            options.Tags,
		provider:        options.Provider,
		deleteExtracted: options.DeleteExtracted,
	}
	f.dateKeys = []key{f.date}
	if !f.date.is(timestampKey) {
		f.dateKeys = append(f.dateKeys, timestampKey)
	}
	f.addAttribute(sourceKey, options.Source)
	f.addAttribute(categoryKey, options.SourceCategory)
	f.addAttribute(serviceKey, options.Service)
	f.addAttribute(hostnameKey, options.Hostname)
	if tagKey := newKey(options.TagKey); tagKey.is(tagsKey) {
		f.tags = append(slices.Clip(f.tags), wholeTag)
	} else if options.TagKey != "" {
		f.addAttribute(tagKey, wholeTag)
	}
	f.fixTags()
	return f
}

func (f *format) addAttribute(k key, value Template) {
	if len(value) == 0 || f.adds(k) {
		return
	}
	a := attribute{key: k, value: value}
	if text, isFixed := value.fixedText(); isFixed {
		a.fixed = k.appendMember(nil, text)
	}
	f.attributes = append(f.attributes, a)
}

func (f *format) fixTags() {
	var tags tagSet
	for _, item := range f.tags {
		text, isFixed := item.fixedText()
		if !isFixed {
			return
		}
		tags.addList(text)
	}
	f.fixedTags = tagsKey.appendMember(nil, tags.text)
}

func (f *format) adds(k key) bool {
	return k.is(f.date) || slices.ContainsFunc(f.attributes, func(a attribute) bool { return a.key.is(k) })
}
