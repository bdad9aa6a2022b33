package spool

import (
	"log/slog"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// NewStore is [New] with no limit on scratch disk.
func NewStore(memory *accounting.Account, dir string, log *slog.Logger) *Store {
	return New(sdk.Env{Memory: memory, Dir: dir, Log: log})
}

// Stuck reports whether [Store.Refusal] has one.
func (s *Store) Stuck() bool { return s.Refusal() != nil }
