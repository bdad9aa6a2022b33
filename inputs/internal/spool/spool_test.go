package spool

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"pgregory.net/rapid"

	"github.com/pipeline/pipeline/core/accounting"
)

const budget = 512 << 10

func newStore(dir string) (*Store, *accounting.Account) {
	memory := accounting.NewPool(nil).NewBudget(budget, accounting.Watermarks{High: 0.8, Low: 0.6}).Open("test")
	return NewStore(memory, dir, slog.New(slog.DiscardHandler)), memory
}

func TestFramesKeepTheirBytesWithinHalfTheRoom(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		store, memory := newStore(dir)
		frames, model := make([]Frame, 6), make([][]byte, 6)
		for i := range frames {
			frames[i] = store.NewFrame()
		}
		pick := rapid.IntRange(0, len(frames)-1)
		t.Repeat(map[string]func(*rapid.T){
			"append": func(t *rapid.T) {
				i := pick.Draw(t, "frame")
				size := rapid.SampledFrom([]int{0, 1, Inline, 5000, blockSize, 150000}).Draw(t, "size")
				data := bytes.Repeat([]byte{rapid.Byte().Draw(t, "byte")}, size)
				frames[i].Append(data)
				model[i] = append(model[i], data...)
			},
			"evict": func(*rapid.T) { store.Evict() },
			"read": func(t *rapid.T) {
				i := pick.Draw(t, "frame")
				at, part := rapid.IntRange(0, len(model[i])).Draw(t, "at"), make([]byte, 2*blockSize)
				n, _ := frames[i].ReadAt(part, int64(at))
				if !bytes.Equal(part[:n], model[i][at:min(at+len(part), len(model[i]))]) {
					t.Fatal("a part differs")
				}
			},
			"finish": func(t *rapid.T) {
				i := pick.Draw(t, "frame")
				if !bytes.Equal(frames[i].Bytes(), model[i]) {
					t.Fatal("the frame differs")
				}
				frames[i].Reset()
				model[i] = nil
			},
			"": func(t *rapid.T) {
				if pinned := memory.Usage().Pinned; pinned > budget/2 {
					t.Fatalf("%d bytes are pinned", pinned)
				}
			},
		})
		for i := range frames {
			frames[i].Reset()
		}
		if left, _ := os.ReadDir(dir); memory.Close() != nil || store.scratch.file != nil || len(left) > 0 {
			t.Fatal("something is left behind")
		}
	})
}

func TestWithoutAScratchFileFramesAreKeptAndReadingMustStop(t *testing.T) {
	obstacle := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(obstacle, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("TMPDIR", obstacle)
	store, _ := newStore(obstacle)
	frame, data := store.NewFrame(), bytes.Repeat([]byte("abc"), budget/4)
	defer frame.Reset()
	frame.Append(data)
	if !store.Stuck() {
		t.Error("the store is not stuck")
	}
	if err := os.Remove(obstacle); err != nil {
		t.Fatal(err)
	}
	if store.Stuck() || !bytes.Equal(frame.Bytes(), data) {
		t.Error("the store has not recovered with the frame whole")
	}
}
