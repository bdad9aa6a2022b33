package queue

import (
	"context"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/delivery"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/internal/vfs"
)

// failing makes one kind of operation fail on the paths that contain a text.
func (f *fixture) failing(op vfs.Op, text string) {
	f.disk.SetHook(func(got vfs.Op, name string) error {
		if got == op && strings.Contains(name, text) {
			return syscall.EIO
		}
		return nil
	})
}

func TestAwaitDeliveryWaitsForEveryOutputAndHoldsNoInput(t *testing.T) {
	f := newFixture(t, memoryQueues(), 1<<20)
	accepts, rejects := f.subscribe(Subscription{Name: "accepts"}), f.subscribe(Subscription{Name: "rejects"})
	f.subscribe(Subscription{Name: "skips", When: func(*event.Event) bool { return false }})
	safe := f.send(Entry{Batch: f.batch(10, 10), AwaitDelivery: true})
	f.expect(accepts, count(0, 10, 1))
	f.answer(rejects, f.take(rejects), retry)
	eventually(t, "the input's memory is free", func() bool { return f.inputs.Usage().Used == 0 })
	last := f.take(rejects)
	equal(t, "confirmations before the last answer", len(safe), 0)
	f.answer(rejects, last, reject)
	f.await(safe)
	f.restartOn(f.disk.PowerCut(nil))
	numbers, _ := f.deadLetters("rejects")
	same(t, numbers, count(0, 10, 1))
}

func TestAFullMemoryQueueThatDropsCountsWhatItsConditionWanted(t *testing.T) {
	f := newFixture(t, memoryQueues(), 64<<10)
	q := f.only(Subscription{DropWhenFull: true, When: even})
	f.await(f.flood(100, 30, 100))
	dropped := int(f.Status().Dropped[string(accounting.MemoryQuota)])
	f.expect(q, count(0, 3000-2*dropped, 2))
	f.drain()
}

func TestAMemoryQueueMakesADeadLetterOfAnOversizedEvent(t *testing.T) {
	f := newFixture(t, memoryQueues(), 64<<10)
	q, batch := f.only(Subscription{}), event.NewBatch(nil)
	for i, size := range []int{10, 64 << 10, 10} {
		batch.AppendLine(line(i, size), 0)
	}
	f.await(f.send(Entry{Batch: batch}))
	f.expect(q, []int{0, 2})
	numbers, reasons := f.deadLetters("")
	same(t, numbers, []int{1})
	equal(t, "the reason is named", strings.HasPrefix(reasons[0], string(accounting.OversizedEntry)), true)
}

func TestAnAppendThatIsGivenUpLeavesTheQueueWorking(t *testing.T) {
	f := newFixture(t, memoryQueues(), 64<<10)
	q := f.only(Subscription{})
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	equal(t, "Append", f.Append(ctx, Entry{Batch: f.batch(2000, 100), Stamp: event.Stamp{Time: 1}}), context.DeadlineExceeded)
	f.answer(q, f.take(q), accept)
	f.add(1, 1)
	f.expect(q, []int{2000})
	f.drain()
}

func TestTheSpillHoldsExactlyWhatIsUnsettled(t *testing.T) {
	f := newFixture(t, memoryQueues(), 1<<20)
	q := f.only(Subscription{MaxEvents: 5, MaxInFlight: 2})
	f.add(12, 10)
	first, second := f.take(q), f.take(q)
	f.answer(q, second, accept)
	f.failing(vfs.OpCreate, "dead-letters")
	var results delivery.Results
	results.Reject(1, "bad")
	results.Retry(3, "busy")
	f.answer(q, first, results.Answer(nil))
	equal(t, "leftover", f.restart(), Leftover{Saved: 4})
	f.expect(f.only(Subscription{}), []int{1, 3, 10, 11})
}

