// Package input has Logstash's input plugins, each set up on a native input.
//
// The native input only cuts bytes into lines, and records in "@metadata" where they came from. The rest
// is done by one [Filter] ahead of the config's own, in these steps:
//
//	origin  turns that record into Logstash's "@metadata" and fields, once for a run of events
//	codec   turns a line into events
//	        the origin's fields, "@version", type, add_field and tags are set
//	finish  is whatever the plugin does last
package input

import (
	"os"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// Table returns the plugins.
func Table() plugin.Table[Input] {
	const poll = "run the query on a schedule outside, and send its results to the http input, or write an input plugin"
	const broker = "have the senders use kafka, http or beats, or write an input plugin"
	return plugin.Table[Input]{
		Plugins: map[string]func(*plugin.Options) Input{
			"file":              file,
			"gelf":              gelf,
			"generator":         generator,
			"heartbeat":         heartbeat,
			"stdin":             stdin,
			"tcp":               tcp,
			"beats":             beats,
			"dead_letter_queue": deadLetterQueue,
			"elastic_agent":     beats,
			"http":              httpInput,
			"kafka":             kafka,
			"pipeline":          pipeline,
			"udp":               udp,
			"syslog":            syslog,
		},
		Instead: map[string]string{
			"elasticsearch": poll,
			"exec":          "pipe the command into the stdin input, or send its output to the tcp input",
			"github":        "use the http input, behind a proxy that checks the signature",
			"http_poller":   poll,
			"jdbc":          poll,
			"journald":      "pipe `journalctl -f -o json` into the stdin input, or use Filebeat",
			"lumberjack":    "use the beats input",
			"rabbitmq":      broker,
			"redis":         broker,
			"relp":          "send syslog over TCP to the syslog input",
			"sqs":           broker,
		},
	}
}

// Input is a native input, and what makes its events Logstash's. Its functions are called concurrently.
type Input struct {
	plugin.Native
	// second, unless its Type is empty, is another native input of the same plugin.
	second plugin.Native

	// origin is given the "@metadata" that the native input recorded. Without it, events have none.
	origin func(recorded event.Value, o *origin)
	// codec is nil if the native input makes whole events.
	codec decoder
	// finish may be nil.
	finish edit.Func
	assets []sdk.Asset

	eventType string
	success   *plugin.Success
}

// ReadCommon reads the options that every input takes.
func (in *Input) ReadCommon(o *plugin.Options) {
	in.eventType = o.String("type", "")
	in.success = plugin.InputSuccess(o)
}

// Natives returns the native inputs to run.
func (in *Input) Natives() []plugin.Native {
	if in.second.Type == "" {
		return []plugin.Native{in.Native}
	}
	return []plugin.Native{in.Native, in.second}
}

// hostname returns this machine's name.
func hostname() event.Value {
	name, err := os.Hostname()
	if err != nil {
		name = "localhost"
	}
	return event.Text(name)
}
