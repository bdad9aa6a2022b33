package filter

import (
	"math/rand/v2"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/plugins/sdk"
)

func dropFilter(o *plugin.Options) plugin.Filter {
	share := o.Float("percentage", 100) / 100
	return plugin.Filter{Build: func(*plugin.Success) (sdk.Filter, error) {
		return edit.Func(func(e *event.Event, _ *edit.Scratch) {
			if share >= 1 || rand.Float64() < share {
				e.Drop()
			}
		}), nil
	}}
}
