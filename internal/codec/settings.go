// Package codec turns the bytes that inputs receive into events.
//
// A [Format] is an input's settings, checked. A [Decoder] applies it to one stream, in three steps:
// framing finds where each event ends, the charset makes it UTF-8, and the codec appends it to a
// batch. Nothing is refused: what cannot be understood becomes an event with a tag.
package codec

import (
	"errors"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// Settings are the keys of every input that decodes bytes. Embed them.
type Settings struct {
	Codec        string   `toml:"codec" default:"line" enum:"line,json" help:"What each frame holds: text for message, or a JSON object or array."`
	Charset      string   `toml:"charset" default:"UTF-8" help:"The senders' character set, by its IANA name. A UTF-16 byte order mark overrides it."`
	MaxEventSize sdk.Size `toml:"max_event_size" default:"1MiB" help:"A longer event is cut to this size and tagged _truncated."`
}

// StreamSettings are the keys of an input whose senders choose how to separate events.
type StreamSettings struct {
	Settings
	Framing Framing `toml:"framing" default:"newline" enum:"newline,octet_counted,null,auto" help:"What separates events: a newline, a length and a space before each (RFC 6587), a zero byte, or either of the first two."`
}

// Framing is how a stream is cut into frames.
type Framing string

// The framings.
const (
	Newline      Framing = "newline"
	OctetCounted Framing = "octet_counted"
	Null         Framing = "null"
	Auto         Framing = "auto"
)

type kind uint8

const (
	kindLine kind = iota
	kindJSON
)

// Format is how an input's bytes are decoded. It is safe for concurrent use.
type Format struct {
	kind    kind
	framing Framing
	charset charset
	limit   int
}

// Format checks the settings, for streams of lines and for whole messages.
func (s Settings) Format() (*Format, error) {
	return StreamSettings{Settings: s, Framing: Newline}.Format()
}

// Format checks the settings.
func (s StreamSettings) Format() (*Format, error) {
	f := &Format{framing: s.Framing, limit: int(s.MaxEventSize)}
	var charsetErr, codecErr error
	f.charset, charsetErr = findCharset(s.Charset)
	if f.charset.order != nil && s.Framing == OctetCounted {
		charsetErr = sdk.Invalid("charset", "UTF-16 cannot be octet-counted: use the newline or null framing")
	}
	switch s.Codec {
	case "", "line":
	case "json":
		f.kind = kindJSON
	default:
		codecErr = sdk.Invalid("codec", "%q is not a codec", s.Codec)
	}
	if err := errors.Join(charsetErr, codecErr, CheckEventSize(s.MaxEventSize)); err != nil {
		return nil, err
	}
	return f, nil
}

// CheckEventSize checks a max_event_size.
func CheckEventSize(size sdk.Size) error {
	if size < 1 || size > 1<<30 {
		return sdk.Invalid("max_event_size", "%s is not between 1B and 1GiB", size)
	}
	return nil
}

// Within returns the format with its max_event_size lowered, if need be, by [FitEventSize].
func (f *Format) Within(env sdk.Env) *Format {
	fitted := *f
	fitted.limit = FitEventSize(f.limit, env)
	return &fitted
}

// FitEventSize lowers a max_event_size to what the input's account can always come to grant, which
// is the half of it that cannot be pinned. A larger event would stop its input for good.
func FitEventSize(size int, env sdk.Env) int {
	if env.Memory == nil {
		return size
	}
	fitted := size
	for half := int(env.Memory.Usage().Max / 2); fitted > 1024 && accounting.SlabSize(fitted+1024) > half; {
		fitted = min(fitted, half) / 8 * 7
	}
	if fitted < size {
		env.Log.Warn("max_event_size does not fit in the inputs budget, so a lower one applies; raise memory.limit or memory.inputs",
			"max_event_size", sdk.Size(size).String(), "applies", sdk.Size(fitted).String())
	}
	return fitted
}

// FlushAfter returns how long a silent stream may hold an event back before [Decoder.Flush] is due,
// or 0 if this format holds none back.
func (f *Format) FlushAfter() time.Duration { return 0 }
