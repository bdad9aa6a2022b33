package input

import (
	"cmp"
	"strings"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/compat"
	"github.com/pipeline/pipeline/internal/config/logstash/cef"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// decoder is the part of a codec that follows the framing.
type decoder interface {
	// decode turns an event's message into events, and gives each to r.deliver.
	decode(e *event.Event, r *reading)
}

// source is how a native input gets its bytes.
type source int

const (
	// messages are datagrams, records or bodies. A codec without a delimiter takes each whole.
	messages source = iota
	// stream has no ends of its own, so Logstash reads plain as line, and json as json_lines.
	stream
	// lines are cut by the input itself, as a file's are. Each goes to the codec whole.
	lines
)

// codec is a codec's options, read.
type codec struct {
	name    string
	decoder decoder
	framing compat.Framing
	charset string
}

// useCodec reads the option codec, and sets up the native input for it. That must have the keys of the
// native codecs: those of a stream, unless the source is messages.
func (in *Input) useCodec(o *plugin.Options, fallback string, from source) *codec {
	c := in.readCodec(o.Codec("codec", fallback), from)
	in.codec = c.decoder
	frame(o, &in.Native, c)
	return c
}

// frame sets up a native input for a codec, as that is when the input is built.
func frame(o *plugin.Options, n *plugin.Native, c *codec) {
	n.Set("charset", "codec", c.charset)
	if n.Settings["max_event_size"] == nil {
		n.Set("max_event_size", "codec", o.MaxEventSize)
	}
	plugin.Adjust(n, func(s interface{ SetFraming(compat.Framing) }) { s.SetFraming(c.framing) })
}

func (in *Input) readCodec(o *plugin.Options, from source) *codec {
	c := &codec{name: o.Name, charset: readCharset(o)}
	if from != messages {
		c.framing.Delimiter = "\n"
	}
	switch o.Name {
	case "plain", "line":
		o.Value("format") // for outputs
		c.decoder = textDecoder{original: o.ECS()}
	case "json", "json_lines":
		c.decoder = &jsonDecoder{target: o.Field("target", ""), original: o.ECS() && o.Name == "json" && from != stream}
		c.framing.JSON = true
	case "multiline":
		c.decoder = textDecoder{original: o.ECS()}
		if from == messages {
			o.Unsupported("it needs a stream, such as tcp or file: join the lines in the sender")
		} else {
			in.readMultiline(o, c)
		}
	case "cef":
		options := cef.Read(o)
		c.decoder = cefDecoder{options}
		c.framing.Delimiter = cmp.Or(options.Delimiter, c.framing.Delimiter)
	default:
		o.Unsupported("an input takes plain, line, json, json_lines, multiline and cef")
	}
	if o.Name == "line" || o.Name == "json_lines" {
		o.Ignore("an event may have "+sdk.Size(o.MaxEventSize).String(), "decode_size_limit_bytes")
		c.framing.Delimiter = o.String("delimiter", "\n")
		if c.framing.Delimiter == "" {
			o.Fail("delimiter", "cannot be empty")
		}
	}
	return c
}

// readCharset gives the names that only Ruby has their IANA names.
func readCharset(o *plugin.Options) string {
	name := o.String("charset", "UTF-8")
	switch strings.ToUpper(name) {
	case "ASCII-8BIT", "BINARY", "ASCII", "US-ASCII", "LOCALE", "EXTERNAL", "FILESYSTEM", "CP65001":
		return "UTF-8"
	case "CP932":
		return "Shift_JIS"
	case "CP936":
		return "GBK"
	case "CP949":
		return "EUC-KR"
	case "CP950":
		return "Big5"
	}
	return name
}

// decoderFunc is a [decoder] with no state of its own.
type decoderFunc func(e *event.Event, r *reading)

func (f decoderFunc) decode(e *event.Event, r *reading) { f(e, r) }
