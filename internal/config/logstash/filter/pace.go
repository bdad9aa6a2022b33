package filter

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/lang/field"
	"github.com/pipeline/pipeline/plugins/sdk"
)

func throttleFilter(o *plugin.Options) plugin.Filter {
	o.Require("key")
	m := newMapping(o)
	m.Set("key", "key", o.NativeTemplate("key", ""))
	m.Set("before_count", "before_count", int64(o.Int("before_count", -1)))
	if after := o.Int("after_count", -1); after != -1 {
		m.Set("after_count", "after_count", int64(after))
	}
	m.Set("max_age", "max_age", o.Duration("max_age", time.Second, time.Hour).String())
	counters := o.Int("max_counters", 100_000)
	if counters < 0 { // no limit but that of memory
		counters = 1 << 30
	}
	m.Set("max_counters", "max_counters", int64(counters))
	period, err := event.ParseTemplate(o.NativeTemplate("period", "60"))
	o.Check("period", err)
	plugin.Adjust(&m.Native, func(s interface{ UsePeriodTemplate(event.Template) }) { s.UsePeriodTemplate(period) })
	return m.filter()
}

// sleeper waits once for a group of events, for as long as Logstash would for all of them.
type sleeper struct {
	time    field.Template
	every   int
	replay  bool
	success *plugin.Success

	mu    sync.Mutex
	count int
	clock time.Time // the last event's, in a replay
}

func sleepFilter(o *plugin.Options) plugin.Filter {
	replay := o.Bool("replay", false)
	if !replay {
		o.Require("time")
	}
	seconds := o.Template("time", "1")
	every := o.Int("every", 1)
	return plugin.Filter{Blocking: true, Build: func(success *plugin.Success) (sdk.Filter, error) {
		return &sleeper{time: seconds, every: every, replay: replay, success: success}, nil
	}}
}

// Filter implements sdk.Filter.
func (s *sleeper) Filter(ctx context.Context, events []*event.Event) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	const longest = 1e9 // seconds, which a Duration holds
	total := 0.0
	for _, e := range events {
		if seconds := s.delay(e); seconds > 0 {
			total = min(total+seconds, longest)
		}
	}
	select {
	case <-time.After(time.Duration(total * float64(time.Second))):
		return edit.Func(s.success.Apply).Filter(ctx, events)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// delay returns the seconds to wait for an event.
func (s *sleeper) delay(e *event.Event) float64 {
	text := strings.TrimSpace(string(s.time.Append(nil, e)))
	seconds, _ := strconv.ParseFloat(text[:edit.NumberLength([]byte(text))], 64)
	if s.replay {
		previous := s.clock
		s.clock = e.Time()
		if previous.IsZero() || seconds == 0 {
			return 0
		}
		return s.clock.Sub(previous).Seconds() / seconds
	}
	s.count++
	if s.count < s.every {
		return 0
	}
	s.count = 0
	return seconds
}
