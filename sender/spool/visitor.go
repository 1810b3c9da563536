package spool

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"time"
)

const (
	// visitInterval is how soon a file to resend is found, and an orphan's gauge follows its folder.
	visitInterval = 5 * time.Second
	// retryInterval follows a failure, as while a process that is being replaced still holds the root.
	retryInterval = time.Second
)

// A visitor gives the folders of one root to the sections of one configuration.
type visitor struct {
	*assignment
	root    *root
	writers []Section

	own      map[string]Section // by the folder's name; nil until the root is open
	adopted  map[string]bool
	reported map[string]bool // the paths that a message has named
}

func (v *visitor) run() {
	v.reported = map[string]bool{}
	pause, again := v.visit()
	v.addOpening(-1)
	for again {
		select {
		case <-time.After(pause):
			pause, again = v.visit()
		case <-v.ctx.Done():
			return
		}
	}
}

func (v *visitor) visit() (pause time.Duration, again bool) {
	v.root.visiting.Lock()
	defer v.root.visiting.Unlock()
	if v.ctx.Err() != nil {
		return 0, false
	}
	names, err := v.open()
	if err != nil {
		v.reportFailure(err)
		// Whoever has had the root meanwhile may have changed any folder.
		v.own = nil
		return retryInterval, true
	}

	waiting, orphans := 0, 0
	for _, name := range names {
		if _, isOwn := v.own[name]; isOwn {
			continue
		}
		entries, isOrphan := v.adopt(name)
		waiting += entries
		if isOrphan {
			orphans += entries
		}
	}
	v.setOrphans(v.root.path, orphans)
	for name, section := range v.own {
		v.resend(v.root.store(name), section)
	}
	if len(v.writers) == 0 && waiting == 0 {
		v.root.release()
		return 0, false
	}
	return visitInterval, true
}

// open locks the root and gives each writer its folder. It returns the names of the folders that were there.
func (v *visitor) open() ([]string, error) {
	names, err := v.root.folderNames()
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	if err != nil || len(names) == 0 && len(v.writers) == 0 {
		return nil, err
	}
	if err := v.root.hold(); err != nil {
		return nil, err
	}
	if v.own != nil {
		return names, nil
	}
	v.own = map[string]Section{}
	v.adopted = map[string]bool{}
	for _, section := range v.writers {
		name := v.openOwn(section, names)
		v.own[name] = section
	}
	return names, nil
}

// openOwn passes over a folder that cannot be read, or that holds another's batches.
func (v *visitor) openOwn(section Section, existing []string) (name string) {
	for serial := 0; ; serial++ {
		name = section.storeName(serial)
		own := v.root.store(name)
		stored, err := readIdentity(own.folder.path)
		isNew := !slices.Contains(existing, name)
		isOurs := err == nil && stored == section.Identity || errors.Is(err, errNoRecord)
		if !isNew && (!isOurs || own.scan(true) != nil) {
			continue
		}
		own.folder.setIdentity(section.Identity, err == nil)
		// A full disk must not keep a spool from draining, so the next batch tries this again.
		own.listing.RLock()
		err = own.folder.create()
		own.listing.RUnlock()
		if err != nil {
			section.Failed(err)
		}
		section.Spool.attach(own, true)
		section.Log.Info("logs that Datadog cannot take at once wait in " + own.folder.path)
		v.reportForeign(own, section)
		return name
	}
}

// adopt gives a folder that no section writes to to its owner, and deletes it once it is
// empty. A folder that cannot be read counts as one entry.
func (v *visitor) adopt(name string) (entries int, isOrphan bool) {
	old := v.root.store(name)
	identity, err := v.identityOf(name)
	if err == nil {
		old.folder.setIdentity(identity, true)
		// What is sent again has the same owner as any log that waits in the folder.
		v.resend(old, v.Sections[0])
	}
	if !v.adopted[name] {
		if err := old.scan(true); err != nil {
			v.reportOrphan(old, Identity{}, err)
			return 1, true
		}
	}
	old.listing.Lock()
	entries = old.stats().Entries
	if entries == 0 {
		old.folder.removeIfUnused()
	}
	old.listing.Unlock()
	if entries == 0 || v.adopted[name] {
		return entries, false
	}

	owner := v.owner(identity)
	if err != nil || owner == nil {
		v.reportOrphan(old, identity, err)
		return entries, true
	}
	v.adopted[name] = true
	owner.Spool.attach(old, false)
	owner.Log.Info("sending the logs that wait in "+old.folder.path, "entries", entries)
	v.reportForeign(old, *owner)
	return entries, false
}

// identityOf goes by the folder's name where its record is lost.
func (v *visitor) identityOf(name string) (Identity, error) {
	identity, err := readIdentity(filepath.Join(v.root.path, name))
	if errors.Is(err, errNoRecord) {
		for _, candidate := range v.identities {
			if candidate.storeName(0) == name {
				return candidate, nil
			}
		}
	}
	return identity, err
}

// markReported notes that a message names a path.
func (v *visitor) markReported(path string) (isFirst bool) {
	known := v.reported[path]
	v.reported[path] = true
	return !known
}

func (v *visitor) reportFailure(err error) {
	if len(v.writers) > 0 {
		v.writers[0].Failed(err)
		return
	}
	if v.markReported(v.root.path) {
		v.Sections[0].Log.Warn("logs may wait in an earlier spool that cannot be opened now; let Fluent Bit's user read and write it, or stop the process that uses it",
			"folder", v.root.path, "cause", err)
	}
}

func (v *visitor) reportOrphan(old *store, identity Identity, err error) {
	if !v.markReported(old.folder.path) {
		return
	}
	log := v.logAbout(identity).With("folder", old.folder.path)
	const advice = "to send them, create the folder `resend` in a running section's folder, and move the files 2*.json* into it; see docs/spool.md"
	if err != nil {
		log.Warn("a folder of the spool cannot be read, so its logs stay; let Fluent Bit's user read and write it, or, "+advice, "cause", err)
		return
	}
	log.Warn("logs wait that no section owns, as none has their Match or their account; "+advice, "entries", old.stats().Entries)
}

func (v *visitor) reportForeign(s *store, section Section) {
	if path := s.folder.foreignFile(); path != "" && v.markReported(path) {
		section.Log.Warn("the spool's folder holds a file that is not the spool's, and is left alone", "file", path)
	}
}
