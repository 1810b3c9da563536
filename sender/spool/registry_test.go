package spool

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
)

func TestAdoptedBatchesKeepTheirIdentityAndTheirFolderGoesWithThem(t *testing.T) {
	inRoot(t, func(t *testing.T, root string) {
		old := leave(t, root, shop, 1)
		s := newProcess(t).start(root, shopWithNewKey)[0]
		if identity, err := readIdentity(old); err != nil || identity != shop || s.Path() == old {
			t.Errorf("%+v, %v; the section writes to %s", identity, err, s.Path())
		}
		lease, _ := take(t, s)
		check(t, lease.Remove())
		synctest.Sleep(visitInterval)
		if _, err := os.Stat(old); !errors.Is(err, os.ErrNotExist) {
			t.Errorf("the empty folder: %v", err)
		}
	})
}

func TestBatchInFlightFollowsItsSectionOverAReload(t *testing.T) {
	inRoot(t, func(t *testing.T, root string) {
		for _, places := range [][2]string{{root, root}, {"", ""}, {"", root}, {root, root + "2"}, {root, ""}} {
			p := newProcess(t)
			inFlight := put(t, p.start(places[0], shop)[0], 1)
			s := p.start(places[1], shopWithNewKey)[0]
			_, early := take(t, s)
			inFlight.Release()
			lease, late := take(t, s)
			if early != -1 || late != 1 {
				t.Fatalf("%q: batch %d was handed out while in flight, and %d after that", places, early, late)
			}
			check(t, lease.Remove())
			p.Close()
		}
	})
}

func TestOrphansStayAndAreCountedUntilTheirSectionReturns(t *testing.T) {
	inRoot(t, func(t *testing.T, disk string) {
		for _, root := range []string{disk, ""} {
			p := newProcess(t)
			put(t, p.start(root, pay)[0], 1).Release()
			s := p.start(root, shop)[0]
			synctest.Sleep(3 * visitInterval)
			if s.Stats().Entries > 0 || p.orphans() != 1 || strings.Count(p.logged(), "no section owns") != 1 {
				t.Errorf("%+v, %d orphans, log %s", s.Stats(), p.orphans(), p.logged())
			}
			if s := p.start(root, shop, pay)[1]; s.Stats().Entries != 1 || p.orphans() != 0 {
				t.Errorf("%+v, %d orphans", s.Stats(), p.orphans())
			}
		}
	})
}

func TestDefaultPlaceIsEmptiedAndThenLeftToOthers(t *testing.T) {
	inRoot(t, func(t *testing.T, root string) {
		leave(t, root, shop, 1)
		p := newProcess(t)
		p.defaults = []string{root, root + "-absent"}
		lease, _ := take(t, p.start(root+"-new", shop)[0])
		check(t, lease.Remove())
		synctest.Sleep(visitInterval)
		_, err := os.Stat(root + "-absent")
		if newProcess(t).start(root, shop)[0].Path() == "" || err == nil {
			t.Error("the old root is still locked, or an unused one was made")
		}
	})
}

func TestFolderWithALostRecordGoesByItsName(t *testing.T) {
	inRoot(t, func(t *testing.T, root string) {
		for _, identity := range []Identity{shop, pay} {
			check(t, os.Truncate(filepath.Join(leave(t, root, identity, 2), recordFile), 0))
		}
		p := newProcess(t)
		s := p.start(root, shop)[0]
		identity, err := readIdentity(s.Path())
		if s.Stats().Entries != 2 || p.orphans() != 2 || identity != shop || !strings.Contains(p.logged(), "section.json is missing or damaged") {
			t.Errorf("%+v, %d orphans, record %+v, %v, log %s", s.Stats(), p.orphans(), identity, err, p.logged())
		}
	})
}

func TestFolderOfALaterFormatOrOfAnotherSectionIsLeftAlone(t *testing.T) {
	for record, message := range map[string]string{`{"version":2}`: "format version 2", string(pay.record()): "no section owns"} {
		inRoot(t, func(t *testing.T, root string) {
			folder := leave(t, root, shop, 1)
			check(t, os.WriteFile(filepath.Join(folder, recordFile), []byte(record), fileMode))
			p := newProcess(t)
			s := p.start(root, shop)[0]
			put(t, s, 1)
			if s.Stats().Entries != 1 || s.Path() == folder || p.orphans() != 1 || !strings.Contains(p.logged(), message) {
				t.Errorf("%+v in %s, %d orphans, log %s", s.Stats(), s.Path(), p.orphans(), p.logged())
			}
		})
	}
}

func TestSecondProcessTakesOverWhenTheFirstEnds(t *testing.T) {
	inRoot(t, func(t *testing.T, root string) {
		first, second := newProcess(t), newProcess(t)
		put(t, first.start(root, shop)[0], 1)
		s := second.start(root, shopWithNewKey)[0]
		if _, _, err := s.Put(batchOf(2), NoOverdraft); err == nil || !strings.Contains(second.logged(), "another process") {
			t.Errorf("%v, log %s", err, second.logged())
		}
		first.Close()
		synctest.Sleep(retryInterval)
		if _, n := take(t, s); n != 1 {
			t.Errorf("batch %d", n)
		}
	})
}

func TestRootThatIsDeletedIsUsedByOneProcess(t *testing.T) {
	for _, firstWrites := range []bool{true, false} {
		inRoot(t, func(t *testing.T, root string) {
			first := newProcess(t).start(root, shop)[0]
			check(t, os.RemoveAll(root))
			if firstWrites {
				put(t, first, 0)
			}
			second := newProcess(t).start(root, shop)[0]
			_, _, firstErr := first.Put(batchOf(1), NoOverdraft)
			_, _, secondErr := second.Put(batchOf(2), NoOverdraft)
			if (firstErr == nil) != firstWrites || (secondErr == nil) == firstWrites {
				t.Errorf("the first: %v; the second: %v", firstErr, secondErr)
			}
		})
	}
}

func TestRootIsNeverFluentBitsStorageItself(t *testing.T) {
	inRoot(t, func(t *testing.T, storage string) {
		link := storage + "-link"
		check(t, errors.Join(os.Mkdir(storage, folderMode), os.Symlink(storage, link)))
		for _, paths := range [][2]string{{storage, storage}, {link, storage}, {storage, link}} {
			p := newProcess(t)
			p.storage = paths[1]
			p.defaults = []string{filepath.Join(p.storage, DefaultRoot)}
			if path := p.start(paths[0], shop)[0].Path(); filepath.Dir(path) != filepath.Join(storage, DefaultRoot) {
				t.Errorf("%q gives %q; log %s", paths, path, p.logged())
			}
			p.Close()
		}
	})
}
