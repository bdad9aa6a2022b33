package output

import (
	"slices"

	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
)

// pipeline is a native output for each address, so that each has a queue and a position of its own.
func pipeline(o *plugin.Options) plugin.Output {
	addresses := slices.Compact(slices.Sorted(slices.Values(o.Strings("send_to"))))
	if !o.Bool("ensure_delivery", true) {
		o.Note("ensure_delivery", "is ignored: events wait for an address that is away, and none is discarded")
	}
	o.Value("codec") // which Logstash does not use either
	if len(addresses) == 0 {
		o.Fail("send_to", "needs the address of a pipeline input")
		return plugin.Output{}
	}
	var natives []plugin.Native
	for _, address := range addresses {
		n := plugin.NewNative("pipeline")
		n.Name = "pipeline-" + address
		n.Set("send_to", "send_to", []string{address})
		natives = append(natives, n)
	}
	return plugin.Output{Native: natives[0], More: natives[1:]}
}
