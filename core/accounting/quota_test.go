package accounting

import (
	"strings"
	"testing"
)

func TestAQuotaKeepsFloorsAndFollowsItsLimit(t *testing.T) {
	limit := int64(100)
	quota := NewQuota(DescriptorLimit, "file descriptors", func(int64) int64 { return limit })
	greedy, modest := quota.Open("greedy"), quota.Open("modest")
	if refusal := greedy.Take(75, Plain); refusal != nil {
		t.Fatal(refusal)
	}
	refusal := greedy.Take(1, Plain)
	if refusal == nil || refusal.Reason != DescriptorLimit || !strings.Contains(refusal.Error(), "75 file descriptors, its limit is 75") {
		t.Fatalf("past the max: got %v", refusal)
	}
	if refusal := modest.Take(25, Plain); refusal != nil {
		t.Fatalf("within the floor: %v", refusal)
	}
	greedy.Release(1)
	if !fired(refusal.Retry) {
		t.Fatal("a release woke nobody")
	}

	limit = 40
	if greedy.Take(1, Plain) == nil {
		t.Fatal("a lower limit was not noticed")
	}
	if used, size := quota.budget.Usage(); used != 99 || size != 40 {
		t.Fatalf("got %d of %d", used, size)
	}
}

func TestANilShareHasNoLimit(t *testing.T) {
	var share *Share
	if refusal := share.Take(1<<30, Plain); refusal != nil {
		t.Fatal(refusal)
	}
	share.Release(1 << 30)
	share.Close()
}
