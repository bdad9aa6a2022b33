package output

import (
	"io"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/compat"
	"github.com/pipeline/pipeline/internal/config/logstash/cef"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
)

// eventAsText is what the codecs plain and line write without a format.
const eventAsText = "%{@timestamp} %{host} %{message}"

// target is how a native output sends its bytes.
type target int

const (
	// stream is a connection or a file, in which the native output ends each event with a newline.
	stream target = iota
	// messages are datagrams, records or requests of one event each.
	messages
)

// codec is a codec's options, read.
type codec struct {
	// format is a native template, or empty for JSON.
	format   string
	encoding compat.Encoding
}

// useCodec reads the option codec, and sets up a native output for it. That must have the keys codec and
// format of the native encoder.
func useCodec(o *plugin.Options, n *plugin.Native, fallback string, to target) {
	readCodec(o.Codec("codec", fallback), to).apply(n)
}

func (c codec) apply(n *plugin.Native) {
	if c.format != "" {
		n.Set("codec", "codec", "line")
		n.Set("format", "codec", c.format)
	}
	plugin.Adjust(n, func(s interface{ SetEncoding(compat.Encoding) }) { s.SetEncoding(c.encoding) })
}

func readCodec(o *plugin.Options, to target) codec {
	var c codec
	delimiter := ""
	switch o.Name {
	case "json":
		// Logstash runs the objects together. A newline keeps them apart for readers of lines.
		if to == stream {
			delimiter = "\n"
		}
	case "json_lines":
		delimiter = o.String("delimiter", "\n")
	case "plain":
		c.format = o.NativeTemplate("format", eventAsText)
	case "line":
		c.format = o.NativeTemplate("format", eventAsText)
		delimiter = o.String("delimiter", "\n")
	case "rubydebug":
		c.encoding.Write = rubydebug{metadata: o.Bool("metadata", false)}.write
		delimiter = "\n"
	case "dots":
		c.encoding.Write = func(w io.Writer, _ *event.Event) { _, _ = io.WriteString(w, ".") }
	case "cef":
		options := cef.Read(o)
		c.encoding.Write = options.Write
		delimiter = options.Delimiter
	default:
		o.Unsupported("an output takes plain, line, json, json_lines, rubydebug, dots and cef")
	}
	for _, name := range []string{"charset", "target", "decode_size_limit_bytes"} {
		o.Value(name) // for inputs
	}
	if to == messages || delimiter != "\n" {
		c.encoding.Suffix = delimiter
		c.encoding.NoNewline = true
	}
	return c
}
