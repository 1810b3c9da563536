package spool

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
)

// An Identity says which section wrote some batches.
//
// A store's identity never changes. A section that is edited writes to a new
// store, so no series of edits can lead old batches to an unrelated account.
type Identity struct {
	Alias      string `json:"alias,omitempty"`
	Match      string `json:"match,omitempty"`
	MatchRegex string `json:"match_regex,omitempty"`
	// Position counts the earlier sections that have the same Match.
	Position int `json:"position,omitempty"`
	// Account is a digest of the intake's address and the key's value.
	Account string `json:"account"`
	// Destination is a digest of the address, the headers, and the key or the name of its file.
	Destination string `json:"destination"`
}

// storeName is the same for a section until it is edited. The serial number
// is 0 unless that name is taken.
func (i Identity) storeName(serial int) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %d %q %q %d", i.Alias, i.Match, i.MatchRegex, i.Position, i.Account, i.Destination, serial))
	return fmt.Sprint(folderPrefix, binary.BigEndian.Uint64(digest[:]))
}
