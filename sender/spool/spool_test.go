package spool

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var epoch = time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)

func batchOf(n int) Batch {
	body := fmt.Appendf(nil, `[{"n":%d}]`, n)
	return Batch{Body: body, Encoding: "none", Entries: 1, JSONSize: len(body), Sealed: epoch.Add(time.Duration(n))}
}

func open(t *testing.T, path string, claims ...Claim) ([]*Spool, []Orphan) {
	t.Helper()
	root := NewRoot(path)
	defer root.Close()
	spools, orphans, err := root.Assign(claims)
	check(t, err)
	for _, s := range spools {
		s.SetLimits(Limits{Bytes: 1e12})
	}
	return spools, orphans
}

func openOne(t *testing.T, path string) *Spool {
	t.Helper()
	spools, _ := open(t, path, Claim{})
	return spools[0]
}

// plant writes batches as an earlier process would have, without the syncs.
func plant(t *testing.T, s *Spool, count int) {
	t.Helper()
	for n := range count {
		check(t, os.WriteFile(s.folder.file(itemFor(batchOf(n))), batchOf(n).Body, fileMode))
	}
}

// take returns the number of the next batch, or -1.
func take(t *testing.T, s *Spool) (Item, int) {
	t.Helper()
	item, found, err := s.Take(nil)
	check(t, err)
	if !found {
		return item, -1
	}
	return item, int(item.Sealed().Sub(epoch))
}

func TestLargeSpoolComesBackInOrderWithBoundedMemory(t *testing.T) {
	const batches = 5 * indexSize
	s := openOne(t, t.TempDir())
	plant(t, s, batches)
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	before := heap()
	for want := range batches {
		item, n := take(t, s)
		if n != want || s.Stats().Entries != batches-want {
			t.Fatalf("batch %d came as number %d, with %+v", n, want, s.Stats())
		}
		if want == 0 && heap()-before > 64*indexSize {
			t.Errorf("the open spool holds %d bytes", heap()-before)
		}
		check(t, s.Remove(item))
	}
	if _, n := take(t, s); n >= 0 || s.Stats() != (Stats{Limited: true}) {
		t.Errorf("batch %d is left, with %+v", n, s.Stats())
	}
}

func TestLeasedBatchIsHandedToNobodyElse(t *testing.T) {
	s := openOne(t, t.TempDir())
	plant(t, s, 3)
	var order []int
	next := func() Item {
		item, n := take(t, s)
		order = append(order, n)
		return item
	}
	first := next()
	s.Rewind()
	s.Skip(next())
	s.Release(first)
	next()
	next()
	next()
	s.Rewind()
	next()
	if !slices.Equal(order, []int{0, 1, 0, 2, -1, 1}) || !s.Oldest().Equal(epoch) {
		t.Error(order, s.Oldest())
	}
}

func TestChangedBatchIsDamaged(t *testing.T) {
	for _, content := range []string{"", `[{"n":1}]`, `[{"n":0}] `, "missing"} {
		s := openOne(t, t.TempDir())
		item, _, err := s.Put(batchOf(0), false)
		check(t, errors.Join(err, os.WriteFile(s.folder.file(item), []byte(content), fileMode)))
		if content == "missing" {
			check(t, os.Remove(s.folder.file(item)))
		}
		if _, err := s.Read(item); !errors.Is(err, ErrDamaged) || s.Stats().Entries != 0 {
			t.Errorf("%q: %v, %+v", content, err, s.Stats())
		}
	}
}

func TestHalfWrittenFilesGoAndForeignOnesStay(t *testing.T) {
	path, foreign := t.TempDir(), 0
	folder := openOne(t, path).Path()
	name := itemFor(batchOf(0)).name()
	for _, file := range []string{"." + name + "123456", name + ".bak", ".hidden", strings.Replace(name, "_1_", "_01_", 1)} {
		check(t, os.WriteFile(filepath.Join(folder, file), nil, fileMode))
	}
	spools, _ := open(t, path, Claim{Foreign: func(string) { foreign++ }})
	_, n := take(t, spools[0])
	if files, _ := os.ReadDir(folder); n >= 0 || foreign != 1 || len(files) != 4 {
		t.Errorf("batch %d, %d reports, files %v", n, foreign, files)
	}
}

func TestOneProcessUsesARoot(t *testing.T) {
	path := t.TempDir()
	first, second := NewRoot(path), NewRoot(path)
	defer second.Close()
	_, _, err := first.Assign(nil)
	check(t, err)
	if _, _, err := second.Assign(nil); !errors.Is(err, ErrLocked) {
		t.Error(err)
	}
	first.Close()
	_, _, err = second.Assign(nil)
	check(t, err)
}

