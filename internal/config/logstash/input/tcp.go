package input

import (
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
	"github.com/pipeline/pipeline/internal/lang/field"
)

const everyAddress = "0.0.0.0"

func tcp(o *plugin.Options) Input {
	in := Input{Native: plugin.NewNative("tcp")}
	in.Set("listen", "port", o.Address(everyAddress, 0))
	in.Set("proxy_protocol", "proxy_protocol", o.Bool("proxy_protocol", false))
	in.useCodec(o, "line", stream).framing.KeepMark = true
	o.ServerTLS(&in.Native, true)
	if o.Enum("mode", "server", "server", "client") == "client" {
		o.Refuse("the input only listens: have the other end connect to it", "mode")
	}
	o.Ignore("connections are kept alive, and stay open while they are silent", "tcp_keep_alive", "data_timeout")
	if o.Bool("dns_reverse_lookup_enabled", !o.ECS()) {
		o.Note("dns_reverse_lookup_enabled", "a sender's name is not looked up, so its address stands for it: set this to false, and use the dns filter for names")
	}

	ecs := o.ECS()
	host := field.Of("host")
	port := field.Of("port")
	subjectField := field.Of("sslsubject")
	in.origin = func(recorded event.Value, to *origin) {
		peer := member(recorded, "peer")
		ip := member(peer, "ip")
		subject := member(peer, "subject")
		if !ecs {
			to.writeMetadata(`{"ip_address":?}`, ip)
			to.offer(host, ip)
			to.offer(port, member(peer, "port"))
			to.offer(subjectField, subject)
			return
		}
		to.writeMetadata(`{"input":{"tcp":{"source":{"name":?,"ip":?,"port":?}`, ip, ip, member(peer, "port"))
		if subject.Exists() {
			to.writeMetadata(`,"tls":{"client":{"subject":?}}`, subject)
		}
		to.writeMetadata(`}}}`)
	}
	return in
}
