package platform

import (
	"encoding/json/v2"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/google/renameio/v2"

	"datadoglogs/plugin/internal/entry/lines"
)

// maxRemembered bounds an AnnotationCache, in bytes of annotations. The oldest are forgotten first.
const maxRemembered = 4 << 20

// An AnnotationCache keeps the annotations last seen for each workload's containers. They stand in
// when the kubernetes filter cannot reach the API server. Any goroutine may use it.
type AnnotationCache struct {
	path string // of a file, so that it outlasts a restart; may be empty

	mu        sync.Mutex
	workloads []remembered  // the latest is last
	isDirty   bool          // a save will follow
	loaded    chan struct{} // is closed once the file has been read
	created   time.Time
	saving    sync.Mutex
}

type remembered struct {
	Namespace   string      `json:"namespace"`
	Workload    string      `json:"workload"`
	Container   string      `json:"container"`
	Annotations Annotations `json:"annotations"`
}

func (r remembered) isOf(other remembered) bool {
	return r.Namespace == other.Namespace && r.Workload == other.Workload && r.Container == other.Container
}

func (r remembered) size() int {
	size := 1024
	for name, text := range r.Annotations {
		size += len(name) + len(text)
	}
	return size
}

// maxLoadTime keeps a disk that hangs from holding up logs, a reload or an exit.
const maxLoadTime = 2 * time.Second

// NewAnnotationCache reads its file in the background.
func NewAnnotationCache(path string) *AnnotationCache {
	m := &AnnotationCache{path: path, loaded: make(chan struct{}), created: time.Now()}
	if path == "" {
		close(m.loaded)
	} else {
		go m.readFile()
	}
	return m
}

func (m *AnnotationCache) awaitLoad() (isLoaded bool) {
	select {
	case <-m.loaded:
	case <-time.After(time.Until(m.created.Add(maxLoadTime))):
	}
	select {
	case <-m.loaded:
		return true
	default:
		return false
	}
}

// remember never waits for the disk.
func (m *AnnotationCache) remember(place Place, annotations Annotations) {
	latest := remembered{place.Namespace, place.Workload(), place.Name, annotations}
	m.mu.Lock()
	defer m.mu.Unlock()
	at := slices.IndexFunc(m.workloads, latest.isOf)
	if at >= 0 && maps.Equal(m.workloads[at].Annotations, annotations) {
		return
	}
	m.workloads = append(slices.DeleteFunc(m.workloads, latest.isOf), latest)
	m.trim()
	if m.path != "" && !m.isDirty && (at >= 0 || len(annotations) > 0) {
		m.isDirty = true
		go m.save()
	}
}

// trim forgets the workloads that have no annotations first, as those protect nothing.
func (m *AnnotationCache) trim() {
	size := 0
	for _, r := range m.workloads {
		size += r.size()
	}
	for size > maxRemembered {
		at := max(slices.IndexFunc(m.workloads, func(r remembered) bool { return len(r.Annotations) == 0 }), 0)
		size -= m.workloads[at].size()
		m.workloads = slices.Delete(m.workloads, at, at+1)
	}
}

// recall gives a workload's own policy. For one that has not been seen, it borrows the
// masks of the others with that namespace and container name, and nothing that could lose a log.
func (m *AnnotationCache) recall(place Place) Policy {
	if isLoaded := m.awaitLoad(); !isLoaded {
		return Policy{Annotated: true, Rules: lines.Rules{Broken: "the pod's metadata is missing, and the spool's disk does not answer"}}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	wanted := remembered{Namespace: place.Namespace, Workload: place.Workload(), Container: place.Name}
	if at := slices.IndexFunc(m.workloads, wanted.isOf); at >= 0 {
		return m.workloads[at].Annotations.read(place.Name).Policy
	}
	// Whether it is annotated cannot be known.
	policy := Policy{Annotated: true}
	for _, r := range slices.Backward(m.workloads) {
		if r.Namespace == place.Namespace && r.Container == place.Name && policy.Rules.Footprint() < maxRuleBytes {
			policy.Rules.Append(r.Annotations.read(place.Name).Rules.SoundMasks())
		}
	}
	return policy
}

// readFile takes a missing or damaged file for an empty one. What has been seen since the start is newer.
func (m *AnnotationCache) readFile() {
	defer close(m.loaded)
	var stored []remembered
	text, _ := os.ReadFile(m.path)
	_ = json.Unmarshal(text, &stored, lines.AgentJSON)
	m.mu.Lock()
	defer m.mu.Unlock()
	stored = slices.DeleteFunc(stored, func(r remembered) bool { return slices.ContainsFunc(m.workloads, r.isOf) })
	m.workloads = slices.Concat(stored, m.workloads)
	m.trim()
}

// save leaves it to the spool to report a folder that cannot be written.
func (m *AnnotationCache) save() {
	m.saving.Lock()
	defer m.saving.Unlock()
	<-m.loaded
	m.mu.Lock()
	m.isDirty = false
	text, err := json.Marshal(m.workloads, lines.AgentJSON)
	m.mu.Unlock()
	if err == nil {
		// The spool may not have made its folder yet.
		_ = os.MkdirAll(filepath.Dir(m.path), 0o700)
		_ = renameio.WriteFile(m.path, text, 0o600)
	}
}
