package input

import (
	"bytes"
	"net"
	"strconv"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
	"github.com/pipeline/pipeline/internal/lang/field"
)

func gelf(o *plugin.Options) Input {
	in := Input{Native: plugin.NewNative("gelf")}
	in.Set("remap", "remap", false) // Logstash's rules are not the native ones
	in.Set("max_event_size", "codec", o.MaxEventSize)
	o.Ignore("a message is always read as GELF, as in Logstash", "codec")

	shared := o.Address(everyAddress, 12201)
	address := func(option string) (name, address string) {
		if !o.Has(option) {
			return "port", shared
		}
		host, _, _ := net.SplitHostPort(shared)
		return option, net.JoinHostPort(host, strconv.Itoa(o.Int(option, 0)))
	}
	udpOption, udpAddress := address("port_udp")
	tcpOption, tcpAddress := address("port_tcp")
	switch useUDP, useTCP := o.Bool("use_udp", true), o.Bool("use_tcp", false); {
	case useUDP && useTCP:
		in.Set("protocol", "use_tcp", "both")
		in.Set("listen", udpOption, udpAddress)
		in.Set("tcp_listen", tcpOption, tcpAddress)
	case useTCP:
		in.Set("protocol", "use_tcp", "tcp")
		in.Set("listen", tcpOption, tcpAddress)
	case useUDP:
		in.Set("listen", udpOption, udpAddress)
	default:
		o.Fail("use_udp", "with use_tcp false too, the input would listen for nothing")
	}

	sourceHost := field.Of("source_host")
	in.codec = &gelfDecoder{
		remap:      o.Bool("remap", true),
		strip:      o.Bool("strip_leading_underscore", true),
		sourceHost: sourceHost.Path(),
		timestamp:  event.PathOf("timestamp"),
		short:      event.PathOf("short_message"),
		full:       event.PathOf("full_message"),
	}
	in.origin = func(recorded event.Value, to *origin) { to.offer(sourceHost, member(recorded, "peer", "ip")) }
	return in
}

// gelfDecoder renames the fields of a message that the native input has left as it was sent.
type gelfDecoder struct {
	remap, strip                       bool
	sourceHost, timestamp, short, full event.Path
}

func (d *gelfDecoder) decode(e *event.Event, r *reading) {
	e.Remove(d.sourceHost) // only "_source_host" can stand in for the sender's address
	if seconds := e.Get(d.timestamp); seconds.Kind() == event.Number && setEpoch(e, r, seconds) {
		e.Remove(d.timestamp)
	}
	if d.remap {
		d.remapMessage(e, r)
	}
	if d.strip {
		stripUnderscores(e, r)
	}
	r.deliver(e)
}

func (d *gelfDecoder) remapMessage(e *event.Event, r *reading) {
	hasText := func(v event.Value) bool { return v.Kind() == event.String && len(v.Bytes()) > 0 }
	short, full := e.Get(d.short), e.Get(d.full)
	switch {
	case hasText(full) && e.Set(r.message, full):
		e.Remove(d.full)
		if field.Equal(short, full) {
			e.Remove(d.short)
		}
	case hasText(short) && e.Set(r.message, short):
		e.Remove(d.short)
	}
}

func stripUnderscores(e *event.Event, r *reading) {
	for key, value := range e.Get(event.Path{}).Members() {
		name, additional := bytes.CutPrefix(key, []byte("_"))
		var moved bool
		switch {
		case !additional:
			continue
		case string(name) == "@timestamp":
			moved = setEpoch(e, r, event.ParseJSON(value.Bytes()))
		case len(name) > 0:
			moved = e.SetMember(event.Path{}, name, value)
		}
		if moved {
			e.Remove(event.PathOf(string(key)))
		} else {
			e.Tag("_gelf_move_field_failure")
		}
	}
}

// setEpoch sets "@timestamp" to a number of seconds since 1970, and reports whether it did.
func setEpoch(e *event.Event, r *reading, seconds event.Value) bool {
	var scratch [40]byte
	t, ok := event.ParseTime(seconds)
	return ok && seconds.Kind() == event.Number && e.Set(r.timestamp, event.Timestamp(scratch[:], t))
}
