package engine

import (
	"testing"
	"time"
)

// replay feeds a sampler as a pipeline that is looked at every second would, and calls check each time.
func replay(seconds int, step func(second int, r *reading), check func(second int, samples []sample, current sample)) {
	var s sampler
	var counts reading
	for second := range seconds {
		now := time.Unix(int64(second), 0)
		s.take(now, func() reading { return counts })
		step(second, &counts)
		current := sample{counts, now}
		check(second, s.snapshot(current), current)
	}
}

func TestRateOfASlowStreamIsSteadyAndEndsWithIt(t *testing.T) {
	var last time.Time
	replay(400, func(second int, r *reading) {
		if second >= 100 && second < 300 && (second-100)%8 == 0 {
			r.events++
			last = time.Unix(int64(second), 0)
		}
	}, func(second int, samples []sample, current sample) {
		rate := recentRate(samples, current, last)
		flowing := second >= 100 && second < 300
		over := second < 100 || second > 365
		if flowing && (rate < 0.08 || rate > 0.15) || over && rate != 0 || len(samples) > 13 {
			t.Errorf("at %ds the rate is %.3f, from %d samples", second, rate, len(samples))
		}
	})
}

func TestOnlyABacklogThatKeepsGrowingIsReported(t *testing.T) {
	for name, c := range map[string]struct {
		backlog func(second int) int64
		growing bool
	}{
		"half of the events stay": {func(second int) int64 { return int64(500 * second) }, true},
		"it creeps":               {func(second int) int64 { return int64(second) }, false},
		"it is large but level":   {func(int) int64 { return 1e6 }, false},
		"it fills and empties":    {func(second int) int64 { return int64(1000 * (second % 9)) }, false},
		"it drains":               {func(second int) int64 { return int64(1e6 - 500*second) }, false},
	} {
		replay(120, func(second int, r *reading) {
			r.offered += 1000
			r.backlog = c.backlog(second)
		}, func(second int, samples []sample, current sample) {
			if lasted, _ := backlogGrowth(samples, current); second >= 15 && (lasted > 0) != c.growing {
				t.Errorf("%s: at %ds it has grown for %v", name, second, lasted)
			}
		})
	}
}
