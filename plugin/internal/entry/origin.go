package entry

import (
	"bytes"
	"hash/maphash"

	"github.com/tinylib/msgp/msgp"

	"datadoglogs/plugin/internal/entry/packed"
	"datadoglogs/plugin/internal/entry/platform"
	"datadoglogs/plugin/internal/entry/reserved"
	"datadoglogs/plugin/internal/entry/scan"
)

// A Provider says whose tags are made from a platform's metadata.
type Provider int

// The providers.
const (
	NoProvider Provider = iota
	ProviderECS
	ProviderKubernetes
	ProviderAgent
)

var (
	kubernetesKey, dockerKey   = newKey("kubernetes"), newKey("docker")
	streamKey, dockerStreamKey = newKey("stream"), newKey("source")
	taskKeys                   = newKeys(platform.TaskKeys[:])
)

// noOrigin is never changed.
var noOrigin platform.Origin

// findOrigin lets a log's OpenTelemetry attributes speak before its container.
func (e *Encoder) findOrigin() *platform.Origin {
	origin := &noOrigin
	if e.container, e.onECS = nil, false; e.format.provider == ProviderAgent {
		if e.container = e.findContainer(); e.container != nil {
			origin = &e.container.Origin
		}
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

func (e *Encoder) findContainer() *container {
	if f := e.record.find(kubernetesKey.name); f != nil {
		if f.watched = true; f.value.Kind() == msgp.MapType {
			return e.containerOf(f.source, func() *platform.Container { return platform.Pod(f.value, f.source) })
		}
	}
	e.rendered = e.rendered[:0]
	for i, k := range taskKeys {
		if value := e.record.watch(k.name); len(value.Text()) > 0 {
			e.rendered = append(append(e.rendered, byte(i)), value...)
		}
	}
	if e.onECS = len(e.rendered) > 0; !e.onECS {
		return nil
	}
	return e.containerOf(e.rendered, func() *platform.Container { return platform.Task(e.watchName) })
}

// A container is what has been worked out from some metadata.
type container struct {
	*platform.Container
	tagsMember []byte // `,"ddtags":"..."`, where records add nothing to that
}

// containers is a cache in two generations: what is not used while the newer
// one fills is forgotten. A digest stands for metadata of any size.
type containers struct {
	seeds        [2]maphash.Seed
	newer, older map[[2]uint64]*container
	weight       int
}

// A generation holds about 2,000 usual containers.
const generationBytes = 4 << 20

func (e *Encoder) containerOf(metadata []byte, describe func() *platform.Container) *container {
	cache := &e.containers
	digest := [2]uint64{maphash.Bytes(cache.seeds[0], metadata), maphash.Bytes(cache.seeds[1], metadata)}
	if c := cache.newer[digest]; c != nil {
		return c
	}
	c := cache.older[digest]
	if c == nil {
		c = &container{Container: describe()}
		for _, fault := range c.Faults {
			e.observer.BadAnnotation(fault)
		}
	}
	if cache.weight += c.Footprint(); cache.weight > generationBytes || cache.newer == nil {
		cache.older, cache.newer, cache.weight = cache.newer, map[[2]uint64]*container{}, c.Footprint()
	}
	cache.newer[digest] = c
	return c
}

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
			if addTags := platform.FireLensKeys[string(f.name())]; addTags != nil && !f.shadowed {
				if f.watched = true; len(f.value.Text()) > 0 {
					addTags(&e.provided, f.value.Text())
					f.omitted = true
				}
			}
		}
	}
	return e.provided
}

// dropMetadata leaves out what the tags have taken the place of.
func (e *Encoder) dropMetadata() {
	if !e.format.deleteExtracted {
		return
	}
	for _, k := range e.format.metadataKeys {
		if f := e.record.find(k.name); f != nil {
			f.watched, f.omitted = true, f.value.Kind() == msgp.MapType
		}
	}
	for _, k := range taskKeys {
		if f := e.own(k); e.onECS && f != nil {
			f.omitted = len(f.value.Text()) > 0
		}
	}
}

// A yielding is a member in what enrichment adds, which gives way to the
// application's own. At the root it would beat one inside a JSON message.
type yielding struct {
	role     reserved.Role
	from, to int
}

var yieldingNames = [][]byte{[]byte(`"service"`), []byte(`"ddsource"`), []byte(`"syslog.appname"`)}

// rolesInMessage has a bit for each role that a message in JSON gives a value.
func (e *Encoder) rolesInMessage(statusMatters bool) (roles uint) {
	if e.message == nil {
		return 0
	}
	object := scan.AsObject(e.message.value.Text())
	if object == nil {
		return 0
	}
	matters := statusMatters
	for _, name := range yieldingNames {
		matters = matters || bytes.Contains(object, name[1:])
	}
	if !matters {
		return 0
	}
	for m := range scan.Members(object) {
		if value := bytes.TrimSpace(m.Value); len(value) > 0 && !bytes.ContainsAny(value[:1], "n{[") && string(value) != `""` {
			roles |= 1 << reserved.RoleOf(m.Name())
		}
	}
	return roles
}

// appendAddedToContainer is for a record of a container.
func (e *Encoder) appendAddedToContainer(out []byte) []byte {
	guessError := e.status.onlyStreamTells()
	roles, copied := e.rolesInMessage(guessError), 0
	for _, y := range e.yielding {
		if roles&(1<<y.role) != 0 {
			out, copied = append(out, e.added[copied:y.from]...), y.to
		}
	}
	return e.appendStatus(append(out, e.added[copied:]...), guessError && roles&(1<<reserved.Status) == 0)
}
