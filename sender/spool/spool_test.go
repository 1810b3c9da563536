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
	"testing/synctest"
)

func TestLargeSpoolComesBackInOrderWithBoundedMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const batches = 5 * indexSize
		root := t.TempDir()
		leave(t, root, shop, batches)
		heap := func() int {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			return int(stats.HeapAlloc)
		}
		before := heap()
		s := newProcess(t).start(root, shop)[0]
		for want := range batches {
			lease, n := take(t, s)
			if n != want || s.Stats().Entries != batches-want {
				t.Fatalf("batch %d came as number %d, with %+v", n, want, s.Stats())
			}
			if want == 0 && heap()-before > 64*indexSize {
				t.Errorf("the open spool holds %d bytes", heap()-before)
			}
			check(t, lease.Remove())
		}
		if _, n := take(t, s); n >= 0 || s.Stats() != (Stats{}) {
			t.Errorf("batch %d is left, with %+v", n, s.Stats())
		}
	})
}

func TestLeasedBatchIsHandedToNobodyElse(t *testing.T) {
	inRoot(t, func(t *testing.T, root string) {
		leave(t, root, shop, 3)
		s := newProcess(t).start(root, shop)[0]
		var order []int
		next := func() Lease {
			lease, n := take(t, s)
			order = append(order, n)
			return lease
		}
		first := next()
		next().Postpone()
		first.Release()
		next()
		next()
		next()
		check(t, s.Relist())
		next()
		next()
		if !slices.Equal(order, []int{0, 1, 0, 2, -1, 1, -1}) || !s.Oldest().Equal(epoch) {
			t.Error(order, s.Oldest())
		}
	})
}

func TestChangedBatchIsDamaged(t *testing.T) {
	for _, content := range []string{"", `[{"n":1}]`, `[{"n":0}] `, "missing"} {
		inRoot(t, func(t *testing.T, root string) {
			s := newProcess(t).start(root, shop)[0]
			lease := put(t, s, 0)
			file := filepath.Join(s.Path(), lease.name())
			check(t, os.WriteFile(file, []byte(content), fileMode))
			if content == "missing" {
				check(t, os.Remove(file))
			}
			if _, err := lease.Read(); !errors.Is(err, ErrDamaged) || s.Stats().Entries != 0 {
				t.Errorf("%q: %v, %+v", content, err, s.Stats())
			}
		})
	}
}

func TestHalfWrittenFilesGoAndForeignOnesStay(t *testing.T) {
	inRoot(t, func(t *testing.T, root string) {
		folder := leave(t, root, shop, 0)
		name := itemFor(batchOf(0)).name()
		for _, file := range []string{"." + name + "123456", name + ".bak", ".hidden", strings.Replace(name, "_1_", "_01_", 1)} {
			check(t, os.WriteFile(filepath.Join(folder, file), nil, fileMode))
		}
		p := newProcess(t)
		_, n := take(t, p.start(root, shop)[0])
		if files, _ := os.ReadDir(folder); n >= 0 || strings.Count(p.logged(), "left alone") != 1 || len(files) != 4 {
			t.Errorf("batch %d, files %v, log %s", n, files, p.logged())
		}
	})
}

func TestPiecesThatAreAlikeAreBothKept(t *testing.T) {
	inRoot(t, func(t *testing.T, root string) {
		s := newProcess(t).start(root, shop)[0]
		_, err := Replace([]Lease{put(t, s, 0)}, batchOf(1), batchOf(1))
		if files, _ := filepath.Glob(filepath.Join(s.Path(), "2*")); err != nil || len(files) != 2 || s.Stats().Entries != 2 {
			t.Errorf("files %q, %+v, %v", files, s.Stats(), err)
		}
	})
}

