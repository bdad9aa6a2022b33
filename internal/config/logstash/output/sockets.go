package output

import "github.com/pipeline/pipeline/internal/config/logstash/plugin"

func tcp(o *plugin.Options) plugin.Output {
	n := plugin.NewNative("tcp")
	o.Require("host")
	n.Set("address", "port", o.Address("", 0))
	useCodec(o, &n, "json", stream)
	if o.Enum("mode", "client", "client", "server") == "server" {
		o.Refuse("the output only connects: have the reader listen, or use the pull output of a TOML config", "mode")
	}
	o.Renamed("ssl_enable", "ssl_enabled")
	o.ClientTLS(&n, o.Bool("ssl_enabled", false))
	o.Value("ssl_client_authentication") // for a server
	o.Ignore("it reconnects with a backoff", "reconnect_interval")
	return plugin.Output{Native: n}
}

func udp(o *plugin.Options) plugin.Output {
	n := plugin.NewNative("udp")
	o.Require("host")
	n.Set("address", "port", o.Address("", 0))
	useCodec(o, &n, "json", messages)
	o.Ignore("a datagram that cannot be sent is retried with a backoff", "retry_count", "retry_backoff_ms")
	return plugin.Output{Native: n}
}
