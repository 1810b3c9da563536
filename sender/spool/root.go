package spool

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
)

// Version is that of the format on disk.
const Version = 1

const (
	// The dot keeps Fluent Bit from taking the file for a chunk, wherever the root lies.
	lockFile     = ".lock"
	folderPrefix = "section-"
	recordFile   = "section.json"
)

// ErrLocked means that another process uses the root.
var ErrLocked = errors.New("another process uses the spool")

// A record says whose batches a folder holds.
type record struct {
	Version int `json:"version"`
	Identity
}

// A Root holds a folder for each section. One process uses it at a time, and one goroutine.
type Root struct {
	path   string
	lock   *flock.Flock
	spools map[string]*Spool // by path, so that a section and its successor share leases

	// contended is set while another process has the root. Its sections need not be ours.
	contended bool
}

// NewRoot touches nothing until Assign.
func NewRoot(path string) *Root {
	return &Root{path: path, lock: flock.New(filepath.Join(path, lockFile), flock.SetPermissions(fileMode)), spools: map[string]*Spool{}}
}

// A Claim is a section's request for a spool.
type Claim struct {
	Identity
	// Foreign is told of the first file in the folder that is not the spool's.
	Foreign func(path string)
}

// An Orphan is a folder of batches that no present section may send.
type Orphan struct {
	Path string
	Identity
	Err    error // why its record cannot be read
	Moving bool  // to another section, but some batches are in flight; a later Assign moves them
}

// Assign returns a spool for each claim: the one that the section had, or a new
// one. It reads no batch. After an error it may be called again.
func (r *Root) Assign(claims []Claim) (spools []*Spool, orphans []Orphan, err error) {
	if err := os.MkdirAll(r.path, folderMode); err != nil {
		return nil, nil, err
	}
	if locked, err := r.lock.TryLock(); err != nil {
		return nil, nil, err
	} else if !locked {
		r.contended = true
		return nil, nil, fmt.Errorf("%w in %s", ErrLocked, r.path)
	}
	known, orphans, err := r.readRecords()
	if err != nil {
		return nil, nil, err
	}
	var earlier, present []Identity
	for _, s := range known {
		identity := s.folder.record.Identity
		identity.Orphaned = identity.Orphaned || r.contended
		earlier = append(earlier, identity)
	}
	for _, claim := range claims {
		present = append(present, claim.Identity)
	}

	spools = make([]*Spool, len(claims))
	successors := Successors(earlier, present)
	for i, successor := range successors {
		if successor != NoSuccessor {
			spools[successor] = known[i]
		}
	}
	for i, claim := range claims {
		if spools[i] == nil {
			spools[i] = r.spoolAt(filepath.Join(r.path, fmt.Sprint(folderPrefix, rand.Uint32())))
		}
		spools[i].setIdentity(claim.Identity)
		spools[i].folder.watch(claim.Foreign)
	}
	for i, s := range known {
		if successors[i] != NoSuccessor {
			continue
		}
		orphan := Orphan{Path: s.Path(), Identity: earlier[i]}
		orphan.Orphaned = true
		s.setIdentity(orphan.Identity)
		if heir := heirOf(orphan.Identity, present); heir != NoSuccessor {
			orphan.Moving = s.moveTo(spools[heir])
		}
		orphans = append(orphans, orphan)
	}
	for _, s := range spools {
		s.Rewind()
	}
	r.contended = false
	return spools, slices.DeleteFunc(orphans, func(o Orphan) bool { return !r.keep(o.Path) }), nil
}

// moveTo leaves what it cannot move, and what a retired sender still has in flight.
func (s *Spool) moveTo(other *Spool) (inFlight bool) {
	s.changing.Lock()
	defer s.changing.Unlock()
	_ = s.store.list(func(item Item) {
		s.mu.Lock()
		_, leased := s.leased[item]
		s.mu.Unlock()
		if inFlight = inFlight || leased; !leased {
			_ = os.Rename(s.folder.file(item), other.folder.file(item))
		}
	})
	return inFlight
}

func (r *Root) readRecords() (known []*Spool, unreadable []Orphan, err error) {
	children, err := os.ReadDir(r.path)
	for _, child := range children {
		if !child.IsDir() || !strings.HasPrefix(child.Name(), folderPrefix) {
			continue
		}
		s := r.spoolAt(filepath.Join(r.path, child.Name()))
		if err := s.folder.readRecord(); err != nil {
			unreadable = append(unreadable, Orphan{Path: s.Path(), Err: err})
		} else {
			known = append(known, s)
		}
	}
	return known, unreadable, err
}

func (r *Root) spoolAt(path string) *Spool {
	if r.spools[path] == nil {
		f := &folder{path: path, undeletable: map[Item]bool{}}
		r.spools[path] = newSpool(f)
		r.spools[path].folder = f
	}
	return r.spools[path]
}

// keep reports whether an orphan holds batches, and deletes one that holds nothing at all.
func (r *Root) keep(path string) (hasBatches bool) {
	empty := true
	err := eachName(path, func(name string) {
		empty = empty && name == recordFile
		hasBatches = hasBatches || !slices.Contains(ownFiles, name)
	})
	if empty && err == nil {
		// One that stays is tried again at the next start.
		_ = os.RemoveAll(path)
		delete(r.spools, path)
	}
	return hasBatches || err != nil
}

// Close lets another process use the root.
func (r *Root) Close() { _ = r.lock.Close() }

func (f *folder) readRecord() error {
	content, err := os.ReadFile(filepath.Join(f.path, recordFile))
	var stored record
	if err == nil {
		err = json.Unmarshal(content, &stored)
	}
	if err == nil && stored.Version != Version {
		err = fmt.Errorf("it has format version %d, and this release reads %d", stored.Version, Version)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.record = stored
	return err
}

// setIdentity leaves a record that cannot be written to the next batch, so that a
// full disk does not keep a spool from draining.
func (s *Spool) setIdentity(identity Identity) {
	s.changing.RLock()
	defer s.changing.RUnlock()
	f := s.folder
	f.mu.Lock()
	f.unsaved = f.record != record{Version, identity}
	f.record = record{Version, identity}
	unsaved := f.unsaved
	f.mu.Unlock()
	if unsaved {
		_ = f.create()
	}
}

// create makes the folder, if it is missing, and writes its record.
func (f *folder) create() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	content, err := json.Marshal(f.record)
	if err = errors.Join(err, os.MkdirAll(f.path, folderMode)); err == nil {
		err = f.writeFile(recordFile, append(content, '\n'))
	}
	f.unsaved = err != nil
	return err
}

func (f *folder) watch(foreign func(path string)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.foreign = foreign
}
