package entry

import (
	"github.com/tinylib/msgp/msgp"

	"datadoglogs/plugin/internal/entry/packed"
	"datadoglogs/plugin/internal/entry/platform"
	"datadoglogs/plugin/internal/entry/reserved"
)

// noOrigin is never changed.
var noOrigin platform.Origin

// findOrigin lets a log's OpenTelemetry attributes speak before its container.
func (e *Encoder) findOrigin() *platform.Origin {
	origin := &noOrigin
	if e.container != nil {
		origin = &e.container.Origin
	}
	if !e.isOTLP {
		return origin
	}
	e.origin = *origin
	origin = &e.origin
	service, hostname := e.otlp.Origin.Service, e.otlp.Origin.Hostname
	if len(service.Declared) == 0 {
		if own := platform.Service(e.watchName); len(own.Declared)+len(own.Guessed) > 0 {
			service = own
		}
	}
	if len(hostname.Declared) == 0 {
		hostname.Declared = platform.Hostname(e.watchName)
	}
	if len(service.Declared) > 0 || len(origin.Service.Declared)+len(origin.Service.Guessed) == 0 {
		origin.Service = service
	}
	origin.Hostname = hostname
	return origin
}

// watchName is for a name that needs no escape.
func (e *Encoder) watchName(name string) packed.Value { return e.record.watch([]byte(name)) }

func (e *Encoder) providerTags() platform.Tags {
	e.provided = e.provided[:0]
	switch {
	case e.container != nil:
		return e.container.Tags
	case e.format.provider == ProviderKubernetes:
		e.provided.AddKubernetes(e.record.watch(kubernetesKey.name), e.record.watch(dockerKey.name))
	case e.format.provider == ProviderECS:
		for i := range e.record.fields {
			f := &e.record.fields[i]
			addTags := platform.FireLensKeys[string(f.name())]
			if addTags == nil || f.shadowed {
				continue
			}
			f.watched = true
			if len(f.value.Text()) > 0 {
				addTags(&e.provided, f.value.Text())
				f.omitted = true
			}
		}
	}
	return e.provided
}

func isMetadata(f *field) bool {
	return f.source.Kind() == msgp.MapType && reserved.Find(f.name()).Origin == reserved.Metadata
}

// dropMetadata leaves out what the tags have taken the place of.
func (e *Encoder) dropMetadata() {
	if !e.format.deleteExtracted {
		return
	}
	for _, k := range e.format.metadataKeys {
		if f := e.record.find(k.name); f != nil {
			f.watched = true
			f.omitted = f.value.Kind() == msgp.MapType
		}
	}
	if e.container == nil || !e.container.onECS {
		return
	}
	for i := range e.record.fields {
		f := &e.record.fields[i]
		// The instance's id gives no tag, and the host only where none is set.
		if reserved.Find(f.name()).Origin == reserved.Task && !instanceKey.isNamed(f.name()) && !f.shadowed {
			f.watched = true
			f.omitted = len(f.value.Text()) > 0
		}
	}
}
