package config

import (
	"fmt"
	"runtime"
	"strconv"
	"strings"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/settings"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	defaultLimit = 256 << 20
	leastLimit   = 64 << 20

	// The reserve's parts. The binary's own pages are resident too, and are not the Go runtime's.
	baseReserve    = 32 << 20
	binaryPages    = 22 << 20
	workerReserve  = 1 << 20
	limitPerWorker = 32 << 20
	// componentReserve is an input's or an output's goroutine, state and metrics.
	componentReserve = 32 << 10

	// leastFloor holds a connection and a few pages.
	leastFloor = 8 << 10
)

// Plan is how the memory limit is split.
type Plan struct {
	Limit, Reserve           sdk.Size
	Inputs, Queues, Delivery sdk.Size
	// Heap is the part of the reserve that the Go runtime may use.
	Heap    sdk.Size
	Workers int
	// Outputs is the number of accounts in each of the last two budgets.
	Outputs int
}

// Portion is a budget's size: a percentage of what the reserve leaves, or a number of bytes.
type Portion struct {
	percent float64
	size    sdk.Size
}

// UnmarshalText reads "30%" or "8MiB".
func (p *Portion) UnmarshalText(text []byte) error {
	number, isShare := strings.CutSuffix(strings.TrimSpace(string(text)), "%")
	if !isShare {
		return p.size.UnmarshalText(text)
	}
	var err error
	p.percent, err = strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err != nil || !(p.percent > 0 && p.percent <= 100) {
		return fmt.Errorf("%q is not a share above 0%% and up to 100%%", text)
	}
	return nil
}

func (p Portion) of(available sdk.Size) sdk.Size {
	return p.size + sdk.Size(float64(available)*p.percent/100)
}

// fitCgroup leaves a quarter of a small cgroup to what it is charged beside this process: socket
// buffers, dirty pages and plugins.
func fitCgroup(cgroup uint64) sdk.Size {
	return sdk.Size(max(min(defaultLimit, cgroup/4*3), leastLimit))
}

func (c *Config) plan() error {
	m := &c.Memory
	if m.LowWatermark >= m.HighWatermark {
		return sdk.Invalid("memory.low_watermark", "%v must be below high_watermark, %v", m.LowWatermark, m.HighWatermark)
	}
	cgroup, err := memlimit.FromCgroup()
	if err != nil {
		cgroup = 1 << 62
	}
	if m.Limit == 0 {
		m.Limit = fitCgroup(cgroup)
	}
	if uint64(m.Limit) > cgroup {
		c.Warnings = append(c.Warnings, fmt.Sprintf("memory.limit, %v, is above the cgroup's %v: the kernel may kill the daemon", m.Limit, sdk.Size(cgroup)))
	}

	p := Plan{Limit: m.Limit, Workers: min(runtime.GOMAXPROCS(0), int(m.Limit/limitPerWorker))}
	components := 0
	for _, pipeline := range c.Pipelines {
		p.Outputs += len(pipeline.Outputs)
		components += len(pipeline.Inputs) + len(pipeline.Outputs)
	}
	p.Reserve = baseReserve + m.Limit/32 + sdk.Size(p.Workers*workerReserve+components*componentReserve)
	p.Heap = p.Reserve - binaryPages
	available := m.Limit - p.Reserve
	if available <= 0 {
		return sdk.Invalid("memory.limit", "%v is less than the reserve of %v that %d pipelines need: raise it", m.Limit, p.Reserve, len(c.Pipelines))
	}
	p.Inputs, p.Queues, p.Delivery = m.Inputs.of(available), m.Queues.of(available), m.Delivery.of(available)
	if sum := p.Inputs + p.Queues + p.Delivery; sum > available {
		return sdk.Invalid("memory", "inputs (%v), queues (%v) and delivery (%v) come to %v, but the limit of %v leaves %v after the reserve: "+
			"lower one of them or raise the limit", p.Inputs, p.Queues, p.Delivery, sum, m.Limit, available)
	}
	for _, budget := range []struct {
		key      string
		size     sdk.Size
		accounts int
	}{{"inputs", p.Inputs, len(c.Pipelines)}, {"queues", p.Queues, p.Outputs}, {"delivery", p.Delivery, p.Outputs}} {
		if _, floor, _ := accounting.Shares(int64(budget.size), budget.accounts); floor < leastFloor {
			return sdk.Invalid("memory."+budget.key, "%v gives each of %d accounts a floor of %v, below the least of %v: raise it or memory.limit",
				budget.size, budget.accounts, sdk.Size(floor), sdk.Size(leastFloor))
		}
	}
	c.Plan = p
	c.warnOfSmallFloors()
	return nil
}

func (c *Config) warnOfSmallFloors() {
	var largest sdk.Size
	for _, pipeline := range c.Pipelines {
		for _, input := range pipeline.Inputs {
			if input.settings != nil {
				size, _ := settings.Lookup(input.settings, "max_event_size").(sdk.Size)
				largest = max(largest, size)
			}
		}
	}
	warn := func(budget string, size sdk.Size, accounts int) {
		switch _, floor, most := accounting.Shares(int64(size), accounts); {
		case most < int64(largest):
			c.Warnings = append(c.Warnings, fmt.Sprintf("the max of each account in the %s budget, %v, is below max_event_size, %v: "+
				"an event that large cannot pass; raise memory.limit or memory.%[1]s, or lower max_event_size", budget, sdk.Size(most), largest))
		case floor < int64(largest):
			c.Warnings = append(c.Warnings, fmt.Sprintf("the floor of each account in the %s budget, %v, is below max_event_size, %v: "+
				"a larger event may wait for other accounts to drain", budget, sdk.Size(floor), largest))
		}
	}
	warn("inputs", c.Plan.Inputs, len(c.Pipelines))
	warn("queues", c.Plan.Queues, c.Plan.Outputs)
}
