package spool

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"
)

const (
	rejectedFile, olderRejectedFile = "rejected.jsonl", "rejected.1.jsonl"

	// rejectedLimit bounds each of the two files.
	rejectedLimit = 5_000_000
)

// A Rejection is an entry that was given up, and why.
type Rejection struct {
	Time   time.Time       `json:"time"`
	Status int             `json:"status"`
	Reason string          `json:"reason"`
	Tag    string          `json:"tag,omitempty"`
	Entry  json.RawMessage `json:"entry"`
}

// Reject adds a line to the file of rejected entries, and returns its path. In
// memory there is no such file, and the path is empty.
func (s *Spool) Reject(rejection Rejection) (path string, err error) {
	own, _ := s.attached()
	if !s.onDisk {
		return "", nil
	}
	if own == nil {
		return "", ErrNotOpen
	}
	f := own.folder
	if err := f.create(); err != nil {
		return "", err
	}
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(rejection); err != nil {
		return "", err
	}

	f.rejecting.Lock()
	defer f.rejecting.Unlock()
	path = filepath.Join(f.path, rejectedFile)
	if info, err := os.Stat(path); err == nil && info.Size()+int64(line.Len()) > rejectedLimit {
		if err := os.Rename(path, filepath.Join(f.path, olderRejectedFile)); err != nil {
			return "", err
		}
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, fileMode)
	if err != nil {
		return "", err
	}
	_, err = file.Write(line.Bytes())
	return path, errors.Join(err, file.Sync(), file.Close())
}