func TestLimitCountsAdoptedBatches(t *testing.T) {
	inRoot(t, func(t *testing.T, root string) {
		leave(t, root, shop, 3)
		p := newProcess(t)
		p.limits = Limits{Bytes: 4 * blockSize}
		s := p.start(root, shopWithNewKey)[0]
		put(t, s, 3)
		if _, _, err := s.Put(batchOf(4), NoOverdraft); !errors.Is(err, ErrFull) {
			t.Error(err)
		}

		p.limits.DropOldest = true
		s = p.start(root, shopWithNewKey)[0]
		_, dropped, err := s.Put(batchOf(4), NoOverdraft)
		if _, oldest := take(t, s); err != nil || dropped != 1 || oldest != 1 {
			t.Errorf("%d were dropped, and the oldest is now %d; %v", dropped, oldest, err)
		}
	})
}

func TestRejectedEntriesAreBounded(t *testing.T) {
	inRoot(t, func(t *testing.T, root string) {
		s := newProcess(t).start(root, shop)[0]
		for range 13 {
			_, err := s.Reject(Rejection{Entry: []byte(`"` + strings.Repeat("x", 900_000) + `"`)})
			check(t, err)
		}
		for file, want := range map[string]int{rejectedFile: 3, olderRejectedFile: 5} {
			if content, _ := os.ReadFile(filepath.Join(s.Path(), file)); strings.Count(string(content), "\n") != want {
				t.Errorf("%s has %d bytes", file, len(content))
			}
		}
	})
}

func TestFilesInTheResendFolderJoinTheSpool(t *testing.T) {
	inRoot(t, func(t *testing.T, root string) {
		orphan := leave(t, root, pay, 2)
		p := newProcess(t)
		s := p.start(root, shop)[0]
		for n := range 150 {
			_, err := s.Reject(Rejection{Reason: `"entry":1`, Entry: fmt.Appendf(nil, `{"n":%d,"a":"<\u00e9>"}`, n)})
			check(t, err)
		}
		resend := filepath.Join(s.Path(), resendFolder)
		check(t, os.Mkdir(resend, folderMode))
		files, _ := filepath.Glob(filepath.Join(orphan, "2*"))
		for _, file := range append(files, filepath.Join(s.Path(), rejectedFile)) {
			check(t, os.Rename(file, filepath.Join(resend, filepath.Base(file))))
		}
		check(t, os.WriteFile(filepath.Join(resend, "torn.jsonl"), []byte(`{"entry":{"n":1}}`+"\n"+`{"entry":{"secret`), fileMode))
		check(t, os.WriteFile(filepath.Join(resend, "notes.txt"), nil, fileMode))
		synctest.Sleep(3 * visitInterval)

		left, _ := os.ReadDir(resend)
		if s.Stats().Entries != 152 || len(left) != 2 || p.orphans() != 0 {
			t.Errorf("%+v, %d orphans, and left to resend: %v", s.Stats(), p.orphans(), left)
		}
		if log := p.logged(); strings.Count(log, "cannot be sent again") != 2 || !strings.Contains(log, "line 2") || strings.Contains(log, "secret") {
			t.Error(log)
		}
		lease, _ := take(t, s)
		if b, err := lease.Read(); err != nil || !strings.HasPrefix(string(b.Body), `[{"n":0,"a":"<\u00e9>"},{"n":1,`) {
			t.Errorf("%.60s, %v", b.Body, err)
		}
	})
}

func TestResendFolderOfAnEditedSectionGoesToItsOwner(t *testing.T) {
	inRoot(t, func(t *testing.T, root string) {
		edited := shop
		edited.Alias = "edited"
		var folders []string
		for _, identity := range []Identity{shop, pay} {
			resend := filepath.Join(leave(t, root, identity, 0), resendFolder)
			check(t, os.Mkdir(resend, folderMode))
			folders = append(folders, resend)
		}
		p := newProcess(t)
		s := p.start(root, edited)[0]
		for _, resend := range folders {
			check(t, os.WriteFile(filepath.Join(resend, rejectedFile), []byte(`{"entry":{"n":1}}`), fileMode))
		}
		synctest.Sleep(3 * visitInterval)
		if s.Stats().Entries != 1 || p.orphans() != 1 {
			t.Errorf("%+v, and %d orphans", s.Stats(), p.orphans())
		}
	})
}
