package input

import (
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
)

func udp(o *plugin.Options) Input {
	in := Input{Native: plugin.NewNative("udp")}
	in.Set("listen", "port", o.Address(everyAddress, 0))
	if size := o.Bytes("receive_buffer_bytes", 0); size > 0 {
		in.Set("receive_buffer", "receive_buffer_bytes", size)
	}
	o.Ignore("datagrams of any size are read, and wait in the kernel's buffer", "buffer_size", "queue_size", "workers")
	in.useCodec(o, "plain", messages)

	host := o.Field("source_ip_fieldname", o.ByECS("[host][ip]", "host"))
	in.origin = func(recorded event.Value, to *origin) {
		to.strict = true
		to.offer(host, member(recorded, "peer", "ip"))
	}
	return in
}
