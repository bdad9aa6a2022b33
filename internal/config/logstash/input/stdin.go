package input

import (
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
)

func stdin(o *plugin.Options) Input {
	in := Input{Native: plugin.NewNative("stdin")}
	in.useCodec(o, "line", stream)
	host := ecsField(o, "[host][hostname]", "host")
	name := hostname()
	in.origin = func(_ event.Value, to *origin) {
		to.strict = true
		to.offer(host, name)
	}
	return in
}
