package config

import (
	"context"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/lang/regex"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type holding struct {
	asset sdk.Asset
}

func (holding) Filter(context.Context, []*event.Event) error { return nil }

func (h holding) Assets() []sdk.Asset { return []sdk.Asset{h.asset} }

// planned returns a config with a filter for each asset, all within a group.
func planned(t *testing.T, memory Memory, assets ...sdk.Asset) *Config {
	t.Helper()
	pipeline := &Pipeline{Outputs: []*Output{{}}}
	for _, asset := range assets {
		f := new(Filter)
		f.Instance = holding{asset: asset}
		pipeline.Filters = append(pipeline.Filters, &Filter{Else: []*Filter{f}})
	}
	memory.HighWatermark = 0.8
	if memory.Queues == (Portion{}) {
		memory.Inputs = Portion{percent: 30}
		memory.Queues = Portion{percent: 50}
		memory.Delivery = Portion{percent: 20}
	}
	c := &Config{Pipelines: []*Pipeline{pipeline}}
	c.Memory = memory
	if err := c.plan(); err != nil {
		t.Fatal(err)
	}
	if p := c.Plan; p.Reserve+p.Inputs+p.Queues+p.Delivery > p.Limit {
		t.Fatalf("the parts of %+v pass its limit", p)
	}
	return c
}

func TestTheReserveHoldsScratchAndEachSharedAssetOnce(t *testing.T) {
	memory := Memory{Limit: 256 * mebibyte}
	shared := sdk.Asset{ID: "dictionary", Size: 10 * mebibyte, Loading: 15 * mebibyte}
	own := sdk.Asset{Size: 2 * mebibyte, Loading: 2 * mebibyte}
	bare, c := planned(t, memory).Plan, planned(t, memory, shared, shared, own, own)
	const assets = (10 + 2 + 2 + 15) * mebibyte
	p := c.Plan
	if p.Assets != assets || p.Heap != bare.Heap+assets || p.Scratch != 32*mebibyte || p.Reserve != bare.Reserve+assets+p.Scratch-workerReserve {
		t.Errorf("got %+v, and without filters %+v", p, bare)
	}
	if len(c.Warnings) > 0 {
		t.Errorf("got the warnings %q", c.Warnings)
	}
}

func TestThousandsOfPlainFiltersAreInThePlan(t *testing.T) {
	memory := Memory{Limit: 256 * mebibyte}
	few, many := planned(t, memory, sdk.Asset{}).Plan, planned(t, memory, make([]sdk.Asset, 512)...).Plan
	const want = 12 * mebibyte // for 512 groups and their 512 filters
	if few.Assets != 0 || many.Assets != want || many.Heap != few.Heap+want {
		t.Errorf("got %+v for one filter, and %+v for many", few, many)
	}
}

func TestAMappedFileIsInTheReserveButNotInTheHeap(t *testing.T) {
	memory := Memory{Limit: 256 * mebibyte}
	bare := planned(t, memory, sdk.Asset{}).Plan
	p := planned(t, memory, sdk.Asset{Size: 64 * mebibyte, Mapped: 60 * mebibyte}).Plan
	if p.Reserve != bare.Reserve+64*mebibyte || p.Heap != bare.Heap+4*mebibyte {
		t.Errorf("got %+v, and without the file %+v", p, bare)
	}
}

func TestTheDefaultLimitGrowsWithAssets(t *testing.T) {
	small := planned(t, Memory{}, sdk.Asset{Size: 100 << 10}).Plan
	large := planned(t, Memory{}, sdk.Asset{Size: 200 * mebibyte})
	if cgroup, err := memlimit.FromCgroup(); err == nil && cgroup < 1<<30 {
		t.Skip("the cgroup leaves no room to grow")
	}
	if small.Limit != defaultLimit || large.Plan.Queues < small.Queues || len(large.Warnings) > 0 {
		t.Errorf("got %+v and %+v, with the warnings %q", small, large.Plan, large.Warnings)
	}
}

func TestALimitTooSmallForTheFiltersWarnsOfOneThatWouldDo(t *testing.T) {
	sized := Memory{Inputs: Portion{size: 8 * mebibyte}, Queues: Portion{size: 14 * mebibyte}, Delivery: Portion{size: 5 * mebibyte}}
	for _, memory := range []Memory{{}, sized} {
		for _, size := range []int{10 * mebibyte, 300 * mebibyte} {
			memory.Limit = leastLimit
			c := planned(t, memory, sdk.Asset{Size: size})
			advice := regexp.MustCompile(`raise memory.limit to (\w+)`).FindStringSubmatch(strings.Join(c.Warnings, "\n"))
			if advice == nil || c.Plan.Queues < planned(t, memory).Plan.Queues/2 {
				t.Fatalf("got %+v with the warnings %q", c.Plan, c.Warnings)
			}
			if err := memory.Limit.UnmarshalText([]byte(advice[1])); err != nil {
				t.Fatal(err)
			}
			if warnings := strings.Join(planned(t, memory, sdk.Asset{Size: size}).Warnings, "\n"); strings.Contains(warnings, "too small") {
				t.Errorf("with %s: %s", advice[1], warnings)
			}
		}
	}
}

func TestFiltersTakeNoMemoryThatTheLargestEventNeeds(t *testing.T) {
	shares := Memory{Inputs: Portion{percent: 12}, Queues: Portion{percent: 60}, Delivery: Portion{percent: 20}}
	p := &planner{memory: shares, pipelines: 1, outputs: 1, hasFilters: true, largestEvent: mebibyte}
	if !p.spares(leastLimit, 2*mebibyte) {
		t.Error("the budgets do not spare what no event needs")
	}
	// This would leave the inputs 2.1 MiB. Half of that is too little for an event of 1 MiB and its batch.
	if p.spares(leastLimit, 12*mebibyte) {
		t.Error("the budgets spare so much that lines of max_event_size would be truncated")
	}
}

func TestAutomataGetWhatTheBudgetsCanSpareUpToAnEighth(t *testing.T) {
	var patterns []sdk.Asset
	for i := range 30 {
		re, err := regex.Compile(strings.Repeat(`\d{1000}`, 25) + strconv.Itoa(i))
		if err != nil {
			t.Fatal(err)
		}
		patterns = append(patterns, sdk.Asset{ID: re})
	}
	memory := Memory{Limit: 256 * mebibyte}
	few, many := planned(t, memory, patterns[0]).Plan, planned(t, memory, patterns...).Plan
	const eighth = 32 * mebibyte
	if few.Automata != 0 || many.Automata != eighth || many.Heap != few.Heap+eighth || many.Reserve != few.Reserve+eighth {
		t.Errorf("got %+v for one pattern, and %+v for many", few, many)
	}
	least := planned(t, Memory{Limit: leastLimit}, patterns...)
	if least.Plan.Automata > leastLimit/8 || len(least.Warnings) != len(planned(t, Memory{Limit: leastLimit}, patterns[0]).Warnings) {
		t.Errorf("got %+v, with the warnings %q", least.Plan, least.Warnings)
	}
}
