package intake_test

import (
	"testing"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/intake"
)

func TestBatchIsNotKeptWaitingByPinnedBytesPastTheirHalf(t *testing.T) {
	account := accounting.NewPool(nil).NewBudget(1<<20, accounting.Watermarks{High: 0.8, Low: 0.6}).Open("test")
	_ = account.Reserve(600<<10, accounting.Pinned|accounting.Overdraft)
	// With no sink, a refusal that was waited on would panic.
	batch, err := intake.NewBatch(t.Context(), nil, account, 512<<10)
	if err != nil || !batch.Fits(500<<10) {
		t.Fatalf("got %v", err)
	}
	batch.Free()
}
