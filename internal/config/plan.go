package config

import (
	"fmt"
	"runtime"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/settings"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	mebibyte = 1 << 20

	defaultLimit = 256 << 20
	leastLimit   = 64 << 20

	// The reserve's parts. The binary's own pages are resident too, and are not the Go runtime's.
	baseReserve    = 32 << 20
	leastHeap      = 8 << 20
	workerReserve  = event.OrdinaryScratch
	mostScratch    = 256 << 20
	limitPerWorker = 32 << 20
	// componentReserve is an input's or an output's goroutine, state and metrics.
	componentReserve = 32 << 10

	// eventMargin is what a batch holds beside its only event.
	eventMargin = 2 << 10
	// leastFloor holds a connection and a few pages.
	leastFloor = 8 << 10
)

// Plan is how the memory limit is split.
type Plan struct {
	Limit, Reserve           sdk.Size
	Inputs, Queues, Delivery sdk.Size
	// Heap is the part of the reserve that the Go runtime may use.
	Heap sdk.Size
	// Scratch is what the filters may take for one group of events, which one worker at a time can do.
	// The reserve holds it if any pipeline has filters.
	Scratch sdk.Size
	// Assets is the part of the reserve that is for large dictionaries, patterns and databases.
	Assets sdk.Size
	// Automata is the part of the heap that long lists of patterns add to the cache of their automata.
	Automata sdk.Size
	Workers  int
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
	assets, mapped, automata := c.assets()
	if m.Limit == 0 {
		// The reserve grows with the limit, so the limit grows by a quarter more than the assets.
		grown := (defaultLimit + assets + assets/4 + mebibyte - 1) / mebibyte * mebibyte
		m.Limit = max(fitCgroup(cgroup), min(grown, sdk.Size(cgroup/4*3)))
	}
	if uint64(m.Limit) > cgroup {
		c.Warnings = append(c.Warnings, fmt.Sprintf("memory.limit, %v, is above the cgroup's %v: the kernel may kill the daemon", m.Limit, sdk.Size(cgroup)))
	}
	p := newPlanner(c, assets, mapped)
	plain, err := p.split(m.Limit, 0)
	if err != nil {
		return err
	}
	// A config that runs is never refused for its filters: they get what the budgets can spare.
	needed := p.filtersNeed(m.Limit)
	// Automata come last, and without a warning: with less memory they are only slower.
	wanted := needed + min(automata, m.Limit/8)
	steps := sort.Search(int(wanted/mebibyte), func(n int) bool { return !p.spares(m.Limit, sdk.Size(n+1)*mebibyte) })
	c.Plan = plain
	if steps > 0 {
		c.Plan, _ = p.split(m.Limit, sdk.Size(steps)*mebibyte) // spares has tried it
	}
	c.Plan.Automata = max(sdk.Size(steps)*mebibyte-needed, 0)
	c.Plan.Heap += c.Plan.Automata
	if sdk.Size(steps)*mebibyte < needed {
		c.Warnings = append(c.Warnings, p.shortfall(m.Limit))
	}
	c.warnOfSmallFloors(p.largestEvent)
	c.limitOutputConditions()
	return nil
}

// limitOutputConditions gives the conditions of outputs the bound that a group gives those of filters.
func (c *Config) limitOutputConditions() {
	for _, pipeline := range c.Pipelines {
		for _, output := range pipeline.Outputs {
			if condition, ok := output.Condition.(interface{ LimitMemory(bytes int) }); ok {
				condition.LimitMemory(int(c.Plan.Scratch))
			}
		}
	}
}

// planner splits a limit for one config.
type planner struct {
	memory                         Memory
	pipelines, outputs, components int
	hasFilters                     bool
	assets, mapped, largestEvent   sdk.Size
}

func newPlanner(c *Config, assets, mapped sdk.Size) *planner {
	p := &planner{memory: c.Memory, pipelines: len(c.Pipelines), assets: assets, mapped: mapped}
	p.hasFilters = slices.ContainsFunc(c.Pipelines, func(pipeline *Pipeline) bool { return len(pipeline.Filters) > 0 })
	for _, pipeline := range c.Pipelines {
		p.outputs += len(pipeline.Outputs)
		p.components += len(pipeline.Inputs) + len(pipeline.Outputs)
		for _, input := range pipeline.Inputs {
			if input.settings != nil {
				size, _ := settings.Lookup(input.settings, "max_event_size").(sdk.Size)
				p.largestEvent = max(p.largestEvent, size)
			}
		}
	}
	return p
}

// scratch is an eighth of a limit, or up to a quarter where events may be large for it.
func (p *planner) scratch(limit sdk.Size) sdk.Size {
	return min(max(limit/8, 6*p.largestEvent), limit/4, mostScratch) / mebibyte * mebibyte
}

// filtersNeed returns what filters add to the reserve, in whole mebibytes.
func (p *planner) filtersNeed(limit sdk.Size) sdk.Size {
	if !p.hasFilters {
		return p.assets
	}
	return p.assets + p.scratch(limit) - workerReserve
}

