package engine

import (
	"sync"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/config"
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
	m.setHeap(&m.reserve, int64(c.Plan.Heap))
}

func (m *memory) setHeap(part *int64, bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if *part = bytes; m.limitHeap != nil {
		m.limitHeap(m.reserve + m.charged)
	}
}
