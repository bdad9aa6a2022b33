package cef

import (
	"bytes"
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/lang/dates"
	"github.com/pipeline/pipeline/internal/lang/field"
)

// Decoder reads messages. It is safe for concurrent use.
type Decoder struct {
	header []field.Ref
	syslog field.Ref
	known  map[string]target // by key and by full name
	// times is empty outside ECS mode, where they stay text.
	times []dates.Parser
	zone  *time.Location
}

type target struct {
	field  field.Ref
	isTime bool
}

// NewDecoder returns a decoder. device is "observer" or "host", and zone that of times which name none.
func NewDecoder(ecs bool, device string, zone *time.Location, locale *dates.Locale) *Decoder {
	d := &Decoder{syslog: field.Of("syslog"), known: map[string]target{}, zone: zone}
	header := "cefVersion deviceVendor deviceProduct deviceVersion deviceEventClassId name severity"
	if ecs {
		d.syslog = field.Of("log", "syslog", "header")
		header = "[cef][version] [observer][vendor] [observer][product] [observer][version] [event][code] [cef][name] [event][severity]"
		d.times = timeFormats(locale)
	}
	for name := range strings.FieldsSeq(header) {
		d.header = append(d.header, field.MustParse(name))
	}
	for _, x := range extensions(device) {
		d.known[x.key] = target{x.field(ecs), x.isTime && ecs}
		d.known[x.name] = d.known[x.key]
	}
	return d
}

func timeFormats(locale *dates.Locale) []dates.Parser {
	parsers := []dates.Parser{dates.ParseISO}
	for _, format := range []string{"MMM dd yyyy HH:mm:ss.SSS", "MMM dd yyyy HH:mm:ss", "MMM dd HH:mm:ss.SSS", "MMM dd HH:mm:ss"} {
		for _, zone := range []string{"", " Z", " ZZZ", " z"} {
			if exact, err := dates.CompileExact(format+zone, locale); err == nil {
				parsers = append(parsers, exact.Text)
			}
		}
	}
	return parsers
}

// Decode sets the fields of a message. It reports false if that is not valid, and may have set some.
func (d *Decoder) Decode(e *event.Event, text []byte) bool {
	text = bytes.TrimRight(text, "\r\n")
	if len(text) > 1 && text[0] == '"' { // as some connectors send it
		text = text[1 : len(text)-1]
	}
	if bytes.IndexByte(text, '\n') >= 0 {
		return false
	}
	for i, ref := range d.header {
		value, rest, found := cutHeader(text)
		if !found {
			return false
		}
		if i == 0 {
			if space := bytes.LastIndexByte(value, ' '); space >= 0 {
				d.syslog.Set(e, event.TextBytes(value[:space]))
				value = value[space+1:]
			}
			value = bytes.TrimPrefix(value, []byte("CEF:"))
		}
		ref.Set(e, event.TextBytes(value))
		text = rest
	}
	return d.decodeExtensions(e, bytes.TrimSpace(text))
}

// cutHeader splits text at the first bar that is not escaped.
func cutHeader(text []byte) (value, rest []byte, found bool) {
	for i := 0; i < len(text); i++ {
		switch {
		case text[i] == '|':
			return value, text[i+1:], true
		case text[i] == '\\' && i+1 < len(text) && (text[i+1] == '|' || text[i+1] == '\\'):
			i++
		}
		value = append(value, text[i])
	}
	return nil, nil, false
}

func (d *Decoder) decodeExtensions(e *event.Event, text []byte) bool {
	zone := d.zone
	times := map[string][]byte{} // they wait for the zone, which may come last
	for len(text) > 0 {
		key, value, rest := cutExtension(text)
		if key == "" {
			return false
		}
		text = rest
		to, known := d.known[key]
		switch {
		case to.isTime:
			times[key] = value
			continue
		case !known:
			to.field = unknownField(key)
		case key == "dtz" || key == "deviceTimeZone":
			zone = cmp.Or(dates.Zone(value), zone)
		}
		if !to.field.Set(e, event.TextBytes(value)) {
			return false
		}
	}
	for key, value := range times {
		if !d.known[key].field.Set(e, d.parseTime(value, zone)) {
			return false
		}
	}
	return true
}

// unknownField reads name[0] as the member 0 of name.
func unknownField(key string) field.Ref {
	if name, index, found := strings.Cut(strings.TrimSuffix(key, "]"), "["); found {
		return field.Of(name, index)
	}
	return field.Of(key)
}

// parseTime returns a Missing value for text that is no time.
func (d *Decoder) parseTime(text []byte, zone *time.Location) event.Value {
	if millis, err := strconv.ParseUint(string(text), 10, 47); err == nil {
		return event.Timestamp(nil, time.UnixMilli(int64(millis)))
	}
	for _, parse := range d.times {
		if t, ok := parse(text, dates.Defaults{Zone: zone, Now: time.Now()}); ok {
			return event.Timestamp(nil, t)
		}
	}
	return event.Value{}
}

// cutExtension splits off the first key and its value, which goes on up to the spaces before the next key.
// The key is empty if text starts with none.
func cutExtension(text []byte) (key string, value, rest []byte) {
	length := keyLength(text)
	if length == 0 {
		return "", nil, nil
	}
	rest = text[length+1:]
	for len(rest) > 0 {
		if isSpace(rest[0]) {
			next := bytes.TrimLeft(rest, " \t")
			if keyLength(next) > 0 {
				return string(text[:length]), value, next
			}
			value = append(value, rest[:len(rest)-len(next)]...)
			rest = next
			continue
		}
		c := rest[0]
		if c == '\\' && len(rest) > 1 {
			if i := strings.IndexByte(`\=nr`, rest[1]); i >= 0 {
				c = "\\=\n\r"[i]
				rest = rest[1:]
			}
		}
		value = append(value, c)
		rest = rest[1:]
	}
	return string(text[:length]), value, nil
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' }

// keyLength returns that of the key before the equals sign that text starts with, or 0. Senders go beyond
// the standard's letters and digits, with ad.name,more and list[0].
func keyLength(text []byte) int {
	dotted := false
	for i, c := range text {
		letter := c | 0x20
		switch {
		case c == '=':
			return i
		case c == '_', '0' <= c && c <= '9', 'a' <= letter && letter <= 'z':
		case i == 0, isSpace(c), c == '|', c == '\\':
			return 0
		case c == '.':
			dotted = true
		case c != '[' && c != ']' && !dotted:
			return 0
		}
	}
	return 0
}
