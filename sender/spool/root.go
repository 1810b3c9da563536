package spool

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

const (
	// The dot keeps Fluent Bit from taking the file for a chunk, wherever the root lies.
	lockFile     = ".lock"
	folderPrefix = "section-"

	// maxOpenFiles leaves descriptors to Fluent Bit, and lets that many writes share the disk's syncs.
	maxOpenFiles = 8
)

// ErrLocked means that another process uses the root.
var ErrLocked = errors.New("another process uses the spool")

// A root is a folder that holds a folder for each store. One process uses it at a time.
type root struct {
	path      string
	openFiles chan struct{} // holds a token for each batch's file that is open

	locking sync.Mutex
	lock    *flock.Flock

	// visiting is held while the folders are given to sections, and guards stores.
	visiting sync.Mutex
	stores   map[string]*store // by the folder's name
}

func newRoot(path string) *root {
	return &root{
		path:      path,
		openFiles: make(chan struct{}, maxOpenFiles),
		lock:      flock.New(filepath.Join(path, lockFile), flock.SetPermissions(fileMode)),
		stores:    map[string]*store{},
	}
}

// FirstUse tells when a root was first locked. Nothing writes to that file afterwards.
func FirstUse(root string) (at time.Time, found bool) {
	if root == "" {
		return at, false
	}
	info, err := os.Stat(filepath.Join(root, lockFile))
	if err != nil {
		return at, false
	}
	return info.ModTime(), true
}

// hold makes sure that this process has the root. If someone deletes the root,
// the lock goes with it, so this comes before each write and listing.
func (r *root) hold() error {
	r.locking.Lock()
	defer r.locking.Unlock()
	if r.lock.Locked() && r.lockIsInPlace() {
		return nil
	}
	_ = r.lock.Unlock()
	if err := os.MkdirAll(r.path, folderMode); err != nil {
		return err
	}
	locked, err := r.lock.TryLock()
	if err == nil && !locked {
		return fmt.Errorf("%w in %s", ErrLocked, r.path)
	}
	return err
}

func (r *root) lockIsInPlace() bool {
	held, heldErr := r.lock.Stat()
	named, namedErr := os.Stat(r.lock.Path())
	return heldErr == nil && namedErr == nil && os.SameFile(held, named)
}

// release lets another process use the root.
func (r *root) release() {
	r.locking.Lock()
	defer r.locking.Unlock()
	_ = r.lock.Unlock()
}

// folderNames reads no batch, and needs no lock.
func (r *root) folderNames() (names []string, err error) {
	children, err := os.ReadDir(r.path)
	for _, child := range children {
		if child.IsDir() && strings.HasPrefix(child.Name(), folderPrefix) {
			names = append(names, child.Name())
		}
	}
	return names, err
}

func (r *root) store(name string) *store {
	if r.stores[name] == nil {
		f := &folder{root: r, path: filepath.Join(r.path, name), undeletable: map[Item]bool{}}
		r.stores[name] = newStore(f)
		r.stores[name].folder = f
	}
	return r.stores[name]
}
