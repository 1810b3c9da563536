package spool

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Version is that of the format on disk.
const Version = 1

const recordFile = "section.json"

// errNoRecord means that a folder's record is missing or torn, as after a power loss.
var errNoRecord = errors.New(recordFile + " is missing or damaged")

// A record says whose batches a folder holds.
type record struct {
	Version int `json:"version"`
	Identity
}

func readIdentity(folderPath string) (Identity, error) {
	content, err := os.ReadFile(filepath.Join(folderPath, recordFile))
	if errors.Is(err, fs.ErrNotExist) {
		return Identity{}, errNoRecord
	}
	if err != nil {
		return Identity{}, err
	}
	var stored record
	if json.Unmarshal(content, &stored) != nil {
		return Identity{}, errNoRecord
	}
	if stored.Version != Version {
		return Identity{}, fmt.Errorf("it has format version %d, and this release reads %d", stored.Version, Version)
	}
	// Release 0.2.0 wrote no account. Its destination is the same digest for a section
	// with no header and no key file, and otherwise equals no account.
	stored.Account = cmp.Or(stored.Account, stored.Destination)
	return stored.Identity, nil
}

func (i Identity) record() []byte {
	content, _ := json.Marshal(record{Version, i}) // strings and numbers cannot fail
	return append(content, '\n')
}
