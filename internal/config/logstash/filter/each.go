package filter

import (
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// eachEvent is a stateless filter whose function reports whether it has succeeded on an event.
func eachEvent(apply func(e *event.Event, s *edit.Scratch) bool, assets ...sdk.Asset) plugin.Filter {
	return plugin.Filter{Build: func(success *plugin.Success) (sdk.Filter, error) {
		return edit.WithAssets(assets, thenSuccess(apply, success)), nil
	}}
}

func thenSuccess(apply func(e *event.Event, s *edit.Scratch) bool, success *plugin.Success) edit.Func {
	return func(e *event.Event, s *edit.Scratch) {
		if apply(e, s) {
			success.Apply(e, s)
		}
	}
}

// eachEventTagging is [eachEvent] for a filter whose failure tags the user can choose.
func eachEventTagging(tags []string, apply func(e *event.Event, s *edit.Scratch) bool, assets ...sdk.Asset) plugin.Filter {
	return plugin.Filter{Build: func(success *plugin.Success) (sdk.Filter, error) {
		return &taggingFilter{thenSuccess(apply, success), assets, tags}, nil
	}}
}

// taggingFilter names its failure tags, so that a replay can take them off dead letters.
type taggingFilter struct {
	edit.Func
	assets []sdk.Asset
	tags   []string
}

func (f *taggingFilter) Assets() []sdk.Asset   { return f.assets }
func (f *taggingFilter) FailureTags() []string { return f.tags }

// fail is [event.Event.Fail], unless what failed was a lack of room, which has a tag of its own.
func fail(e *event.Event, reason func() string, tags ...string) {
	if e.Reserve(0) {
		e.Fail(reason, tags...)
	}
}
