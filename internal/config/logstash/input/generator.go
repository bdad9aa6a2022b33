package input

import (
	"slices"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
	"github.com/pipeline/pipeline/internal/lang/field"
)

func generator(o *plugin.Options) Input {
	in := Input{Native: plugin.NewNative("generator")}
	message := o.String("message", "Hello world!")
	if message == "stdin" {
		o.Refuse("write the text itself, or use the stdin input", "message")
	}
	// Each of Logstash's threads makes all the events.
	const mostThreads = 1024
	threads := min(max(o.Int("threads", 1), 1), mostThreads)
	in.Set("lines", "lines", slices.Repeat(o.Strings("lines", message), threads))
	in.Set("count", "count", max(o.Int("count", 0), 0))
	in.useCodec(o, "plain", messages)

	host := ecsField(o, "[host][name]", "host")
	sequence := ecsField(o, "[event][sequence]", "sequence")
	name := hostname()
	in.origin = func(recorded event.Value, to *origin) {
		to.force(host, name)
		to.force(sequence, member(recorded, "sequence"))
	}
	return in
}

func heartbeat(o *plugin.Options) Input {
	in := Input{Native: plugin.NewNative("generator")}
	message := o.String("message", "ok")
	counter := o.Enum("sequence", "none", "none", "epoch", "sequence")
	// Before there was the option sequence, these two messages stood for it.
	keepsMessage := o.Has("sequence") || message != "epoch" && message != "sequence"
	if !keepsMessage {
		counter = message
	}
	in.Set("lines", "message", []string{message})
	in.Set("count", "count", max(o.Int("count", 0), 0))
	in.Set("interval", "interval", o.Duration("interval", time.Second, time.Minute).String())
	o.Ignore("one heartbeat is sent each interval", "threads")
	frame(o, &in.Native, in.readCodec(o.Codec("codec", "plain"), messages)) // which decodes nothing, as in Logstash

	host := ecsField(o, "[host][name]", "host")
	clock := ecsField(o, "[event][sequence]", "clock")
	name := hostname()
	in.origin = func(recorded event.Value, to *origin) {
		to.force(host, name)
		if n, _ := member(recorded, "sequence").Int(); counter == "sequence" {
			to.force(clock, event.Int(n+1))
		}
	}
	messageField := field.Of("message")
	in.codec = decoderFunc(func(e *event.Event, r *reading) {
		if counter == "epoch" {
			clock.Set(e, event.Int(e.Received().Unix()))
		}
		if !keepsMessage {
			messageField.Remove(e)
		}
		r.deliver(e)
	})
	return in
}