func TestProcessThatWaitedForTheRootTakesOnlyItsOwnDestination(t *testing.T) {
	path := t.TempDir()
	first, second := NewRoot(path), NewRoot(path)
	defer second.Close()
	spools, _, err := first.Assign([]Claim{{Match: "*", Destination: "1"}})
	check(t, err)
	plant(t, spools[0], 1)
	other := []Claim{{Match: "*", Destination: "2"}}
	_, _, _ = second.Assign(other)
	first.Close()
	if _, orphans, err := second.Assign(other); err != nil || len(orphans) != 1 {
		t.Errorf("orphans %v, %v", orphans, err)
	}
}

func TestFolderOfALaterFormatIsLeftAlone(t *testing.T) {
	path := t.TempDir()
	s := openOne(t, path)
	plant(t, s, 1)
	check(t, os.WriteFile(filepath.Join(s.Path(), recordFile), []byte(`{"version":2}`), fileMode))
	spools, orphans := open(t, path, Claim{})
	if _, n := take(t, spools[0]); n >= 0 || len(orphans) != 1 || !strings.Contains(orphans[0].Err.Error(), "format version 2") {
		t.Errorf("batch %d, orphans %v", n, orphans)
	}
}

func TestRejectedEntriesAreBounded(t *testing.T) {
	s := openOne(t, t.TempDir())
	for range 13 {
		_, err := s.Reject(Rejection{Entry: []byte(`"` + strings.Repeat("x", 900_000) + `"`)})
		check(t, err)
	}
	for file, want := range map[string]int{rejectedFile: 3, olderRejectedFile: 5} {
		if content, _ := os.ReadFile(filepath.Join(s.Path(), file)); strings.Count(string(content), "\n") != want {
			t.Errorf("%s has %d bytes", file, len(content))
		}
	}
}

func TestSuccessors(t *testing.T) {
	// A section is "alias/match/destination", and an orphan has a fourth part.
	parse := func(text string) (all []Identity) {
		for section := range strings.FieldsSeq(text) {
			parts := strings.Split(section, "/")
			all = append(all, Identity{Alias: parts[0], Match: parts[1], Destination: parts[2], Orphaned: len(parts) > 3})
		}
		return all
	}
	for name, c := range map[string]struct {
		earlier, present string
		want             []int
	}{
		"swapped":                         {"/a/1 /b/2", "/b/2 /a/1", []int{1, 0}},
		"one Match, swapped":              {"/*/1 /*/2", "/*/2 /*/1", []int{1, 0}},
		"added in front":                  {"/a/1", "/b/2 /a/1", []int{1}},
		"removed":                         {"/a/1 /b/2", "/b/2", []int{-1, 0}},
		"removed, of one Match":           {"/*/1 /*/2", "/*/2", []int{-1, 0}},
		"a corrected key":                 {"/a/1", "/a/2", []int{0}},
		"a corrected key and Match":       {"x/a/1", "x/b/2", []int{0}},
		"a corrected key, of one Match":   {"/*/1 /*/2", "/*/1 /*/3", []int{0, 1}},
		"two corrected, of one Match":     {"/*/1 /*/2", "/*/3 /*/4", []int{-1, -1}},
		"two corrected, with aliases":     {"x/*/1 y/*/2", "y/*/3 x/*/4", []int{1, 0}},
		"corrected, and one added":        {"/*/1", "/*/2 /*/3", []int{-1}},
		"keys that had been mixed up":     {"/a/1 /b/2", "/a/2 /b/1", []int{-1, -1}},
		"replaced under another alias":    {"x/*/1", "y/*/2", []int{-1}},
		"a new Match":                     {"/a/1", "/b/1", []int{0}},
		"identical twins":                 {"/*/1 /*/1", "/*/1 /*/1", []int{0, 1}},
		"an orphan's Match is used again": {"/a/1/orphan", "/a/2", []int{-1}},
		"an orphan's section is back":     {"/a/1/orphan /b/2", "/b/2 /a/1", []int{1, 0}},
	} {
		if got := Successors(parse(c.earlier), parse(c.present)); !slices.Equal(got, c.want) {
			t.Errorf("%s: %v, want %v", name, got, c.want)
		}
	}
}

func TestBatchInFlightFollowsItsMergedSectionLater(t *testing.T) {
	root := NewRoot(t.TempDir())
	defer root.Close()
	old, _, err := root.Assign([]Claim{{Match: "a"}, {Match: "b"}})
	check(t, err)
	old[1].SetLimits(Limits{Bytes: 1e6})
	inFlight, _, err := old[1].Put(batchOf(1), false)
	check(t, err)

	merged := []Claim{{Match: "a"}}
	if _, orphans, err := root.Assign(merged); err != nil || len(orphans) != 1 || !orphans[0].Moving {
		t.Fatalf("orphans %+v, %v", orphans, err)
	}
	old[1].Release(inFlight)
	heirs, orphans, err := root.Assign(merged)
	check(t, err)
	if _, found, err := heirs[0].Take(func(Item) bool { return true }); !found || len(orphans) > 0 {
		t.Errorf("found %v, orphans %+v, %v", found, orphans, err)
	}
}
