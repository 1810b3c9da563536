package main

import (
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"datadoglogs/plugin/internal/config"
	"datadoglogs/plugin/internal/entry/platform"
	"datadoglogs/sender"
	"datadoglogs/sender/spool"
)

// process is what all instances share. Like all of Go's state, it outlives a hot reload.
var process = processState{
	spools:           spool.Registry{Owner: owner, NewBudget: func() spool.Budget { return budget.Join() }},
	annotationCaches: map[string]*platform.AnnotationCache{},
}

type processState struct {
	spools spool.Registry

	mu               sync.Mutex
	running          []*pipeline
	assigned         bool                                 // the running ones have their spools
	retired          []retiredSender                      // from before a reload, with requests in flight
	previous         []config.Config                      // the settings of the last configuration
	lost             int                                  // entries in memory that an exit has reported
	annotationCaches map[string]*platform.AnnotationCache // by the spool's root
}

type retiredSender struct {
	*sender.Sender
	settings config.Config
}

// register is called for each configuration, while the last one is still running.
func (s *processState) register() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.running) == 0 {
		s.previous = nil
	}
}

func (s *processState) join(p *pipeline) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running = append(s.running, p)
	s.assigned = false
}

func (s *processState) leave(p *pipeline) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running = slices.DeleteFunc(s.running, func(other *pipeline) bool { return other == p })
	if len(s.running) == 0 {
		s.spools.Stop()
	}
}

// run is called when all sections are known, since whose a spool is depends on them all.
func (s *processState) run() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.assigned || len(s.running) == 0 {
		return
	}
	s.assigned = true
	s.lost = 0
	descriptors.setOutputs(len(s.running))
	s.assignSpools()

	for _, old := range s.retired {
		// What hangs at a wrong address or proxy should not wait out its timeout.
		if !slices.ContainsFunc(s.previous, old.settings.SendsLike) {
			old.Abort()
		}
	}
}

// updateAccount gives a section a new folder for its new key. It keeps the old one, by its Match.
func (s *processState) updateAccount(p *pipeline) {
	key := p.settings.Sender.APIKey()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.assigned && slices.Contains(s.running, p) {
		p.settings.Spool.Identity.Account = config.Account(p.settings.Sender.URL, key)
		s.assignSpools()
	}
}

func (s *processState) assignSpools() {
	s.previous = nil
	for _, p := range s.running {
		s.previous = append(s.previous, p.settings)
	}
	first := s.running[0]
	c := spool.Configuration{Roots: first.settings.Spool.Defaults, Storage: first.settings.Spool.Storage, Orphaned: first.observer.Orphaned}
	for i, identity := range identities(s.previous) {
		p := s.running[i]
		c.Sections = append(c.Sections, spool.Section{Identity: identity, Root: p.settings.Spool.Root, Spool: p.spool, Log: p.log, Failed: p.observer.SpoolFailed})
	}
	s.spools.Assign(c)
}

func identities(settings []config.Config) (all []spool.Identity) {
	for _, each := range settings {
		all = append(all, each.Spool.Identity)
	}
	return withPositions(all)
}

// annotationCacheIn keeps pods' annotations beside a spool, or in memory alone if the root is empty.
func (s *processState) annotationCacheIn(root string) *platform.AnnotationCache {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.annotationCaches[root] == nil {
		path := ""
		if root != "" {
			path = filepath.Join(root, ".annotations.json")
		}
		s.annotationCaches[root] = platform.NewAnnotationCache(path)
	}
	return s.annotationCaches[root]
}

func (s *processState) lastSettings() []config.Config {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.previous
}

// retire lets a sender finish its requests while its successor runs.
func (s *processState) retire(p *pipeline) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.retired = append(s.retired, retiredSender{p.sender, p.settings})
	done := p.sender.Retire()
	go func() {
		<-done
		s.mu.Lock()
		defer s.mu.Unlock()
		s.retired = slices.DeleteFunc(s.retired, func(old retiredSender) bool { return old.Sender == p.sender })
	}()
}

// beginExit tells every sender of the exit, so that all use the same grace period.
func (s *processState) beginExit(deadline time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.running {
		p.setImmediate(true)
		p.sender.BeginExit(deadline)
	}
	for _, old := range s.retired {
		old.BeginExit(deadline)
	}
}

func (s *processState) noteLost(entries int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lost += entries
}

// exit reports the entries in memory that no section has: they are orphans, or a reload has failed.
func (s *processState) exit(log *slog.Logger) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if orphans := s.spools.InMemory() - s.lost; orphans > 0 {
		s.lost += orphans
		log.Error("stopped with entries in memory that no section owned, which are lost; set spool_path to keep them on disk", "entries", orphans)
	}
}
