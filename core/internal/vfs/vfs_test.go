package vfs

import (
	"bytes"
	"errors"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestBothFilesystemsBehaveAlike(t *testing.T) {
	for name, fsys := range map[string]FS{"os": OS{}, "mem": NewMem()} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "a", "b")
			must(t, fsys.MkdirAll(dir))
			file, err := fsys.Create(dir + "/one")
			must(t, err)
			if err := file.Allocate(0, 100); !errors.Is(err, errors.ErrUnsupported) {
				must(t, err)
			}
			must(t, file.WritePairAt([]byte("head"), []byte("body"), 1))
			must(t, errors.Join(file.Truncate(8), file.Sync(), file.Close(), fsys.Rename(dir+"/one", dir+"/two")))
			if data, err := ReadFile(fsys, dir+"/two"); string(data) != "\x00headbod" {
				t.Errorf("read %q, %v", data, err)
			}
			if names, err := fsys.List(dir); !slices.Equal(names, []string{"two"}) {
				t.Errorf("listed %q, %v", names, err)
			}
			if _, err := fsys.Open(dir + "/one"); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("opening the old name: %v", err)
			}
			lock, err := fsys.Lock(dir + "/lock")
			must(t, err)
			if _, err := fsys.Lock(dir + "/lock"); !errors.Is(err, ErrLocked) {
				t.Errorf("second lock: %v", err)
			}
			must(t, lock.Close())
		})
	}
}

func TestWriteFileLeavesOldOrNewWhereverThePowerIsCut(t *testing.T) {
	m, random := NewMem(), rand.New(rand.NewPCG(1, 1))
	before, after := bytes.Repeat([]byte("o"), 2000), bytes.Repeat([]byte("n"), 3000)
	must(t, WriteFile(m, "f", before))
	m.SetHook(func(op Op, _ string) error {
		for range 50 {
			if data, _ := ReadFile(m.PowerCut(random), "f"); !bytes.Equal(data, before) && !bytes.Equal(data, after) {
				t.Fatalf("a cut before %s left %d mixed bytes", op, len(data))
			}
		}
		return nil
	})
	must(t, WriteFile(m, "f", after))
	if data, _ := ReadFile(m.PowerCut(nil), "f"); !bytes.Equal(data, after) {
		t.Error("the new content is not durable")
	}
}

func TestBlocksOfAFailedSyncStayReadableButNeverReachTheDisk(t *testing.T) {
	m := NewMem()
	file, err := m.Create("f")
	must(t, errors.Join(err, m.SyncDir("."), file.WritePairAt([]byte("ab"), nil, 0)))
	m.SetHook(func(Op, string) error { return syscall.EIO })
	if file.Sync() == nil {
		t.Fatal("the sync succeeded")
	}
	m.SetHook(nil)
	must(t, file.Sync())
	cached, _ := ReadFile(m.Kill(), "f")
	kept, _ := ReadFile(m.Kill().PowerCut(nil), "f")
	if string(cached) != "ab" || string(kept) != "\x00\x00" {
		t.Errorf("cached %q, kept %q", cached, kept)
	}
}

func TestAFullDiskAllowsOverwritingButNotGrowth(t *testing.T) {
	m := NewMem()
	m.SetCapacity(4)
	file, err := m.Create("f")
	must(t, err)
	if n, err := file.WriteAt([]byte("abcdef"), 0); n != 4 || !IsFull(err) {
		t.Errorf("wrote %d, %v", n, err)
	}
	must(t, file.WritePairAt([]byte("wx"), []byte("yz"), 0))
}
