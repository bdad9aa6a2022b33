package wal

import (
	"bytes"
	"slices"
	"testing"

	"github.com/pipeline/pipeline/core/internal/vfs"
)

// FuzzRecovery overwrites part of one file of a log, and may cut that file short.
func FuzzRecovery(f *testing.F) {
	l := open(f, vfs.NewMem(), Options{MaxSize: smallSegments})
	l.add(1, 12)
	l.commitAll("out")
	must(f, l.Flush())
	l.add(13, 24)
	image := l.disk.Kill()
	paths := files(f, image, "*")
	f.Add(uint8(0), uint16(0), make([]byte, 600), false, false)
	f.Add(uint8(2), uint16(700), []byte(frameMagic), true, true)
	f.Add(uint8(len(paths)-1), uint16(16), []byte{0xff, 0xff}, false, false)

	f.Fuzz(func(t *testing.T, file uint8, at uint16, patch []byte, cut, loseState bool) {
		disk := image.Kill()
		edit(t, disk, paths[int(file)%len(paths)], func(b []byte) []byte {
			start := int(at) % (len(b) + 1)
			if n := copy(b[start:], patch); cut {
				return b[:start+n]
			}
			return b
		})
		for _, path := range files(t, disk, "cursors.*") {
			if loseState {
				must(t, disk.Remove(path))
			}
		}
		again := open(t, disk, Options{})
		found, err := sequences(again.Log, 0)
		must(t, err)
		status := again.Status()
		if !slices.IsSorted(found) || 2*int64(len(found))+status.Lost != int64(status.End.Offset) {
			t.Fatalf("found %v, which with the losses is not the whole log: %+v", found, status)
		}
		again.goesOn(25, found)
	})
}

func FuzzDecodeState(f *testing.F) {
	l, _ := stopped(f, 6)
	f.Add(l.encode(nil))
	f.Fuzz(func(t *testing.T, b []byte) {
		s, ok := decodeState(b)
		if !ok {
			return
		}
		if again, ok := decodeState(s.encode(nil)); !ok || !bytes.Equal(again.encode(nil), s.encode(nil)) {
			t.Errorf("%+v became %+v", s, again)
		}
	})
}
