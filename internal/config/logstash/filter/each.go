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

// tagFailure tags an event, unless what failed was a lack of room, which has a tag of its own.
func tagFailure(e *event.Event, tags ...string) {
	if e.Reserve(0) {
		edit.Tag(e, tags)
	}
}
