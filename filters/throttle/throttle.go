// Package throttle counts events by key and period, and picks those outside a range of counts.
package throttle

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/filters/internal/state"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// sweepEvery is the number of events between searches for counters that are too old.
const sweepEvery = 1024

type config struct {
	Key         event.Template `toml:"key" required:"true" help:"A template. Events are counted apart for each text that it gives."`
	BeforeCount int64          `toml:"before_count" help:"Throttle events while their count is below this."`
	AfterCount  *int64         `toml:"after_count" help:"Throttle events once their count is above this."`
	Period      time.Duration  `toml:"period" default:"1m" help:"How long a count lasts, by the events' @timestamp, in whole seconds. A key's first event begins its first period."`
	MaxAge      time.Duration  `toml:"max_age" default:"1h" help:"How long a count is kept after its last event, by the same clock."`
	MaxCounters int            `toml:"max_counters" default:"100000" min:"1" help:"The most counts to keep. Those used longest ago are forgotten first."`
	Drop        bool           `toml:"drop" help:"Whether throttled events are dropped. Otherwise add_tags, add_fields and the like are applied to them."`
	edit.SuccessSettings

	periodTemplate event.Template
}

// UsePeriodTemplate has each event give its own period in seconds, as a Logstash config may.
func (c *config) UsePeriodTemplate(t event.Template) { c.periodTemplate = t }

// Spec describes the throttle filter.
func Spec() sdk.Spec[sdk.Filter] {
	return sdk.NewSpec("throttle", "Counts events by key in each period, and tags or drops those past a limit.", build)
}

type filter struct {
	edit.Func
	config
	success *edit.Success

	// keys and counts are apart so that events which come out of order are counted in their own period.
	keys   *state.Cache[keyState]
	counts *state.Cache[count]
	seen   int

	counters, evicted atomic.Int64
}

// keyState and count have times in Unix seconds.
type keyState struct{ origin, lastEvent int64 }

type count struct{ events, lastEvent int64 }

const stateSize = 16

func build(c config) (sdk.Filter, error) {
	if c.Period < time.Second || c.Period%time.Second != 0 {
		return nil, sdk.Invalid("period", "must be a whole number of seconds, and at least 1s")
	}
	success, err := c.Success()
	f := &filter{config: c, success: success}
	f.Func = f.apply
	return f, err
}

// Open implements sdk.Opener.
func (f *filter) Open(_ context.Context, env sdk.Env) error {
	f.keys = state.NewCache[keyState](env.Memory, f.MaxCounters)
	f.counts = state.NewCache[count](env.Memory, f.MaxCounters)
	return nil
}

// Close implements io.Closer.
func (f *filter) Close() error {
	f.keys.Close()
	f.counts.Close()
	return nil
}

// Serial implements sdk.SerialFilter.
func (f *filter) Serial() bool { return true }

// Measure implements sdk.Measurer.
func (f *filter) Measure() []sdk.Metric {
	return []sdk.Metric{
		{Name: "throttle_counters", Help: "Counts that a throttle filter keeps.", Value: float64(f.counters.Load())},
		{Name: "throttle_evictions_total", Help: "Counts that a throttle filter forgot early, for lack of memory.", Value: float64(f.evicted.Load())},
	}
}

func (f *filter) apply(e *event.Event, s *edit.Scratch) {
	now := e.Time().Unix()
	period := f.period(e, s)
	s.Text = f.Key.Append(s.Text[:0], e)
	n := f.count(now, period, s)
	f.seen++
	if f.seen%sweepEvery == 0 {
		f.sweep(now)
	}
	f.counters.Store(int64(f.counts.Len()))
	f.evicted.Store(f.counts.Evicted())
	switch {
	case n >= f.BeforeCount && (f.AfterCount == nil || n <= *f.AfterCount):
	case f.Drop:
		e.Drop()
	default:
		f.success.Apply(e, s)
	}
}

func (f *filter) period(e *event.Event, s *edit.Scratch) int64 {
	if !f.periodTemplate.IsZero() {
		s.Text = f.periodTemplate.Append(s.Text[:0], e)
		text := bytes.TrimSpace(s.Text)
		if seconds, _ := edit.Integer(text[:edit.NumberLength(text)]).Int(); seconds > 0 {
			return seconds
		}
	}
	return int64(f.Period / time.Second)
}

// count counts an event whose key is in s.Text, and returns how many its period has now had.
func (f *filter) count(now, period int64, s *edit.Scratch) int64 {
	if len(s.Text) >= sha256.Size {
		digest := sha256.Sum256(s.Text)
		s.Text = append(s.Text[:0], digest[:]...)
	}
	key := f.keys.Get(s.Text)
	if key == nil {
		key = f.keys.Put(s.Text, keyState{origin: now}, stateSize)
	}
	key.lastEvent = now
	elapsed := (now - key.origin) % period
	if elapsed < 0 {
		elapsed += period
	}
	s.Text = binary.LittleEndian.AppendUint64(s.Text, uint64(now-elapsed))
	c := f.counts.Get(s.Text)
	if c == nil {
		c = f.counts.Put(s.Text, count{}, stateSize)
	}
	c.events++
	c.lastEvent = now
	return c.events
}

// sweep goes by the present event's time and not the latest so far, which one wrong clock would spoil.
func (f *filter) sweep(now int64) {
	oldest := now - int64(f.MaxAge/time.Second)
	f.keys.Expire(func(key *keyState) bool { return key.lastEvent < oldest })
	f.counts.Expire(func(c *count) bool { return c.lastEvent < oldest })
}
