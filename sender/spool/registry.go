package spool

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
)

// DefaultRoot is the root's name under Fluent Bit's storage.path. The dot keeps
// Fluent Bit from taking its files for chunks.
const DefaultRoot = ".datadog_logs"

// NoOwner stands for no section.
const NoOwner = -1

// A Registry knows all stores of the process. It outlives a hot reload.
type Registry struct {
	// Owner returns the index of the section that sends a store's batches, or NoOwner.
	Owner func(waiting Identity, sections []Identity) int
	// NewBudget is called for each store in memory.
	NewBudget func() Budget

	mu       sync.Mutex // never held while the disk is used
	inMemory map[string]*store
	roots    map[string]*root // by their paths, with links resolved
	cancel   context.CancelFunc
}

// A Section is a running output. No two have the same Identity.
type Section struct {
	Identity
	Root  string // where it writes; empty for memory
	Spool *Spool
	Log   *slog.Logger
	// Failed is told, again and again, why the section's root cannot be used.
	Failed func(error)
}

// NewSpool makes the Spool for a Section with this root. It has no store until Assign.
func NewSpool(root string, limits Limits) *Spool {
	return &Spool{limits: limits, onDisk: root != "", wake: make(chan struct{}, 1)}
}

// A Configuration is all that decides whose the stores are.
type Configuration struct {
	Sections []Section // at least one
	// Roots may hold batches from earlier starts, beside the sections' own roots.
	Roots []string
	// Storage is Fluent Bit's storage.path, if it has one.
	Storage string
	// Orphaned is told the number of entries that no section owns, by one goroutine at a time.
	Orphaned func(entries int)
}

// Assign gives the sections their stores, and keeps doing so until Stop. It never
// waits for a disk: each root has a goroutine of its own.
func (r *Registry) Assign(c Configuration) {
	r.Stop()
	ctx, cancel := context.WithCancel(context.Background())
	a := &assignment{Configuration: c, registry: r, ctx: ctx, orphans: map[string]int{}}
	for _, section := range c.Sections {
		a.identities = append(a.identities, section.Identity)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.cancel = cancel
	r.assignMemory(a)
	a.addOpening(1)
	go func() {
		defer a.addOpening(-1)
		for path, writers := range r.rootsOf(c) {
			a.addOpening(1)
			go (&visitor{assignment: a, root: r.root(path), writers: writers}).run()
		}
		go a.watchStrayRoots()
	}()
}

// Stop ends the last assignment. The stores stay.
func (r *Registry) Stop() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cancel != nil {
		r.cancel()
	}
}

// Close is Stop, and lets other processes use the roots.
func (r *Registry) Close() {
	r.Stop()
	r.mu.Lock()
	roots := r.roots
	r.roots = nil
	r.mu.Unlock()
	for _, each := range roots {
		each.visiting.Lock()
		each.release()
		each.visiting.Unlock()
	}
}

// InMemory counts the entries that an exit would lose, whoever owns them.
func (r *Registry) InMemory() (entries int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, each := range r.inMemory {
		entries += each.stats().Entries
	}
	return entries
}

func (r *Registry) assignMemory(a *assignment) {
	stores := map[string]*store{}
	for _, section := range a.Sections {
		if section.Root != "" {
			continue
		}
		name := section.storeName(0)
		own := r.inMemory[name]
		if own == nil {
			own = newMemoryStore(section.Identity, r.NewBudget())
		}
		own.memory.setExempt(section.Spool.limits.Bytes > 0)
		section.Spool.attach(own, true)
		stores[name] = own
	}

	orphans := 0
	for name, old := range r.inMemory {
		if stores[name] != nil {
			continue
		}
		entries := old.stats().Entries
		if entries == 0 {
			old.memory.budget.Leave()
			continue
		}
		stores[name] = old
		if owner := a.owner(old.memory.identity); owner != nil {
			owner.Spool.attach(old, false)
			continue
		}
		orphans += entries
		a.logAbout(old.memory.identity).Warn(
			"logs wait in memory that no section owns, and an exit would lose them; to send them, reload with a section that has their Match or their account",
			"entries", entries)
	}
	r.inMemory = stores
	a.setOrphans("", orphans)
}

// rootsOf returns each root that may hold batches, with the sections that write to it.
func (r *Registry) rootsOf(c Configuration) map[string][]Section {
	roots := map[string][]Section{}
	r.mu.Lock()
	for path := range r.roots {
		roots[path] = nil
	}
	r.mu.Unlock()
	for _, path := range c.Roots {
		roots[resolve(path)] = nil
	}
	for _, section := range c.Sections {
		if section.Root == "" {
			continue
		}
		path := resolve(section.Root)
		if isSameFolder(path, c.Storage) {
			// Fluent Bit would take the batches there for damaged chunks, and may delete them.
			roots[path] = nil
			path = filepath.Join(path, DefaultRoot)
		}
		roots[path] = append(roots[path], section)
	}
	return roots
}

func (r *Registry) root(path string) *root {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.roots == nil {
		r.roots = map[string]*root{}
	}
	if r.roots[path] == nil {
		r.roots[path] = newRoot(path)
	}
	return r.roots[path]
}

// resolve follows the links in as much of a path as exists, so that one root has one name.
func resolve(path string) string {
	resolved, err := filepath.EvalSymlinks(path)
	if err == nil {
		return resolved
	}
	parent := filepath.Dir(path)
	if parent == path {
		return path
	}
	return filepath.Join(resolve(parent), filepath.Base(path))
}

func isSameFolder(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return a == b || firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// An assignment is one call of Assign.
type assignment struct {
	Configuration
	registry   *Registry
	ctx        context.Context
	identities []Identity

	mu      sync.Mutex
	orphans map[string]int // entries, by root
}

// owner is nil if no section owns the batches.
func (a *assignment) owner(waiting Identity) *Section {
	index := a.registry.Owner(waiting, a.identities)
	if index == NoOwner {
		return nil
	}
	return &a.Sections[index]
}

func (a *assignment) addOpening(places int) {
	for _, section := range a.Sections {
		section.Spool.addOpening(places)
	}
}

func (a *assignment) setOrphans(root string, entries int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.orphans[root] = entries
	total := 0
	for _, count := range a.orphans {
		total += count
	}
	a.Orphaned(total)
}

// logAbout is for a store that belongs to no section.
func (a *assignment) logAbout(waiting Identity) *slog.Logger {
	log := a.Sections[0].Log
	for _, attr := range [][2]string{{"alias", waiting.Alias}, {"match", waiting.Match}, {"match_regex", waiting.MatchRegex}} {
		if attr[1] != "" {
			log = log.With(attr[0], attr[1])
		}
	}
	return log
}
