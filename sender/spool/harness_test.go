package spool

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var (
	epoch = time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)

	shop           = Identity{Match: "shop.*", Account: "1", Destination: "1"}
	shopWithNewKey = Identity{Match: "shop.*", Account: "2", Destination: "2"}
	pay            = Identity{Match: "pay.*", Account: "3", Destination: "3"}
)

func batchOf(n int) Batch {
	body := fmt.Appendf(nil, `[{"n":%d}]`, n)
	return Batch{Body: body, Encoding: "none", Entries: 1, JSONSize: len(body), Sealed: epoch.Add(time.Duration(n))}
}

// inRoot runs a test on a fake clock.
func inRoot(t *testing.T, test func(t *testing.T, root string)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, filepath.Join(t.TempDir(), "spool")) })
}

// A process is a Registry that gives batches to the section with their Match.
type process struct {
	Registry
	limits   Limits
	defaults []string
	storage  string

	seen     sync.Mutex
	log      strings.Builder
	orphaned int
}

type unlimited struct{}

func (unlimited) Size() int  { return 1e9 }
func (unlimited) Limit() int { return 1e9 }
func (unlimited) Hold(int)   {}
func (unlimited) Leave()     {}

func newProcess(t *testing.T) *process {
	t.Helper()
	p := &process{limits: Limits{Bytes: 1e12}}
	p.NewBudget = func() Budget { return unlimited{} }
	p.Owner = func(waiting Identity, sections []Identity) int {
		return slices.IndexFunc(sections, func(section Identity) bool { return section.Match == waiting.Match })
	}
	t.Cleanup(p.Close)
	return p
}

// start is a start or a reload. An empty root is memory.
func (p *process) start(root string, identities ...Identity) (spools []*Spool) {
	log := slog.New(slog.NewTextHandler(p, nil))
	c := Configuration{Roots: p.defaults, Storage: p.storage, Orphaned: func(entries int) {
		p.seen.Lock()
		defer p.seen.Unlock()
		p.orphaned = entries
	}}
	for _, identity := range identities {
		s := NewSpool(root, p.limits)
		spools = append(spools, s)
		c.Sections = append(c.Sections, Section{Identity: identity, Root: root, Spool: s, Log: log, Failed: func(err error) { log.Error(err.Error()) }})
	}
	p.Assign(c)
	synctest.Wait()
	return spools
}

func (p *process) Write(line []byte) (int, error) {
	p.seen.Lock()
	defer p.seen.Unlock()
	return p.log.Write(line)
}

func (p *process) logged() string {
	p.seen.Lock()
	defer p.seen.Unlock()
	return p.log.String()
}

func (p *process) orphans() int {
	p.seen.Lock()
	defer p.seen.Unlock()
	return p.orphaned
}

// leave writes batches as an earlier process would have, without the syncs. It returns their folder.
func leave(t *testing.T, root string, identity Identity, count int) string {
	t.Helper()
	folder := filepath.Join(root, identity.storeName(0))
	check(t, os.MkdirAll(folder, folderMode))
	check(t, os.WriteFile(filepath.Join(folder, recordFile), identity.record(), fileMode))
	for n := range count {
		check(t, os.WriteFile(filepath.Join(folder, itemFor(batchOf(n)).name()), batchOf(n).Body, fileMode))
	}
	return folder
}

func put(t *testing.T, s *Spool, n int) Lease {
	t.Helper()
	lease, _, err := s.Put(batchOf(n), NoOverdraft)
	check(t, err)
	return lease
}

// take returns the number of the next batch, or -1.
func take(t *testing.T, s *Spool) (Lease, int) {
	t.Helper()
	check(t, s.Refill())
	lease, found := s.Take(func(Item) bool { return true })
	if !found {
		return lease, -1
	}
	return lease, int(lease.Sealed().Sub(epoch))
}
