package spool

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
)

const (
	// Logs may hold secrets, so only the owner reads them.
	fileMode, folderMode = 0o600, 0o700

	damagedFolder = "damaged"
	blockSize     = 4096

	// The spool leaves a twentieth of a disk free, and at most this much.
	maxReserve = 256_000_000
)

// ownFiles lie in a folder beside its batches.
var ownFiles = []string{recordFile, rejectedFile, olderRejectedFile, damagedFolder, resendFolder}

// A folder stores each batch as a file.
type folder struct {
	root *root
	path string

	mu          sync.Mutex
	identity    Identity
	saved       bool          // the identity is on disk
	foreign     string        // a file that is not the spool's, if the last listing met one
	undeletable map[Item]bool // settled, so never listed again

	rejecting sync.Mutex
}

func (f *folder) file(item Item) string { return filepath.Join(f.path, item.name()) }

// cost counts whole blocks, as small batches would otherwise pass the limit many times over.
func (f *folder) cost(item Item) int64 {
	return (int64(item.size) + blockSize - 1) / blockSize * blockSize
}

func (f *folder) setIdentity(identity Identity, saved bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.identity = identity
	f.saved = saved
}

// create makes the folder and its record, unless they are there. Someone may have
// deleted them to free the disk.
func (f *folder) create() error {
	if err := f.root.hold(); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, err := os.Stat(filepath.Join(f.path, recordFile)); err == nil && f.saved {
		return nil
	}
	err := os.MkdirAll(f.path, folderMode)
	if err == nil {
		err = f.writeFile(recordFile, f.identity.record())
	}
	f.saved = err == nil
	return err
}

func (f *folder) write(item Item, body []byte, useReserve bool) error {
	if err := f.create(); err != nil {
		return err
	}
	var disk unix.Statfs_t
	if err := unix.Statfs(f.path, &disk); err != nil {
		return err
	}
	reserve := min(int64(disk.Blocks)*disk.Bsize/20, maxReserve)
	free := int64(disk.Bavail) * disk.Bsize
	// A ramfs, or a tmpfs with no size, reports no blocks at all.
	if !useReserve && disk.Blocks > 0 && free-f.cost(item) < reserve {
		return fmt.Errorf("the disk of %s is full, but for a reserve of %d MB", f.path, reserve/1e6)
	}
	f.root.openFiles <- struct{}{}
	defer func() { <-f.root.openFiles }()
	return f.writeFile(item.name(), body)
}

// writeFile returns once the file would outlast a power cut, as the chunk that
// it stands in for may have.
func (f *folder) writeFile(name string, content []byte) error {
	path := filepath.Join(f.path, name)
	if err := renameio.WriteFile(path, content, fileMode, renameio.WithTempDir(f.path)); err != nil {
		return err
	}
	// Some file systems cannot sync a folder. The file is in place either way.
	if dir, err := os.Open(f.path); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
	return nil
}

func (f *folder) read(item Item) ([]byte, error) {
	f.root.openFiles <- struct{}{}
	defer func() { <-f.root.openFiles }()
	file, err := os.Open(f.file(item))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrDamaged
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	// One byte more shows a file that has grown.
	body := make([]byte, item.size+1)
	size, err := io.ReadFull(file, body)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = nil
	}
	return body[:size], err
}

func (f *folder) remove(item Item) error {
	err := os.Remove(f.file(item))
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	f.ignore(item)
	return err
}

func (f *folder) ignore(item Item) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.undeletable[item] = true
}

func (f *folder) quarantine(item Item) string {
	aside := filepath.Join(f.path, damagedFolder, item.name())
	_ = os.Mkdir(filepath.Dir(aside), folderMode) // the rename shows a failure
	switch err := os.Rename(f.file(item), aside); {
	case err == nil:
		return "it is now " + aside
	case errors.Is(err, fs.ErrNotExist):
		return f.file(item) + " is missing"
	default:
		f.ignore(item)
		return f.file(item)
	}
}

// list also clears away the files that a crash left half written. Their chunks
// were never acknowledged. No write runs meanwhile.
func (f *folder) list(each func(Item)) error {
	if err := f.root.hold(); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.foreign = ""
	err := eachName(f.path, func(name string) {
		item, isBatch := parseName(name)
		switch {
		case isBatch && !f.undeletable[item]:
			each(item)
		case isBatch || slices.Contains(ownFiles, name):
		case isTemporary(name):
			_ = os.Remove(filepath.Join(f.path, name))
		default:
			f.foreign = filepath.Join(f.path, name)
		}
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (f *folder) foreignFile() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.foreign
}

// removeIfUnused deletes a folder that holds nothing but its record. No write runs meanwhile.
func (f *folder) removeIfUnused() {
	unused := true
	err := eachName(f.path, func(name string) { unused = unused && name == recordFile })
	if unused && err == nil {
		// One that stays is tried again at the next visit.
		_ = os.RemoveAll(f.path)
	}
}

// isTemporary knows renameio's names: a dot, the final name, and a number.
func isTemporary(name string) bool {
	final, hidden := strings.CutPrefix(strings.TrimRight(name, "0123456789"), ".")
	_, isBatch := parseName(final)
	return hidden && (isBatch || final == recordFile)
}

// eachName reads a folder in pieces, so that memory does not grow with it.
func eachName(path string, each func(name string)) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	for {
		names, err := dir.Readdirnames(256)
		for _, name := range names {
			each(name)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
