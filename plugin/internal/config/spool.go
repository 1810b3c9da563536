package config

import (
	"crypto/sha256"
	"fmt"
	"math"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"

	"datadoglogs/sender"
	"datadoglogs/sender/spool"
)

const (
	// The dot keeps Fluent Bit from taking the folder's files for chunks.
	defaultSpoolFolder = ".datadog_logs"
	defaultSpoolLimit  = 1_000_000_000

	// leastSpoolLimit holds a few batches. A smaller number most likely lacks its unit.
	leastSpoolLimit = 100_000
)

// Spool says where a section's batches wait.
type Spool struct {
	Root     string // empty if they wait in memory, or not at all
	InMemory bool
	Limits   spool.Limits
	Identity spool.Identity
}

func (r *reader) spool(section Section, destination *sender.Config) Spool {
	s := Spool{Identity: r.identity(destination)}
	storage := absolute(serviceValue(section, "storage.path"))
	if s.Root = absolute(r.text("spool_path", "")); storage != "" && (s.Root == "" || s.Root == storage) {
		s.Root = filepath.Join(storage, defaultSpoolFolder)
	}
	// A chunk that may be on disk is never acknowledged from memory.
	s.InMemory = s.Root == "" && !section.Partial

	s.Limits.Bytes = r.size("spool_limit")
	if s.Limits.Bytes < leastSpoolLimit && r.text("spool_limit", "") != "" {
		r.fail("spool_limit", "write a size of 100K or more, such as 500M or 2G")
	}
	// In memory, Fluent Bit ignores this key too.
	if bound := r.size("storage.total_limit_size"); bound > 0 && s.Root != "" {
		if s.Limits.Bytes > 0 {
			r.fail("spool_limit", "storage.total_limit_size bounds the spool too; keep that to drop the oldest logs when it is full, or spool_limit to lose none")
		}
		s.Limits = spool.Limits{Bytes: bound, DropOldest: true}
	}
	if s.Limits.Bytes == 0 && s.Root != "" {
		s.Limits.Bytes = defaultSpoolLimit
	}
	return s
}

// identity holds a digest of the key, from which the key cannot be had. Of a key
// that may be rotated, it holds the file's name.
func (r *reader) identity(destination *sender.Config) spool.Identity {
	key := r.text("apikey_file", destination.APIKey())
	digest := sha256.Sum256(fmt.Appendf(nil, "%s\n%s\n%q", destination.URL, key, destination.Header))
	return spool.Identity{
		Alias: r.text("alias", ""), Match: r.text("match", ""), MatchRegex: r.text("match_regex", ""),
		Destination: fmt.Sprintf("%x", digest[:12]),
	}
}

// size reads bytes as Fluent Bit does, with K, M and G as powers of 1,000. It is 0 for none.
func (r *reader) size(key string) int64 {
	typed := r.text(key, "0")
	if on, isBoolean := booleans[strings.ToLower(typed)]; isBoolean && !on {
		return 0
	}
	size, err := humanize.ParseBytes(typed)
	// A comma may be meant as a decimal point, and would be dropped.
	if err != nil || size > math.MaxInt64 || strings.Contains(typed, ",") {
		r.fail(key, "%q is not a size; write one like 500M or 1.5G", typed)
		return leastSpoolLimit
	}
	return int64(size)
}

// serviceValue is a key of [SERVICE] as Fluent Bit takes it: the last, with any quotes.
func serviceValue(section Section, key string) string { return lastValue(section.Service, key) }

func lastValue(settings []Setting, key string) (value string) {
	for _, setting := range settings {
		if strings.EqualFold(setting.Key, key) {
			value = setting.Value
		}
	}
	return value
}

func absolute(path string) string {
	if whole, err := filepath.Abs(path); path != "" && err == nil {
		return whole
	}
	return path
}
