package cef

import (
	"cmp"
	"io"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/lang/field"
)

// Part is a field of the header, and what it is when its template gives nothing.
type Part struct {
	Template field.Template
	Fallback string
}

// Encoder writes messages. It is safe for concurrent use.
type Encoder struct {
	header   []Part
	fields   []field.Ref
	keys     []string // of fields
	inHeader *strings.Replacer
	inValue  *strings.Replacer
}

// NewEncoder returns an encoder. header is the vendor, the product, the version, the signature, the name
// and the severity. With short, extensions have their keys in place of their full names.
func NewEncoder(header []Part, fields []field.Ref, ecs bool, device string, short bool) *Encoder {
	c := &Encoder{
		header:   header,
		fields:   fields,
		inHeader: strings.NewReplacer(`\`, `\\`, "|", `\|`, "\r\n", " ", "\n", " ", "\r", " "),
		inValue:  strings.NewReplacer(`\`, `\\`, "=", `\=`, "\r\n", `\n`, "\n", `\n`, "\r", `\n`),
	}
	keys := map[string]string{}
	for _, x := range extensions(device) {
		key := x.name
		if short {
			key = x.key
		}
		keys[x.field(false).String()] = key
		keys[x.field(ecs).String()] = key
	}
	for _, ref := range fields {
		c.keys = append(c.keys, cmp.Or(keys[ref.String()], strings.Map(keepAlphanumeric, ref.String())))
	}
	return c
}

func keepAlphanumeric(r rune) rune {
	if r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
		return r
	}
	return -1
}

// Write writes an event to a writer that keeps its first error.
func (c *Encoder) Write(w io.Writer, e *event.Event) {
	_, _ = io.WriteString(w, "CEF:0|")
	for i, part := range c.header {
		text := string(part.Template.Append(nil, e))
		if i == len(c.header)-1 {
			text = severity(text)
		}
		_, _ = c.inHeader.WriteString(w, cmp.Or(text, part.Fallback))
		_, _ = io.WriteString(w, "|")
	}
	separator := ""
	for i, ref := range c.fields {
		if v := ref.Get(e); v.Kind() > event.Null {
			_, _ = io.WriteString(w, separator+c.keys[i]+"=")
			_, _ = c.inValue.WriteString(w, v.String())
			separator = " "
		}
	}
}

// severity returns a whole number from 0 to 10, or nothing.
func severity(text string) string {
	n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || n != math.Trunc(n) || n < 0 || n > 10 {
		return ""
	}
	return strconv.Itoa(int(n))
}