func TestASpillThatFailsIsCountedAndConfirmsNothing(t *testing.T) {
	for _, op := range []vfs.Op{vfs.OpCreate, vfs.OpWrite, vfs.OpSync, vfs.OpRename, vfs.OpSyncDir} {
		f := newFixture(t, memoryQueues(), 1<<20)
		f.only(Subscription{})
		var confirmed error
		equal(t, "Append", f.Append(t.Context(), Entry{Batch: f.batch(10, 10), AwaitDelivery: true, Safe: func(err error) { confirmed = err }}), nil)
		f.failing(op, "spill")
		equal(t, "leftover after a failed "+string(op), f.close(), Leftover{Lost: 10})
		equal(t, "the sender's answer", confirmed, ErrClosed)
	}
}

func TestAPowerCutWhileSpillingAgainKeepsTheOldSpillOrTheNew(t *testing.T) {
	f := newFixture(t, memoryQueues(), 1<<20)
	f.only(Subscription{})
	f.add(100, 1000)
	f.restart()
	f.only(Subscription{})
	f.add(100, 1000)
	var cuts []*vfs.Mem
	random := rand.New(rand.NewPCG(1, 1))
	f.disk.SetHook(func(vfs.Op, string) error {
		cuts = append(cuts, f.disk.PowerCut(random), f.disk.PowerCut(random))
		return nil
	})
	f.close()
	for i, disk := range append(cuts, f.disk.PowerCut(nil)) {
		f.restartOn(disk)
		q := f.only(Subscription{})
		kept := int(q.Status().Lag)
		if kept != 200 && (kept != 100 || i == len(cuts)) {
			t.Fatalf("cut %d leaves %d events", i, kept)
		}
		f.expect(q, count(0, kept, 1))
	}
}

func TestASpillForAMissingOutputIsNamedAndKept(t *testing.T) {
	f := newFixture(t, memoryQueues(), 1<<20)
	f.only(Subscription{Name: "../odd name"})
	f.add(10, 10)
	f.restart()
	f.only(Subscription{Name: "other"})
	equal(t, "warnings", f.warnings.count("events=10 file=/data/spill/p/%2E.%2Fodd%20name.spill"), 1)
	f.restart()
	f.expect(f.only(Subscription{Name: "../odd name"}), count(0, 10, 1))
}

func TestNothingIsCommittedWhileDeadLettersCannotBeSynced(t *testing.T) {
	bothKinds(t, 1<<20, func(t *testing.T, f *fixture) {
		q := f.only(Subscription{})
		f.add(10, 10)
		f.failing(vfs.OpSync, "dead-letters")
		f.answer(q, f.take(q), reject)
		eventually(t, "the status names the fault", func() bool { return strings.Contains(q.Status().LastFailure, "dead letters") })
		equal(t, "committed", q.Status().Committed, 0)
		equal(t, "leftover", f.restart(), Leftover{Saved: 10})
		f.disk.SetHook(nil)
		q = f.only(Subscription{})
		f.answer(q, f.take(q), reject)
		f.drain()
		numbers, _ := f.deadLetters("")
		same(t, numbers, count(0, 10, 1))
	})
}

func TestASecondDaemonIsKeptOutOfTheDataDirectory(t *testing.T) {
	dir := t.TempDir()
	lock, err := LockDataDir(dir)
	equal(t, "the first lock", err, nil)
	defer lock.Close()
	if _, err := LockDataDir(dir); err == nil || !strings.Contains(err.Error(), "another daemon") {
		t.Errorf("the second lock: %v", err)
	}
}

// A reload that adds the output and then fails removes it again.
func TestASpillOutlivesTheRemovalOfItsQueue(t *testing.T) {
	f := newFixture(t, memoryQueues(), 1<<20)
	f.only(Subscription{})
	f.add(3, 1)
	f.restart()
	f.only(Subscription{}).Remove()
	f.subscribe(Subscription{})
	f.add(2, 1)
	f.restart()
	f.expect(f.only(Subscription{}), count(0, 5, 1))
}
