package entry

import (
	"slices"
	"time"

	"github.com/tinylib/msgp/msgp"

	"datadoglogs/plugin/internal/entry/reserved"
)

// An attribute is added to each record that does not declare it.
type attribute struct {
	key   key
	role  reserved.Role
	value Template // nil where only a platform may give it
}

// declaredBy is strict for a name, as Datadog has no use for an empty one, or for a map.
func (a *attribute) declaredBy(own *field) bool {
	if a.role == reserved.Service || a.role == reserved.Source || a.role == reserved.Host {
		return !own.value.IsBlank() && !own.value.IsContainer()
	}
	return !msgp.IsNil(own.value)
}

// A format is Options, compiled. It never changes, so any goroutine may read it.
type format struct {
	message key

	date                key
	dateKeys            []key // under which a record's own time may decide, in Datadog's order
	dateKeyIsCustom     bool  // Datadog reads it only if a pipeline says so
	keepLate, keepTimes bool
	now                 func() time.Time

	attributes  []attribute
	status      Template
	statusScale scale
	tagIsStatus bool

	tags         []Template
	dropTags     []string
	tagsAreFixed bool   // none has an accessor
	fixedTags    []byte // then the whole member

	provider        Provider
	deleteExtracted bool
	metadataKeys    []key // of the maps that are left out
}

func newFormat(options Options) *format {
	f := &format{
		message:         newKey(options.MessageKey),
		date:            newKey(options.DateKey),
		keepLate:        options.KeepLate || options.KeepTimes,
		keepTimes:       options.KeepTimes,
		statusScale:     scales[options.StatusScale],
		dropTags:        options.DropTags,
		now:             options.Now,
		status:          options.Status,
		tags:            options.Tags,
		provider:        options.Provider,
		deleteExtracted: options.DeleteExtracted,
	}
	if f.now == nil {
		f.now = time.Now
	}
	if f.deleteExtracted && f.provider == ProviderAgent {
		f.metadataKeys = []key{kubernetesKey, namespaceKey}
	} else if f.deleteExtracted {
		// Only Fluentd's filter has a map named docker.
		f.metadataKeys = []key{kubernetesKey, dockerKey}
	}
	times := keysOf[reserved.Time]
	if at := slices.IndexFunc(times, f.date.is); at >= 0 {
		f.dateKeys = times[:at+1]
	} else {
		f.dateKeys = append(slices.Clip(times), f.date)
		f.dateKeyIsCustom = true
	}

	tagKey := newKey(options.TagKey)
	for _, a := range []attribute{
		{key: sourceKey, value: options.Source}, {key: categoryKey, value: options.SourceCategory},
		{key: serviceKey, value: options.Service}, {key: hostnameKey, value: options.Hostname},
	} {
		if a.value == nil && a.key.is(tagKey) {
			a.value = wholeTag
		}
		f.addAttribute(a)
	}
	if tagKey.is(tagsKey) {
		f.tags = append(slices.Clip(f.tags), wholeTag)
	} else if options.TagKey != "" && !f.adds(tagKey) {
		f.addAttribute(attribute{key: tagKey, value: wholeTag})
		f.tagIsStatus = tagKey.is(statusKey)
	}
	f.fixTags()
	return f
}

func (f *format) addAttribute(a attribute) {
	a.role = reserved.RoleOf(a.key.name)
	f.attributes = append(f.attributes, a)
}

func (f *format) fixTags() {
	tags := tagSet{dropped: f.dropTags}
	for _, item := range f.tags {
		text, isFixed := item.fixedText()
		if !isFixed {
			return
		}
		tags.addList(text)
	}
	f.tagsAreFixed = true
	f.fixedTags = tagsKey.appendMember(nil, tags.text)
}

func (f *format) adds(k key) bool {
	return k.is(f.date) || f.status != nil && k.is(statusKey) || slices.ContainsFunc(f.attributes, func(a attribute) bool { return a.key.is(k) })
}

// isReserved reports whether Datadog gives a key a meaning, by itself or by the section's settings.
func (f *format) isReserved(name []byte) bool {
	return reserved.RoleOf(name) != reserved.None || f.date.isNamed(name) || f.message.isNamed(name)
}
