package main

import (
	"maps"
	"slices"
	"sync"
	"time"

	"datadoglogs/plugin/internal/host"
	"datadoglogs/sender"
	"datadoglogs/sender/spool"
)

// assignPause is between tries at a root that cannot be used, such as one that a
// process which is being replaced still holds, and at moving a merged section's batches.
const assignPause = time.Second

// spools gives each section its spool. Like all of Go's state, it outlives a hot reload.
var spools = registry{roots: map[string]*spool.Root{}}

type registry struct {
	mu      sync.Mutex
	roots   map[string]*spool.Root
	running []*pipeline
	changed bool // since the last assign

	// earlier are the pipelines of earlier configurations that may still be sending.
	// One that has a spool here has found no successor for it.
	earlier []*pipeline
}

func (r *registry) join(p *pipeline) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running, r.changed = append(r.running, p), true
}

// leave returns the pipeline's spool, if it has one.
func (r *registry) leave(p *pipeline) *spool.Spool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running = slices.DeleteFunc(r.running, func(other *pipeline) bool { return other == p })
	return p.spool
}

// bequeath keeps a pipeline over a reload. With a spool in memory it goes on
// sending until a successor takes that, as there may be none.
func (r *registry) bequeath(p *pipeline) {
	if r.leave(p); p.share == nil {
		p.sender.Retire()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.earlier = append(r.earlier, p)
}

// assign runs when all sections are known, since whose a spool is depends on them all.
func (r *registry) assign() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.changed || len(r.running) == 0 {
		return
	}
	r.changed = false
	r.inherit()

	byRoot := map[string][]*pipeline{}
	for _, p := range r.running {
		switch settings := p.settings.Spool; {
		case settings.Root != "":
			byRoot[settings.Root] = append(byRoot[settings.Root], p)
		case !settings.InMemory:
			p.log.Warn("storage.path cannot be read in this Fluent Bit, so there is no spool, and an outage may hold up other outputs; set spool_path")
		case p.spool == nil:
			p.share = budget.Join()
			p.attach(spool.InMemory(p.share))
		}
	}
	for _, path := range slices.Sorted(maps.Keys(r.roots)) {
		if byRoot[path] == nil {
			// With no claim, each folder that holds batches is reported.
			r.assignRoot(path, nil)
			r.roots[path].Close()
			delete(r.roots, path)
		}
	}
	for path, pipelines := range byRoot {
		if r.roots[path] == nil {
			r.roots[path] = spool.NewRoot(path)
		}
		r.assignRoot(path, pipelines)
	}
}

func (r *registry) assignRoot(path string, pipelines []*pipeline) {
	var claims []spool.Claim
	for _, p := range pipelines {
		claims = append(claims, spool.Claim{Identity: p.settings.Spool.Identity, Foreign: func(path string) {
			p.log.Warn("the spool's folder holds a file that is not the spool's, and is left alone", "file", path)
		}})
	}
	stores, orphans, err := r.roots[path].Assign(claims)
	if err != nil && len(pipelines) > 0 {
		pipelines[0].observer.SpoolFailed(err)
	}
	if slices.ContainsFunc(orphans, func(o spool.Orphan) bool { return o.Moving }) || err != nil && len(pipelines) > 0 {
		orphans = nil // the last try reports them
		time.AfterFunc(assignPause, func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			if !slices.ContainsFunc(pipelines, func(p *pipeline) bool { return !slices.Contains(r.running, p) }) {
				r.assignRoot(path, pipelines)
			}
		})
	}
	for i, store := range stores {
		pipelines[i].attach(store)
	}
	for _, orphan := range orphans {
		log := r.running[0].log.With("folder", orphan.Path)
		if orphan.Err != nil {
			log = log.With("cause", orphan.Err)
		} else {
			log = log.With("alias", orphan.Alias, "match", orphan.Match+orphan.MatchRegex)
		}
		log.Warn("a spool belongs to no section for certain, so its logs stay; to send them, move its files 2*.json* into a running section's folder, and reload or restart")
	}
}

