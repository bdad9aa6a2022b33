package journal

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/core/internal/vfs"
)

// sample returns a file with the given notes, and where each frame ends.
func sample(notes ...string) (data []byte, ends []int) {
	data = AppendStart(nil)
	for i, note := range notes {
		data = append(AppendHead(data, Header{Count: i}, note, []byte("pay"), []byte("load")), "load"...)
		ends = append(ends, len(data))
	}
	return data, ends
}

// read returns the notes of the frames that are sound.
func read(t *testing.T, data []byte) (notes []string, err error) {
	disk := vfs.NewMem()
	if err := errors.Join(disk.MkdirAll("/d"), vfs.WriteFile(disk, "/d/f", data)); err != nil {
		t.Fatal(err)
	}
	r, err := Open(disk, "/d/f")
	if err != nil {
		return nil, err
	}
	defer r.Close()
	err = r.Each(0, func(f Frame) error {
		note, _, err := r.Body(f)
		if errors.Is(err, ErrDamaged) {
			return nil
		}
		notes = append(notes, string(note))
		return err
	})
	return notes, err
}

func TestAFlippedBitOrACutCostsOnlyItsOwnFrame(t *testing.T) {
	all := []string{"one", "two", "three"}
	data, ends := sample(all...)
	for at := int(Start); at < len(data); at++ {
		hit := slices.IndexFunc(ends, func(end int) bool { return at < end })
		if notes, err := read(t, data[:at]); err != nil || !slices.Equal(notes, all[:hit]) {
			t.Fatalf("cut at byte %d: %q, %v", at, notes, err)
		}
		damaged := slices.Clone(data)
		damaged[at] ^= 0x10
		if notes, err := read(t, damaged); err != nil || !slices.Equal(notes, slices.Concat(all[:hit], all[hit+1:])) {
			t.Fatalf("damage at byte %d: %q, %v", at, notes, err)
		}
	}
}

func TestALaterVersionIsRefused(t *testing.T) {
	data, _ := sample("one")
	data[len(magic)]++
	if _, err := read(t, data); err == nil || !strings.Contains(err.Error(), "format version 2") {
		t.Errorf("Open: %v", err)
	}
}

func FuzzReader(f *testing.F) {
	data, _ := sample("one", "two")
	f.Add(data)
	f.Add(data[:60])
	f.Fuzz(func(t *testing.T, data []byte) {
		notes, err := read(t, data)
		if err != nil && !strings.Contains(err.Error(), "format version") || len(notes)*HeaderSize > len(data) {
			t.Fatalf("%d frames, %v", len(notes), err)
		}
	})
}
