package accounting

import (
	"context"
	"errors"
	"testing"
)

func twoAccounts(size int64) (a, b *Account) {
	budget := NewPool(nil).NewBudget(size, Watermarks{High: 0.8, Low: 0.6})
	return budget.Open("a"), budget.Open("b")
}

func mustReserve(t *testing.T, a *Account, n int, use Use) {
	t.Helper()
	if refusal := a.Reserve(n, use); refusal != nil {
		t.Fatal(refusal)
	}
}

func TestOneOfTwoAccountsMayHoldThreeQuarters(t *testing.T) {
	a, b := twoAccounts(100)
	mustReserve(t, a, 75, Plain)
	mustReserve(t, b, 25, Plain)
	for _, c := range []struct {
		account *Account
		size    int
		want    Reason
	}{{a, 76, OversizedEntry}, {a, 1, MemoryQuota}, {b, 1, BudgetExhausted}} {
		if got := c.account.Reserve(c.size, Plain); got == nil || got.Reason != c.want {
			t.Errorf("%d more for %s: got %v, want %s", c.size, c.account.name, got, c.want)
		}
	}
}

func TestIntakePausesAtTheHighWatermarkAndResumesAtTheLow(t *testing.T) {
	a := NewPool(nil).NewBudget(1100, Watermarks{High: 0.8, Low: 0.6}).Open("a")
	mustReserve(t, a, 100, Pinned)
	mustReserve(t, a, 800, Intake)
	refusal := a.Reserve(1, Intake)
	if refusal == nil || refusal.Reason != InputPressure || !a.Usage().Paused {
		t.Fatalf("past the high watermark: got %v", refusal)
	}
	a.Release(199, Intake)
	if fired(refusal.Retry) || a.Reserve(1, Intake) == nil {
		t.Fatal("resumed above the low watermark")
	}
	a.Release(1, Intake)
	if !fired(refusal.Retry) || a.Usage().Paused {
		t.Fatal("still paused at the low watermark")
	}
}

func TestAnotherAccountsReleaseWakesAWaiter(t *testing.T) {
	a, b := twoAccounts(100)
	mustReserve(t, a, 75, Plain)
	granted := make(chan error)
	go func() { granted <- b.AwaitReserve(t.Context(), 50, Plain) }()
	a.Release(25, Plain)
	if err := <-granted; err != nil {
		t.Fatal(err)
	}
}

func TestWaitEndsWithItsContextAndNamesTheRefusal(t *testing.T) {
	a, b := twoAccounts(100)
	mustReserve(t, a, 75, Plain)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	err := b.AwaitReserve(ctx, 50, Plain)
	if refusal, ok := errors.AsType[*Refusal](err); !ok || refusal.Reason != BudgetExhausted || !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestSharedBytesAreChargedToBothAndLiveUntilBothAreFreed(t *testing.T) {
	a, b := twoAccounts(1 << 20)
	first, _ := a.Alloc(100, Plain)
	first.Bytes()[0] = 42
	second, _ := first.Share(b, Plain)
	first.Free()
	if second.Bytes()[0] != 42 || a.Usage().Used != 0 || b.Usage().Used != int64(pageSize) {
		t.Errorf("the byte is %d, with %d and %d charged", second.Bytes()[0], a.Usage().Used, b.Usage().Used)
	}
	second.Free()
}

func TestMistakesAreLoud(t *testing.T) {
	a, _ := twoAccounts(1 << 20)
	buffer, _ := a.Alloc(1, Plain)
	if a.Close() == nil {
		t.Error("an account closed quietly while it held bytes")
	}
	buffer.Free()
	for name, mistake := range map[string]func(){"freeing twice": buffer.Free, "releasing too much": func() { a.Release(1, Plain) }} {
		func() {
			defer func() {
				if recover() == nil {
					t.Errorf("%s did not panic", name)
				}
			}()
			mistake()
		}()
	}
}

func TestLargeSlabsAreChargedToThePage(t *testing.T) {
	if got, want := SlabSize(5<<20+1), 5<<20+pageSize; got != want {
		t.Errorf("got %d, want %d", got, want)
	}
	for n := 4 * pageSize; n < largestCached; n += 1021 {
		if size := SlabSize(n); size < n || size > n+n/4 || SlabSize(size) != size {
			t.Fatalf("%d bytes get a slab of %d", n, size)
		}
	}
}

func TestHeapBytesAreAnnouncedNeverTooLow(t *testing.T) {
	var announced int64
	a := NewPool(func(n int64) { announced = n }).NewBudget(64<<20, Watermarks{}).Open("a")
	mustReserve(t, a, 20<<20, Plain)
	if announced < 20<<20 || announced > 22<<20 {
		t.Errorf("announced %d of 20 MiB", announced)
	}
	a.Release(20<<20, Plain)
	if announced > 2<<20 {
		t.Errorf("announced %d of nothing", announced)
	}
}

func TestAnOverdraftStopsBorrowingAndLeavesTheFloors(t *testing.T) {
	a, b := twoAccounts(100)
	mustReserve(t, a, 75, Plain)
	mustReserve(t, a, 200, Overdraft)
	mustReserve(t, b, 25, Plain)
	if b.Reserve(1, Plain) == nil || a.Reserve(1, Plain) == nil {
		t.Fatal("more was granted beside an overdraft")
	}
	a.Release(250, Plain)
	if room := b.Usage().Room; room != 75 {
		t.Fatalf("the room is %d once the overdraft is repaid, want 75", room)
	}
}

func TestNewcomersShareTheStandbyUntilTheirFloorsAreFree(t *testing.T) {
	budget := NewPool(nil).NewBudget(1200, Watermarks{High: 0.8, Low: 0.6})
	budget.SetStandby(80)
	borrower := budget.Open("borrower")
	mustReserve(t, borrower, 1200, Plain)

	first, second := budget.Open("first"), budget.Open("second")
	mustReserve(t, first, 40, Plain)
	mustReserve(t, second, 20, Plain)
	refusal := second.Reserve(1, Plain)
	if refusal == nil || borrower.Reserve(1, Plain) == nil {
		t.Fatal("more than half of what is left of the standby was granted")
	}
	borrower.Release(400, Plain)
	if usage := second.Usage(); !fired(refusal.Retry) || usage.Room != usage.Floor {
		t.Fatalf("after the borrower has drained: %+v", usage)
	}
}
