package engine

import (
	"sync"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/lang/regex"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// memory is the three budgets, and the Go heap's limit, which follows the bytes charged to them.
type memory struct {
	inputs, queues, delivery *accounting.Budget

	mu               sync.Mutex
	limitHeap        func(bytes int64)
	reserve, charged int64
}

func newMemory(limitHeap func(int64)) *memory {
	m := &memory{limitHeap: limitHeap}
	pool := accounting.NewPool(func(charged int64) { m.setHeap(&m.charged, charged) })
	m.inputs, m.queues, m.delivery = pool.NewBudget(0, accounting.Watermarks{}),
		pool.NewBudget(0, accounting.Watermarks{}), pool.NewBudget(0, accounting.Watermarks{})
	return m
}

func (m *memory) resize(c *config.Config) {
	marks := accounting.Watermarks{High: c.Memory.HighWatermark, Low: c.Memory.LowWatermark}
	m.inputs.Resize(int64(c.Plan.Inputs), marks)
	m.queues.Resize(int64(c.Plan.Queues), marks)
	m.delivery.Resize(int64(c.Plan.Delivery), marks)
	m.inputs.SetStandby(standby(c.Plan.Inputs))
	m.queues.SetStandby(standby(c.Plan.Queues))
	m.delivery.SetStandby(standby(c.Plan.Delivery))
	regex.SetCacheSize(regex.BaseCacheSize + int(c.Plan.Automata))
	m.setHeap(&m.reserve, int64(c.Plan.Heap))
}

// standby returns what a budget may take from the reserve for accounts that a reload adds while their
// floors are borrowed. The three fit in the part of the reserve that is a 32nd of the limit.
func standby(budget sdk.Size) int64 { return max(int64(budget)/32, 512<<10) }

func (m *memory) setHeap(part *int64, bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	*part = bytes
	if m.limitHeap != nil {
		m.limitHeap(m.reserve + m.charged)
	}
}
