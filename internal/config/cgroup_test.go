package config

import (
	"testing"

	"github.com/pipeline/pipeline/plugins/sdk"
)

func TestDefaultLimitShrinksToFitACgroup(t *testing.T) {
	for cgroup, want := range map[uint64]sdk.Size{1 << 30: 256 << 20, 128 << 20: 96 << 20, 32 << 20: 64 << 20} {
		if got := fitCgroup(cgroup); got != want {
			t.Errorf("in %d bytes: got %v, want %v", cgroup, got, want)
		}
	}
}
