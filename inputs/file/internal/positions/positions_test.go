package positions

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/inputs/file/internal/lines"
)

var saveFixture = flag.String("save-fixture", "", "a `folder` in which to write a store of the current version")

func sample(serial uint64, offset int64) Record {
	cursor := lines.Cursor{Offset: offset, Taken: [3]int64{1, 2, 3}, Skipping: [3]bool{false, true, false}}
	return Record{Path: "/log/a\xff.log", Location: "/log/a\xff.log.1", File: File{
		Serial: serial, Device: 4, Inode: 5, Born: 6, Size: 7, Modified: 8, Seen: 9, Head: 10, Tail: 11, HeadSize: 12, Rotated: true,
		Position: Position{Cursor: cursor, Finished: true, Anchor: 13},
	}}
}

func samples() (first, second State) {
	first = State{Patterns: []string{"/log/*"}, Searched: 1, Records: []Record{sample(1, 10), sample(2, 20)}}
	second = State{Patterns: first.Patterns, Searched: 2, Records: []Record{sample(2, 21), sample(3, 30)}}
	return first, second
}

func TestACrashLeavesAllOfASaveOrNone(t *testing.T) {
	first, second := samples()
	dir := t.TempDir()
	if *saveFixture != "" {
		dir = *saveFixture
	}
	store := NewStore(dir)
	defer store.Close()
	err := store.Replace(first)
	before, _ := os.ReadFile(filepath.Join(dir, fileName))
	err = errors.Join(err, store.Append(State{Searched: 2, Records: second.Records, Removed: []uint64{1}}))
	after, _ := os.ReadFile(filepath.Join(dir, fileName))
	if err != nil {
		t.Fatal(err)
	}
	crashed := t.TempDir()
	for size := range len(after) + 1 {
		// A power cut may leave zeros in place of what was not synced.
		left := append(after[:size:size], make([]byte, size%2*3)...)
		if err := os.WriteFile(filepath.Join(crashed, fileName), left, 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := NewStore(crashed).Load()
		switch {
		case size < len(before) && errors.Is(err, ErrDamaged):
		case size < len(after) && reflect.DeepEqual(got, first):
		case len(left) >= len(after) && reflect.DeepEqual(got, second):
		default:
			t.Fatalf("with %d of %d bytes: %+v, %v", size, len(after), got, err)
		}
	}
}

func TestVersionOneIsRead(t *testing.T) {
	_, want := samples()
	if got, err := NewStore("testdata/v1").Load(); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestALaterVersionIsRefused(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, fileName), append([]byte(magic), version+1), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := NewStore(dir).Load(); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("got %v", err)
	}
}
