package chain

import (
	"cmp"
	"encoding/json"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/core/event"
)

const (
	// samplesPerFilter is how many failing events a filter keeps. After so many in a burst, it takes
	// one for each sampleInterval.
	samplesPerFilter = 5
	sampleInterval   = time.Second
	// samplesPerGroup bounds those that wait in a group for its commit.
	samplesPerGroup = 8
	// maxSampleSize bounds the JSON of one sample, and sampleStoreSize the memory of all in the daemon.
	maxSampleSize   = 8 << 10
	sampleStoreSize = 256 << 10
	maxReasonSize   = 1 << 10
)

// Sample is an event that a filter has failed on.
type Sample struct {
	Time   time.Time `json:"time"`
	Reason string    `json:"reason"`
	// Tags are those that the event got for the failure.
	Tags []string `json:"tags,omitempty"`
	// Event is as the filter left it, with its "@metadata".
	Event json.RawMessage `json:"event"`
	// Cut says that long values of the event were shortened or left out.
	Cut bool `json:"cut,omitempty"`
}

// explainer is a filter whose reasons take real work, as grok's do. It gives [event.Event.Fail] none, and is
// asked when somebody wants to know. The answer is "" if it would not fail on the event now.
type explainer interface {
	Explain(*event.Event) string
}

const noReason = "the filter gave no reason"

// keptSample is a sample in a store. Only explanation changes once it is there.
type keptSample struct {
	Sample
	epoch       *epoch
	explanation atomic.Pointer[string] // in place of a Reason that is empty
}

type pendingSample struct {
	filter *Filter
	*keptSample
}

func newSample(failure event.Failure, now time.Time) *keptSample {
	const maxTags, maxTagSize = 8, 128
	s := &keptSample{Sample: Sample{Time: now, Reason: shorten(failure.Reason, maxReasonSize)}}
	for _, tag := range failure.Tags[:min(len(failure.Tags), maxTags)] {
		s.Tags = append(s.Tags, shorten(tag, maxTagSize))
	}
	s.Event, s.Cut = excerptJSON(failure.Event, maxSampleSize)
	return s
}

// size has room for a reason that is worked out later.
func (s *keptSample) size() int {
	const overhead = 256
	size := overhead + cap(s.Event) + cmp.Or(len(s.Reason), maxReasonSize)
	for _, tag := range s.Tags {
		size += len(tag)
	}
	return size
}

// SampleStore holds the latest failing events of all the filters in a daemon, in a fixed amount of
// memory. Its zero value is ready, and it is safe for concurrent use.
type SampleStore struct {
	mu      sync.Mutex
	samples []*keptSample // oldest first
	size    int
}

// add makes room by dropping the oldest samples: the filter's own, then those of filters that have others.
func (s *SampleStore) add(sample *keptSample) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if sample.epoch.stored == samplesPerFilter {
		s.removeLocked(slices.IndexFunc(s.samples, func(old *keptSample) bool { return old.epoch == sample.epoch }))
	}
	s.samples = append(s.samples, sample)
	s.size += sample.size()
	sample.epoch.stored++
	for s.size > sampleStoreSize {
		spare := slices.IndexFunc(s.samples, func(old *keptSample) bool { return old.epoch.stored > 1 })
		s.removeLocked(max(spare, 0))
	}
}

func (s *SampleStore) removeLocked(i int) {
	s.size -= s.samples[i].size()
	s.samples[i].epoch.stored--
	s.samples = slices.Delete(s.samples, i, i+1)
}

// of returns a filter's samples, newest first.
func (s *SampleStore) of(e *epoch) (own []*keptSample) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, sample := range slices.Backward(s.samples) {
		if sample.epoch == e {
			own = append(own, sample)
		}
	}
	return own
}

// samplesWanted returns how many failing events the filter would keep now.
func (f *Filter) samplesWanted(now time.Time) int {
	unspent := time.Duration(now.UnixNano() - f.epoch.samplesSpent.Load())
	return int(min(max(unspent/sampleInterval, 0), samplesPerFilter))
}

func (f *Filter) keep(s *keptSample) {
	spent := max(f.epoch.samplesSpent.Load(), s.Time.Add(-samplesPerFilter*sampleInterval).UnixNano())
	f.epoch.samplesSpent.Store(min(spent+int64(sampleInterval), s.Time.UnixNano()))
	s.epoch = f.epoch
	f.samples.add(s)
}

// Samples returns the latest events that the filter has failed on, newest first. Some reasons are known only
// after [Filter.ExplainSamples].
func (f *Filter) Samples() []Sample {
	samples := []Sample{}
	for _, kept := range f.samples.of(f.epoch) {
		s := kept.Sample
		if explanation := kept.explanation.Load(); explanation != nil {
			s.Reason = *explanation
		} else if s.Reason == "" {
			s.Reason = "the reason has not been worked out yet: ask again"
		}
		samples = append(samples, s)
	}
	return samples
}

// ExplainSamples works out the reasons that the filter's samples lack. That may take a second for each.
func (f *Filter) ExplainSamples() {
	for _, s := range f.samples.of(f.epoch) {
		if s.Reason != "" || s.explanation.Load() != nil {
			continue
		}
		batch := event.NewBatch(nil)
		batch.AppendJSON(s.Event)
		for e := range event.Events(batch.Span()) {
			reason := f.explain(e)
			if s.Cut && reason != noReason {
				reason += " (judged by the shortened event)"
			}
			s.explanation.Store(&reason)
		}
	}
}

// explain returns the reason of a failure for which the filter has given none.
func (f *Filter) explain(e *event.Event) string {
	instance, ok := f.instance.(explainer)
	if !ok || f.serial {
		return noReason
	}
	var reason string
	if err := protect(func() { reason = instance.Explain(e) }); err != nil {
		return noReason
	}
	if reason == "" {
		return "the filter would accept this event now"
	}
	return shorten(reason, maxReasonSize)
}
