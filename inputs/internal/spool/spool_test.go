package spool

import (
	"bytes"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const budget = 512 << 10

func newEnv(dir string, disk int64) sdk.Env {
	share := func(size int64) *accounting.Share {
		return accounting.NewQuota(accounting.ScratchFull, "units", func(int64) int64 { return size }).Open("test")
	}
	memory := accounting.NewPool(nil).NewBudget(budget, accounting.Watermarks{High: 0.8, Low: 0.6}).Open("test")
	return sdk.Env{Memory: memory, Dir: dir, Log: slog.New(slog.DiscardHandler), ScratchDisk: share(disk), Descriptors: share(0)}
}

// blockSize is that of the scratch file.
const blockSize = 64 << 10

// diskInUse returns what the scratch file takes, by the filesystem's count.
func diskInUse(s *Store) int64 {
	info, err := s.scratch.Stat()
	if err != nil {
		return 0
	}
	return info.Sys().(*syscall.Stat_t).Blocks * 512
}

func TestFramesKeepTheirBytesWithinHalfTheRoom(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		disk := rapid.SampledFrom([]int64{0, 300 << 10, 1 << 30}).Draw(t, "disk")
		env := newEnv(dir, disk)
		store, memory := New(env), env.Memory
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
				full := disk < 1<<30 && store.Refusal() != nil
				if pinned := memory.Usage().Pinned; pinned > budget/2 && !full {
					t.Fatalf("%d bytes are pinned", pinned)
				}
				if used := env.ScratchDisk.Usage().Used; used > disk {
					t.Fatalf("%d bytes of scratch are charged", used)
				}
			},
		})
		for i := range frames {
			frames[i].Reset()
		}
		_, closed := store.scratch.Stat()
		if left, _ := os.ReadDir(dir); memory.Close() != nil || closed == nil || len(left) > 0 ||
			env.ScratchDisk.Usage().Used+env.Descriptors.Usage().Used > 0 {
			t.Fatal("something is left behind")
		}
	})
}

func TestWithoutAScratchFileFramesAreKeptAndTheStoreIsFull(t *testing.T) {
	obstacle := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(obstacle, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("TMPDIR", obstacle)
	store := New(newEnv(obstacle, 1<<30))
	frame, data := store.NewFrame(), bytes.Repeat([]byte("abc"), budget/4)
	defer frame.Reset()
	frame.Append(data)
	if refusal := store.Refusal(); refusal == nil || refusal.Reason != accounting.ScratchFull || !strings.Contains(refusal.Detail, obstacle) {
		t.Errorf("got the refusal %v", refusal)
	}
	if err := os.Remove(obstacle); err != nil {
		t.Fatal(err)
	}
	if store.Refusal() != nil || !bytes.Equal(frame.Bytes(), data) {
		t.Error("the store has not recovered with the frame whole")
	}
}

func TestAFinishedFrameGivesItsDiskSpaceBack(t *testing.T) {
	store := New(newEnv(t.TempDir(), 1<<30))
	finished, kept := store.NewFrame(), store.NewFrame()
	defer kept.Reset()
	finished.Append(make([]byte, 4<<20))
	kept.Append(make([]byte, budget))
	before := diskInUse(store)
	finished.Reset()
	if after := diskInUse(store); before < 4<<20 || after > 2*budget {
		t.Errorf("the file took %d bytes, and then %d", before, after)
	}
}

// Each sender has lines to send, and reads in a random order whenever it is admitted or woken.
func TestRationedSendersAllFinishWithinABoundedOverdraft(t *testing.T) {
	const longest = 100 << 10
	type connection struct {
		sender *Sender
		frame  Frame
		lines  []int // the bytes that are left of each
		parked bool
	}
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		env := newEnv(dir, rapid.SampledFrom([]int64{0, 200 << 10}).Draw(t, "disk"))
		store := New(env)
		conns := make([]*connection, 20)
		for i := range conns {
			c := &connection{lines: rapid.SliceOfN(rapid.SampledFrom([]int{10, 5000, longest}), 1, 2).Draw(t, "lines")}
			c.sender = store.NewSender(func() { c.parked = false })
			c.frame = c.sender.Store().NewFrame()
			conns[i] = c
		}
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		data := make([]byte, 16<<10)
		for len(conns) > 0 {
			if !slices.ContainsFunc(conns, func(c *connection) bool { return !c.parked }) {
				t.Fatalf("all %d senders wait", len(conns))
			}
			i := random.IntN(len(conns))
			c, size := conns[i], len(data)
			if !c.parked && c.sender.Rationed() {
				size = RationedRead
				c.parked = c.sender.Admit() != nil
			}
			if c.parked {
				continue
			}
			size = min(size, c.lines[0])
			c.frame.Append(data[:size])
			c.lines[0] -= size
			if pinned := env.Memory.Usage().Pinned; pinned > budget/2+2*longest {
				t.Fatalf("%d bytes are pinned", pinned)
			}
			if c.lines[0] == 0 {
				c.frame.Reset()
				c.lines = c.lines[1:]
			}
			c.sender.Settle()
			if len(c.lines) == 0 {
				c.sender.Close()
				conns = slices.Delete(conns, i, i+1)
			}
		}
	})
}
