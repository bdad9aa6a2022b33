// Package codec turns the bytes that inputs receive into events.
//
// A [Format] is an input's settings, checked. A [Decoder] applies it to one stream, in three steps:
// framing finds where each event ends, the charset makes it UTF-8, and the codec appends it to a
// batch. Nothing is refused: what cannot be understood becomes an event with a tag.
package codec

import (
	"cmp"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/compat"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// Settings are the keys of every input that decodes bytes. Embed them.
type Settings struct {
	Codec        string   `toml:"codec" default:"line" enum:"line,json,syslog" help:"What each frame holds: text for message, JSON objects or an array of them, or a syslog message."`
	Charset      string   `toml:"charset" default:"UTF-8" help:"The senders' character set, by its IANA name. A UTF-16 byte order mark overrides it."`
	MaxEventSize sdk.Size `toml:"max_event_size" default:"1MiB" help:"A longer event is cut to this size and tagged _truncated."`
	Syslog       Syslog   `toml:"syslog" help:"Settings of the syslog codec."`

	verbatim *compat.Framing
}

// Syslog is the table of the codec of that name.
type Syslog struct {
	Timezone string `toml:"timezone" help:"The zone of times that name none, such as UTC or Europe/Paris. Default: this machine's."`
}

// StreamSettings are the keys of an input whose senders choose how to separate events.
type StreamSettings struct {
	// Codec hides that of Settings, since only a stream has lines to join.
	Codec string `toml:"codec" default:"line" enum:"line,json,syslog,multiline" help:"What each frame holds: text for message, JSON objects or an array of them, a syslog message, or one line of several."`
	Settings
	Multiline *Multiline `toml:"multiline" help:"Settings of the multiline codec."`
	Framing   Framing    `toml:"framing" enum:"newline,octet_counted,null,auto" help:"What separates events: a newline, a length and a space before each (RFC 6587), a zero byte, or either of the first two. Default: auto for the syslog codec, and else newline."`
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
	kindSyslog
	kindMultiline
)

// Format is how an input's bytes are decoded. It is safe for concurrent use.
type Format struct {
	kind    kind
	framing Framing
	charset charset
	limit   int
	largest int            // escapes raise a request for room up to this, which needs no borrowing
	zone    *time.Location // for syslog
	joining *joining       // for multiline

	// countsNeedPriority narrows the Auto framing to the counts that a syslog priority follows.
	countsNeedPriority bool

	verbatim *compat.Framing // nil but for a Logstash config

	overdrawing *sync.Mutex // held while a decoder's working space is an overdraft
}

// Format checks the settings, for streams of lines and for whole messages.
func (s Settings) Format() (*Format, error) {
	return StreamSettings{Codec: s.Codec, Settings: s, Framing: Newline}.Format()
}

// Format checks the settings.
func (s StreamSettings) Format() (*Format, error) {
	f := &Format{framing: cmp.Or(s.Framing, Newline), limit: int(s.MaxEventSize), largest: math.MaxInt, overdrawing: new(sync.Mutex)}
	f.verbatim = s.verbatim
	if s.Framing == "" && s.Codec == "syslog" {
		f.framing = Auto
		f.countsNeedPriority = true
	}
	var charsetErr error
	f.charset, charsetErr = findCharset(s.Charset)
	if f.charset.order != nil && s.Framing == OctetCounted {
		charsetErr = sdk.Invalid("charset", "UTF-16 cannot be octet-counted: use the newline or null framing")
	}
	if err := errors.Join(charsetErr, f.setCodec(s), CheckEventSize(s.MaxEventSize)); err != nil {
		return nil, err
	}
	return f, nil
}

func (f *Format) setCodec(s StreamSettings) (err error) {
	switch {
	case s.Multiline != nil && s.Codec != "multiline":
		return sdk.Invalid("multiline", `has no effect without codec = "multiline"`)
	case s.Syslog.Timezone != "" && s.Codec != "syslog":
		return sdk.Invalid("syslog", `has no effect without codec = "syslog"`)
	}
	switch s.Codec {
	case "", "line":
	case "json":
		f.kind = kindJSON
	case "syslog":
		f.kind = kindSyslog
		if f.zone, err = time.LoadLocation(cmp.Or(s.Syslog.Timezone, "Local")); err != nil {
			return sdk.Invalid("syslog.timezone", "%q is not a time zone: use a name such as UTC or Europe/Paris", s.Syslog.Timezone)
		}
	case "multiline":
		if s.Multiline == nil {
			return sdk.Invalid("codec", `multiline needs a pattern, as in multiline = { pattern = '^\s' }`)
		}
		f.kind = kindMultiline
		f.joining, err = s.Multiline.compile(s.verbatim)
	default:
		return sdk.Invalid("codec", "%q is not a codec", s.Codec)
	}
	return err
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
	if env.Memory != nil {
		fitted.largest = fit(f.largest, int(env.Memory.Usage().Floor))
	}
	return &fitted
}

// AsJSON returns the format with the json codec.
func (f *Format) AsJSON() *Format {
	changed := *f
	changed.kind = kindJSON
	return &changed
}

// InCharset returns the format for text in another character set. It reports false if the name is
// not that of one that can be read.
func (f *Format) InCharset(name string) (*Format, bool) {
	found, err := findCharset(name)
	changed := *f
	changed.charset = found
	return &changed, err == nil
}

// AsLabelled is [Format.InCharset] for a name that a sender gives, which may be wrong or made up.
func (f *Format) AsLabelled(name string) (labelled *Format, readable bool) {
	changed := *f
	changed.charset, readable = findLabel(name, f.charset)
	return &changed, readable
}

// MaxEventSize returns the size past which an event is cut.
func (f *Format) MaxEventSize() int { return f.limit }

// IsUTF16 reports whether a stream that starts with these bytes is read as UTF-16.
func (f *Format) IsUTF16(start []byte) bool { return f.charset.orderOf(start) != nil }

// eventMargin covers what a batch of one event holds besides: its context, and a codec's fields.
const eventMargin = 2 << 10

// FitEventSize lowers a max_event_size to what the input's account can always come to grant, which
// is the half of it that cannot be pinned. A larger event would stop its input for good.
func FitEventSize(size int, env sdk.Env) int {
	if env.Memory == nil {
		return size
	}
	fitted := fit(size, int(env.Memory.Usage().Max/2))
	if fitted < size {
		env.Log.Warn("max_event_size does not fit in the inputs budget, so a lower one applies; raise memory.limit or memory.inputs",
			"max_event_size", sdk.Size(size).String(), "applies", sdk.Size(fitted).String())
	}
	return fitted
}

// fit lowers an event's size until a batch of it alone takes no more than room.
func fit(size, room int) int {
	for size > 1024 && (size > room || accounting.SlabSize(size+eventMargin) > room) {
		size = min(size, room) / 8 * 7
	}
	return size
}

// FlushAfter returns how long a silent stream may hold an event back before [Decoder.Flush] is due,
// or 0 if this format holds none back.
func (f *Format) FlushAfter() time.Duration {
	if f.joining == nil {
		return 0
	}
	return f.joining.FlushAfter
}

// ExtraFrames returns how many spool frames a decoder has beyond its unfinished one, for its owner
// to charge.
func (f *Format) ExtraFrames() int {
	if f.joining == nil {
		return 0
	}
	return 2
}
