package spool

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// strayInterval is longer than visitInterval, as each look takes another process's lock for a moment.
const strayInterval = time.Minute

// watchStrayRoots counts as orphans the logs beside an input's DB that has since been renamed
// or removed. They are not sent, as they may be those of another process that is stopped.
func (a *assignment) watchStrayRoots() {
	reported := map[string]bool{}
	for paths := a.strayRoots(); len(paths) > 0; {
		for _, path := range paths {
			entries := entriesIfUnused(path)
			a.setOrphans(path, entries)
			if entries > 0 && !reported[path] {
				reported[path] = true
				a.Sections[0].Log.Warn("logs wait beside a DB that no input has any more; unless they are another Fluent Bit's, set spool_path to their folder",
					"folder", path, "entries", entries)
			}
		}
		select {
		case <-time.After(strayInterval):
		case <-a.ctx.Done():
			return
		}
	}
}

func (a *assignment) strayRoots() (paths []string) {
	known := a.registry.rootsOf(a.Configuration)
	for _, root := range a.Roots {
		children, _ := os.ReadDir(filepath.Dir(root)) // the visitor reports a folder that cannot be read
		for _, child := range children {
			if !strings.HasPrefix(child.Name(), DefaultRoot+"-") {
				continue
			}
			path := resolve(filepath.Join(filepath.Dir(root), child.Name()))
			if _, isKnown := known[path]; !isKnown && !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// entriesIfUnused is 0 for a root that a process holds, or that is gone.
func entriesIfUnused(path string) (entries int) {
	r := newRoot(path)
	names, _ := r.folderNames()
	if len(names) == 0 || r.hold() != nil {
		return 0
	}
	r.release()
	for _, name := range names {
		_ = eachName(filepath.Join(path, name), func(name string) {
			if item, isBatch := parseName(name); isBatch {
				entries += item.Entries()
			}
		})
	}
	return entries
}
