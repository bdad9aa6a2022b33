package engine

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// This file works out what inputs and outputs have done lately, from samples of their counters.
// Samples are taken when a batch arrives or a status is asked for, so an idle pipeline needs no timer.

const (
	// RecentWindow is how far back "recent" goes.
	RecentWindow   = time.Minute
	sampleInterval = 5 * time.Second
)

// RecentInput is what an input has done within the [RecentWindow].
type RecentInput struct {
	Events, CodecFailures int64
	// Rate is in events a second.
	Rate float64
}

// RecentOutput is what an output has done within the [RecentWindow].
type RecentOutput struct {
	// Rate is in events a second.
	Rate float64
	// GrowingFor is how long its backlog has kept growing, or 0, and Growth by how many events.
	GrowingFor time.Duration
	Growth     int64
	// ConditionShare is the part of the last few seconds that went to its condition.
	ConditionShare float64
}

// reading is the counters of an input or an output at some moment.
type reading struct {
	events        int64
	codecFailures int64
	// offered counts the pipeline's events, and backlog those that the output has yet to be given.
	offered, backlog int64
	conditionTime    time.Duration
}

type sample struct {
	reading
	at time.Time
}

// sampler keeps the samples of the last RecentWindow, oldest first. It is safe for concurrent use.
type sampler struct {
	latest atomic.Pointer[time.Time]

	mu      sync.Mutex
	samples []sample
}

// take adds a sample if one is due.
func (s *sampler) take(now time.Time, read func() reading) {
	latest := s.latest.Load()
	if latest != nil && now.Sub(*latest) < sampleInterval || !s.latest.CompareAndSwap(latest, new(now)) {
		return
	}
	next := sample{read(), now}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.samples = slices.DeleteFunc(s.samples, func(old sample) bool {
		return now.Sub(old.at) > RecentWindow || old.reading == next.reading
	})
	s.samples = append(s.samples, next)
}

// snapshot returns the samples, or the current reading alone if there are none yet.
func (s *sampler) snapshot(current sample) []sample {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.samples) == 0 {
		return []sample{current}
	}
	return slices.Clone(s.samples)
}

// sampleCounts is called before an input's batch is counted, so that the batch is among the recent events.
func (in *input) sampleCounts() {
	now := time.Now()
	in.samples.take(now, in.reading)
	if in.pipeline.delivering.Err() != nil {
		return // the queues' mutex may now be held across the disk
	}
	for _, o := range in.pipeline.parts.Load().outputs {
		o.samples.take(now, o.reading)
	}
}

func (in *input) reading() reading {
	return reading{events: in.counts.events.Load(), codecFailures: in.counts.codecFailures.Load()}
}

func (o *output) reading() reading {
	q := o.queue.Status()
	return reading{events: q.Accepted, offered: int64(q.Committed) + q.Lag, backlog: q.Waiting - q.InFlight,
		conditionTime: time.Duration(o.conditionTime.total.Load())}
}

func (in *input) recent(lastEvent time.Time) RecentInput {
	in.samples.take(time.Now(), in.reading)
	current := sample{in.reading(), time.Now()}
	samples := in.samples.snapshot(current)
	return RecentInput{
		Events:        current.events - samples[0].events,
		CodecFailures: current.codecFailures - samples[0].codecFailures,
		Rate:          recentRate(samples, current, lastEvent),
	}
}

func (o *output) recent(lastEvent time.Time) RecentOutput {
	o.samples.take(time.Now(), o.reading)
	current := sample{o.reading(), time.Now()}
	samples := o.samples.snapshot(current)
	r := RecentOutput{Rate: recentRate(samples, current, lastEvent), ConditionShare: conditionShare(samples, current)}
	r.GrowingFor, r.Growth = backlogGrowth(samples, current)
	return r
}

// recentRate returns events a second. It holds steady between the events of a slow stream.
func recentRate(samples []sample, current sample, lastEvent time.Time) float64 {
	first := samples[0]
	for _, s := range samples {
		if s.events == first.events {
			first = s
		}
	}
	events := float64(current.events - first.events)
	if events <= 0 {
		return 0
	}
	// The period is taken to last until the next event is due. One event alone does not say when that is.
	period := 2 * sampleInterval.Seconds()
	if events > 1 {
		period = lastEvent.Sub(first.at).Seconds() * events / (events - 1)
	}
	return events / max(period, current.at.Sub(first.at).Seconds(), 1)
}

// backlogGrowth says for how long, and by how much, a backlog has grown from each sample to the next.
// Both are 0 unless it has done so twice, and by a tenth of the pipeline's events or more.
func backlogGrowth(samples []sample, current sample) (time.Duration, int64) {
	last := len(samples) - 1
	from := last
	for from > 0 && samples[from-1].backlog < samples[from].backlog {
		from--
	}
	if last-from < 2 || current.backlog <= samples[last-1].backlog {
		return 0, 0
	}
	growth := current.backlog - samples[from].backlog
	if 10*growth < current.offered-samples[from].offered {
		return 0, 0
	}
	return current.at.Sub(samples[from].at), growth
}

func conditionShare(samples []sample, current sample) float64 {
	from := samples[0]
	for _, s := range samples {
		if current.at.Sub(s.at) >= sampleInterval/2 {
			from = s
		}
	}
	return float64(current.conditionTime-from.conditionTime) / float64(max(current.at.Sub(from.at), time.Second/2))
}
