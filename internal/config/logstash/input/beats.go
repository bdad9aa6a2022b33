package input

import (
	"slices"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/compat"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/lang/field"
)

func beats(o *plugin.Options) Input {
	in := Input{Native: plugin.NewNative("beats")}
	in.Set("listen", "port", o.Address(everyAddress, 0))
	in.Set("max_event_size", "", o.MaxEventSize)
	plugin.Adjust(&in.Native, func(s interface{ SetFraming(compat.Framing) }) { s.SetFraming(compat.Framing{JSON: true}) })
	o.ServerTLS(&in.Native, false)
	o.Ignore("connections share a few event loops", "executor_threads", "event_loop_threads", "protect_direct_memory")
	o.Ignore("a silent client costs little, so it stays connected", "client_inactivity_timeout", "congestion_threshold")
	o.Refuse("the codec decodes message: use a json filter for another field", "target_field_for_codec")

	enrich := readEnrich(o)
	c := in.readCodec(o.Codec("codec", "plain"), messages)
	if c.charset != "UTF-8" {
		o.Note("codec", "its charset is ignored: Beats send UTF-8, and have the setting encoding for their files")
	}
	if !enrich["codec_metadata"] && !o.Has("codec") {
		c.decoder = textDecoder{}
	}
	d := &beatsDecoder{inner: c.decoder}
	if o.Bool("include_codec_tag", enrich["codec_metadata"]) {
		d.codecTag = "beats_input_codec_" + c.name + "_applied"
	}
	in.codec = d
	if o.Bool("add_hostname", false) {
		in.finish = copyBeatsHostname()
	}

	ecs := o.ECS()
	source := enrich["source_metadata"]
	peer := o.Bool("ssl_peer_metadata", enrich["ssl_peer_metadata"])
	in.origin = func(recorded event.Value, to *origin) {
		if source {
			to.writeMetadata(byECS(ecs, `{"input":{"beats":{"host":{"ip":?}}}}`, `{"ip_address":?}`), member(recorded, "peer", "ip"))
		}
		if subject := member(recorded, "peer", "subject"); peer && subject.Exists() {
			to.force(field.MustParse(byECS(ecs, "[@metadata][input][beats][tls][client][subject]", "[@metadata][tls_peer][subject]")), subject)
			to.force(field.Of("@metadata", "tls_peer", "status"), event.Text("verified"))
		} else if peer {
			to.force(field.Of("@metadata", "tls_peer", "status"), event.Text("unverified"))
		}
	}
	return in
}

func byECS(ecs bool, modern, legacy string) string {
	if ecs {
		return modern
	}
	return legacy
}

// readEnrich returns the kinds of metadata that events are to get.
func readEnrich(o *plugin.Options) map[string]bool {
	all := []string{"source_metadata", "codec_metadata", "ssl_peer_metadata"}
	wanted := map[string]bool{}
	for _, kind := range o.Strings("enrich", all[:2]...) {
		switch {
		case kind == "all":
			for _, each := range all {
				wanted[each] = true
			}
		case slices.Contains(all, kind):
			wanted[kind] = true
		case kind != "none":
			o.Fail("enrich", "%q is not one of all, none, source_metadata, codec_metadata, ssl_peer_metadata", kind)
		}
	}
	return wanted
}

// copyBeatsHostname gives host the name that Beats before version 7 put in [beat][hostname].
func copyBeatsHostname() edit.Func {
	from := field.Of("beat", "hostname")
	host := field.Of("host")
	return func(e *event.Event, _ *edit.Scratch) {
		if name := from.Get(e); name.Kind() > event.Null && host.Get(e).Kind() <= event.Null {
			host.Set(e, name)
		}
	}
}

// beatsDecoder reads the JSON that a Beat sent, and gives the message within it to the codec.
type beatsDecoder struct {
	inner    decoder
	codecTag string // or empty
}

func (d *beatsDecoder) decode(e *event.Event, r *reading) {
	sent := e.Message().Bytes()
	faults := e.Get(r.tags)
	if !r.become(e, sent) {
		e.Set(r.tags, faults)
		r.deliverFailed(e, jsonFailureTag)
		return
	}
	defer func() {
		r.lastTag = ""
		r.envelope = nil
	}()
	message := e.Message()
	text, isText := d.inner.(textDecoder)
	r.lastTag = d.codecTag
	switch {
	case message.Kind() <= event.Null:
		r.lastTag = "beats_input_raw_event"
		r.deliver(e)
	case isText:
		if text.original {
			r.addOriginal(e, message.Bytes())
		}
		r.deliver(e)
	default:
		r.envelope = sent
		e.Keep([]event.Path{r.timestamp, r.message})
		d.inner.decode(e, r)
	}
}
