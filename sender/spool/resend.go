package spool

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	// resendFolder lies in a section's folder. The user moves files there to have them sent.
	resendFolder = "resend"

	// resendAge keeps a file that is still being copied from being read.
	resendAge = 2 * time.Second

	// Rejected entries go into batches well within Datadog's limits.
	resendBatchEntries = 100
	resendBatchBytes   = 1_000_000
)

var errNotResendable = errors.New("it is neither a batch nor a .jsonl file of rejected entries")

// resend makes the files in a section's resend folder part of its spool. They then go
// out as any batch does: with the section's key and proxy, and with times that Datadog accepts.
func (v *visitor) resend(own *store, section Section) {
	dir := filepath.Join(own.folder.path, resendFolder)
	found := 0
	err := eachName(dir, func(name string) {
		path := filepath.Join(dir, name)
		info, err := os.Stat(path)
		if err == nil && time.Since(info.ModTime()).Abs() < resendAge {
			return
		}
		entries, err := own.takeIn(path)
		found += entries
		if err != nil && v.markReported(path) {
			section.Log.Warn("a file cannot be sent again, and is left alone", "file", path, "cause", err)
		}
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) && v.markReported(dir) {
		section.Log.Warn("the folder of files to send again cannot be read; let Fluent Bit's user read and write it", "cause", err)
	}
	if found > 0 {
		section.Log.Info("sending the logs in "+dir+" again", "entries", found)
		if err := own.scan(true); err != nil {
			section.Failed(err)
		}
	}
}

// takeIn moves a file's entries into the store's folder.
func (s *store) takeIn(path string) (entries int, err error) {
	item, isBatch := parseName(filepath.Base(path))
	if isBatch {
		if err := os.Rename(path, s.folder.file(item)); err != nil {
			return 0, err
		}
		return item.Entries(), nil
	}
	if !strings.HasSuffix(path, ".jsonl") {
		return 0, errNotResendable
	}
	batches, err := readRejected(path)
	if err != nil {
		return 0, err
	}
	var leases []Lease
	for _, b := range batches {
		lease, err := s.put(b)
		if err != nil {
			return 0, errors.Join(err, RemoveAll(leases))
		}
		leases = append(leases, lease)
	}
	// A file that stayed would be sent at each visit.
	if err := os.Remove(path); err != nil {
		return 0, errors.Join(err, RemoveAll(leases))
	}
	for _, lease := range leases {
		entries += lease.Entries()
		lease.Release()
	}
	return entries, nil
}

// readRejected returns the entries of a file like rejected.jsonl.
func readRejected(path string) (batches []Batch, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// The sender checks the times only in batches that have waited.
	sealed := time.Now().Add(-time.Hour)
	decoder := json.NewDecoder(file)
	for line := 1; ; line++ {
		var rejection Rejection
		err := decoder.Decode(&rejection)
		if errors.Is(err, io.EOF) {
			return batches, nil
		}
		entry := rejection.Entry
		if err != nil || len(entry) == 0 || entry[0] != '{' || len(entry) > resendBatchBytes {
			// The error may quote a record.
			return nil, fmt.Errorf("line %d is not a rejected entry of at most 1 MB", line)
		}
		last := len(batches) - 1
		if last < 0 || batches[last].Entries == resendBatchEntries || batches[last].JSONSize > resendBatchBytes {
			batches = append(batches, Batch{Body: []byte("[]"), Encoding: "none", Sealed: sealed.Add(time.Duration(line))})
			last++
		}
		batches[last].add(entry)
	}
}

// add appends an entry to an uncompressed batch.
func (b *Batch) add(entry []byte) {
	b.Body = b.Body[:len(b.Body)-1]
	if b.Entries > 0 {
		b.Body = append(b.Body, ',')
	}
	b.Body = append(b.Body, entry...)
	b.Body = append(b.Body, ']')
	b.Entries++
	b.JSONSize = len(b.Body)
}
