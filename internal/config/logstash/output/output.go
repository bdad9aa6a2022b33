// Package output has Logstash's output plugins, each set up on a native output.
package output

import "github.com/pipeline/pipeline/internal/config/logstash/plugin"

// Table returns the plugins.
func Table() plugin.Table[plugin.Output] {
	const other = "use the http, kafka or tcp output, or write an output plugin"
	return plugin.Table[plugin.Output]{
		Plugins: map[string]func(*plugin.Options) plugin.Output{
			"amazon_es":     amazonES,
			"loki":          loki,
			"s3":            s3,
			"null":          null,
			"pipeline":      pipeline,
			"elasticsearch": elasticsearch,
			"file":          file,
			"http":          httpOutput,
			"kafka":         kafka,
			"opensearch":    elasticsearch,
			"tcp":           tcp,
			"udp":           udp,
			"stdout":        stdout,
		},
		Instead: map[string]string{
			"csv":                `use the file output with codec => line { format => "%{a},%{b}" }`,
			"elasticsearch_http": "use the elasticsearch output",
			"email":              other,
			"exec":               other,
			"gelf":               "send JSON with the tcp output, to a raw input in Graylog",
			"graphite":           "use the tcp output with codec => line and a format",
			"jdbc":               other,
			"logentries":         "use the tcp output, with the token in the line codec's format",
			"mongodb":            other,
			"newrelic":           `use the http output with format => "json_batch"`,
			"rabbitmq":           other,
			"redis":              other,
			"solr_http":          `use the http output with format => "json_batch"`,
			"statsd":             `use the udp output with codec => line { format => "name:1|c" }`,
			"syslog":             "use the tcp or udp output with codec => line and a format",
		},
	}
}

func null(o *plugin.Options) plugin.Output {
	readCodec(o.Codec("codec", "plain"), stream)
	return plugin.Output{Native: plugin.NewNative("null")}
}

func stdout(o *plugin.Options) plugin.Output {
	n := plugin.NewNative("stdout")
	useCodec(o, &n, "rubydebug", stream)
	return plugin.Output{Native: n}
}