func (p *pipeline) attach(store *spool.Spool) {
	isNew := p.spool == nil
	p.spool = store
	store.SetLimits(p.settings.Spool.Limits)
	p.sender.Attach(store)
	if isNew && store.Path() != "" {
		p.log.Info("logs that Datadog cannot take at once wait in " + store.Path())
	}
}

// inherit passes the spools in memory to their sections' successors.
func (r *registry) inherit() {
	r.earlier = slices.DeleteFunc(r.earlier, func(p *pipeline) bool {
		if !p.settings.Spool.Identity.Orphaned || !p.release() {
			return false
		}
		// What still hangs from before the last reload would pile up connections.
		p.sender.Close()
		return true
	})
	// Those of the last configuration take part even with nothing to pass on, so
	// that their successors are not taken for another's.
	candidates := slices.DeleteFunc(slices.Clone(r.earlier), func(p *pipeline) bool { return p.settings.Spool.Identity.Orphaned && p.share == nil })
	for i, successor := range spool.Successors(identities(candidates), identities(r.running)) {
		if candidates[i].settings.Spool.Identity.Orphaned = true; successor != spool.NoSuccessor {
			r.succeed(candidates[i], r.running[successor])
		}
	}
	for _, old := range candidates {
		if !old.release() {
			r.running[0].log.Warn("no section is for certain the successor of one whose logs wait in memory, so they go where they were meant to",
				"destination", old.settings.Destination(), "entries", old.spool.Stats().Entries)
		}
	}
}

func (r *registry) succeed(old, successor *pipeline) {
	if old.settings.Spool.Identity.Destination == successor.settings.Spool.Identity.Destination && old.settings.Destination() == successor.settings.Destination() {
		old.sender.Retire()
	} else {
		// What hangs at a wrong address or proxy should not wait out its timeout.
		old.sender.Close()
	}
	if old.share != nil {
		heir := successor
		if !successor.settings.Spool.InMemory || successor.spool != nil {
			// The successor has a spool of its own, so a second sender with its settings empties this one.
			heir = &pipeline{log: successor.log, settings: successor.settings, observer: successor.observer}
			heir.settings.Spool.Limits, heir.settings.Spool.Identity.Orphaned = old.settings.Spool.Limits, true
			heir.sender = sender.New(heir.settings.Sender, &heirObserver{observer: heir.observer})
			r.earlier, successor.heirs = append(r.earlier, heir), append(successor.heirs, heir)
		}
		heir.share = old.share
		heir.attach(old.spool)
		old.share, old.spool = nil, nil
	}
	for _, heir := range old.heirs {
		r.succeed(heir, successor)
	}
	old.heirs = nil
}

// release frees an earlier pipeline's spool in memory if that is empty, and reports whether it has none now.
func (p *pipeline) release() bool {
	if p.share != nil && p.spool.Stats().Entries == 0 {
		p.sender.Retire()
		p.share.Leave()
		p.share, p.spool = nil, nil
	}
	return p.share == nil
}

// register is called for each configuration. If none of the plugin's sections is
// running, the last configuration had none, and the earlier ones are orphans.
func (r *registry) register() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.running) > 0 {
		return
	}
	for _, p := range r.earlier {
		p.settings.Spool.Identity.Orphaned = true
	}
	for _, root := range r.roots {
		// The next sections hear of the orphans, and of any error.
		_, _, _ = root.Assign(nil)
	}
}

// hurry tells every sender of the exit, so that all use the same grace period.
func (r *registry) hurry(deadline time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range slices.Concat(r.running, r.earlier) {
		p.sender.Hurry(deadline)
	}
}

// exit gives the earlier pipelines the rest of the grace period.
func (r *registry) exit() {
	r.hurry(host.ExitDeadline())
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.earlier {
		if p.share == nil {
			p.spool = nil
		}
		p.finish(p.spool)
	}
}