// split divides a limit, with extra bytes in the reserve.
func (p *planner) split(limit, extra sdk.Size) (Plan, error) {
	plan := Plan{Limit: limit, Scratch: p.scratch(limit), Assets: p.assets, Outputs: p.outputs}
	plan.Workers = min(runtime.GOMAXPROCS(0), int(limit/limitPerWorker))
	reserve := baseReserve + limit/32 + sdk.Size(plan.Workers*workerReserve+p.components*componentReserve)
	// Assets count in full even if the budgets cannot spare them, since collecting all the time would not
	// make them smaller.
	plan.Heap = max(reserve-sdk.Size(binaryCost()), leastHeap) + p.assets - p.mapped
	plan.Reserve = reserve + extra
	available := limit - plan.Reserve
	if available <= 0 {
		return plan, sdk.Invalid("memory.limit", "%v is less than the reserve of %v that this config needs: raise it", limit, plan.Reserve)
	}
	plan.Inputs = p.memory.Inputs.of(available)
	plan.Queues = p.memory.Queues.of(available)
	plan.Delivery = p.memory.Delivery.of(available)
	if sum := plan.Inputs + plan.Queues + plan.Delivery; sum > available {
		return plan, sdk.Invalid("memory", "inputs (%v), queues (%v) and delivery (%v) come to %v, but the limit of %v leaves %v after the reserve: "+
			"lower one of them or raise the limit", plan.Inputs, plan.Queues, plan.Delivery, sum, limit, available)
	}
	for _, budget := range []struct {
		key      string
		size     sdk.Size
		accounts int
		holder   string
	}{{"inputs", plan.Inputs, p.pipelines, "pipeline"}, {"queues", plan.Queues, p.outputs, "output"}, {"delivery", plan.Delivery, p.outputs, "output"}} {
		if _, floor, _ := accounting.Shares(int64(budget.size), budget.accounts); floor < leastFloor {
			return plan, sdk.Invalid("memory."+budget.key, "%v gives each %s a floor of %v, below the minimum of %v: raise it or memory.limit",
				budget.size, budget.holder, sdk.Size(floor), sdk.Size(leastFloor))
		}
	}
	return plan, nil
}

// spares reports whether the budgets can give up extra bytes. They must keep half of their memory or
// half the default limit, and still pass every event that they passed before.
func (p *planner) spares(limit, extra sdk.Size) bool {
	plain, _ := p.split(limit, 0)
	plan, err := p.split(limit, extra)
	if err != nil || limit-plan.Reserve < min((limit-plain.Reserve)/2, defaultLimit/2) {
		return false
	}
	return p.largestBatch(plan) == p.largestBatch(plain)
}

// largestBatch returns how large a batch of one event may be on its way through the inputs and the
// queues, up to what max_event_size needs. An input can count on only half of its account.
func (p *planner) largestBatch(plan Plan) int64 {
	_, _, input := accounting.Shares(int64(plan.Inputs), p.pipelines)
	_, _, queue := accounting.Shares(int64(plan.Queues), p.outputs)
	needed := accounting.SlabSize(int(p.largestEvent) + eventMargin)
	return min(input/2, queue, int64(needed))
}

// shortfall is the warning for a limit that cannot hold what the filters need.
func (p *planner) shortfall(limit sdk.Size) string {
	const step = 8 * mebibyte
	enough := (limit/step + 1) * step
	for !p.spares(enough, p.filtersNeed(enough)) && enough < 4*(limit+p.assets) {
		enough += step
	}
	needs := fmt.Sprintf("%v of scratch memory", p.scratch(limit))
	if p.assets > 0 {
		needs = fmt.Sprintf("%v for dictionaries and patterns and %s", p.assets, needs)
	}
	return fmt.Sprintf("memory.limit, %v, is too small for the filters, which need %s beside the budgets: "+
		"the daemon may use more than the limit; raise memory.limit to %v", limit, needs, enough)
}

func (c *Config) warnOfSmallFloors(largest sdk.Size) {
	warn := func(budget string, size sdk.Size, accounts int, remedy string) {
		switch _, floor, most := accounting.Shares(int64(size), accounts); {
		case most < int64(largest):
			c.Warnings = append(c.Warnings, fmt.Sprintf("the max of each account in the %s budget, %v, is below max_event_size, %v: "+
				"an event that large cannot pass; raise memory.limit or memory.%[1]s, or lower max_event_size%[4]s", budget, sdk.Size(most), largest, remedy))
		case floor < int64(largest):
			c.Warnings = append(c.Warnings, fmt.Sprintf("the floor of each account in the %s budget, %v, is below max_event_size, %v: "+
				"a larger event may wait for other accounts to drain", budget, sdk.Size(floor), largest))
		}
	}
	warn("inputs", c.Plan.Inputs, len(c.Pipelines), "")
	warn("queues", c.Plan.Queues, c.Plan.Outputs, `; an output with when_oversized = "dead_letter" sets it aside and goes on`)
}
