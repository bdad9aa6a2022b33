// Package urldecode undoes percent-encoding.
package urldecode

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/filters/internal/rewrite"
	"github.com/pipeline/pipeline/internal/compat"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type config struct {
	Field       event.Path `toml:"field" default:"message" help:"The field to decode, with all that its lists and objects hold."`
	AllFields   bool       `toml:"all_fields" help:"Whether every field is decoded instead."`
	PlusAsSpace bool       `toml:"plus_as_space" help:"Whether + stands for a space, as it does in a form."`
	Charset     string     `toml:"charset" default:"UTF-8" help:"The character set of the decoded bytes."`
	edit.SuccessSettings
	TagOnFailure []string `toml:"tag_on_failure" default:"_urldecodefailure" help:"The tags of an event whose field cannot be set."`
	compat.Logstash
}

// Spec describes the urldecode filter.
func Spec() sdk.Spec[sdk.Filter] {
	return sdk.NewSpec("urldecode", "Undoes percent-encoding. A % without two hexadecimal digits stays as it is.", build)
}

type decoder struct {
	config
	charset encoding.Encoding // nil for UTF-8
}

func build(c config) (sdk.Filter, error) {
	charset, charsetErr := findCharset(c.Charset)
	success, err := c.Success()
	decode := rewrite.Func((&decoder{c, charset}).decode)
	if c.AllFields {
		c.Field = event.Path{}
	}
	return edit.Func(func(e *event.Event, s *edit.Scratch) {
		switch {
		case c.AllFields || e.Get(c.Field).Exists():
			decode.Field(e, c.Field, s)
		case c.FollowsLogstash():
			if !e.Set(c.Field, event.Nil()) {
				edit.FailToSet(e, c.Field, c.TagOnFailure)
			}
		default:
			return
		}
		if e.Reserve(0) {
			success.Apply(e, s)
		} else {
			e.Fail(nil, c.TagOnFailure...) // the refusal has given the reason
		}
	}), errors.Join(charsetErr, err)
}

func findCharset(name string) (encoding.Encoding, error) {
	if strings.EqualFold(name, "UTF-8") || strings.EqualFold(name, "UTF8") {
		return nil, nil
	}
	if found, _ := ianaindex.IANA.Encoding(name); found != nil {
		return found, nil
	}
	found, err := htmlindex.Get(name) // for common aliases, such as cp1252
	if err != nil {
		return nil, sdk.Invalid("charset", "%q is not a character set that can be read: use a name such as UTF-8, ISO-8859-1 or Shift_JIS", name)
	}
	return found, nil
}

func (d *decoder) decode(text []byte, s *edit.Scratch) ([]byte, bool) {
	if bytes.IndexByte(text, '%') < 0 && (!d.PlusAsSpace || bytes.IndexByte(text, '+') < 0) {
		return text, false
	}
	s.Text = d.appendUnescaped(s.Text[:0], text)
	if d.charset != nil {
		if converted, err := d.charset.NewDecoder().Bytes(s.Text); err == nil {
			return converted, true
		}
	}
	if !utf8.Valid(s.Text) {
		return appendVisible(nil, s.Text), true
	}
	return s.Text, true
}

func (d *decoder) appendUnescaped(dst, text []byte) []byte {
	for i := 0; i < len(text); i++ {
		c := [1]byte{text[i]}
		switch {
		case c[0] == '+' && d.PlusAsSpace:
			c[0] = ' '
		case c[0] == '%' && i+2 < len(text):
			if n, _ := hex.Decode(c[:], text[i+1:i+3]); n == 1 {
				i += 2
			}
		}
		dst = append(dst, c[0])
	}
	return dst
}

// appendVisible spells text that is not UTF-8 as a string literal would, so that no byte is lost.
func appendVisible(dst, text []byte) []byte {
	const special, escapes = "\"\\\a\b\t\n\v\f\r\x1b", `"\abtnvfre`
	for len(text) > 0 {
		r, width := utf8.DecodeRune(text)
		switch at := strings.IndexByte(special, text[0]); {
		case at >= 0:
			dst = append(dst, '\\', escapes[at])
		case r == utf8.RuneError && width == 1:
			dst = fmt.Appendf(dst, `\x%02X`, text[0])
		case r < ' ':
			dst = fmt.Appendf(dst, `\u%04X`, r)
		default:
			dst = append(dst, text[:width]...)
		}
		text = text[width:]
	}
	return dst
}
