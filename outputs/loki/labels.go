package loki

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/compat"
	"github.com/pipeline/pipeline/outputs/internal/encoder"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	// maxValue is Loki's default limit on a label's value.
	maxValue      = 2048
	maxName       = 1000
	maxTenant     = 150
	tenantRule    = "a tenant has 1 to 150 letters, digits or any of !-_.*'(), and is not . or .."
	overflowValue = "_overflow"
	// fallbackLabels are for a stream that would have none, which Loki refuses.
	fallbackLabels = `{"job":"pipeline"}`
)

// labels are those of a stream, or an entry's structured metadata.
type labels struct {
	named  []label       // in the order of their names
	fields compat.Fields // in place of those, for a Logstash config
}

type label struct {
	name  []byte
	value event.Template
}

func newLabels(key string, templates map[string]event.Template, fields compat.Fields) (labels, error) {
	all := labels{fields: fields}
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(templates)) {
		if string(appendName(nil, []byte(name))) != name {
			errs = append(errs, sdk.Invalid(key, "%q is not a label's name: use letters, digits and _, and start with neither a digit nor __", name))
		}
		all.named = append(all.named, label{[]byte(name), templates[name]})
	}
	return all, errors.Join(errs...)
}

func (l labels) areLiteral() bool {
	return l.fields == nil && !slices.ContainsFunc(l.named, func(one label) bool { return !one.value.IsLiteral() })
}

// appendJSON appends an event's labels as an object, or nothing if it has none.
func (l labels) appendJSON(dst []byte, e *event.Event) []byte {
	start := len(dst)
	for _, one := range l.named {
		at := len(dst)
		rendered, complete := encoder.Render(dst, one.value, e)
		if complete {
			// The member is written after its value, and then moved over it.
			end := len(rendered)
			rendered = appendMember(rendered, one.name, rendered[at:])
			dst = append(rendered[:at], rendered[end:]...)
		}
	}
	if l.fields != nil {
		for name, value := range l.fields(e) {
			dst = appendMember(dst, name, value)
		}
	}
	return closeObject(dst, start)
}

// overflow returns the labels of the stream for events past the cap.
func (l labels) overflow() string {
	var text []byte
	for _, one := range l.named {
		value := overflowValue
		if one.value.IsLiteral() {
			value = one.value.String()
		}
		text = appendMember(text, one.name, []byte(value))
	}
	if l.fields != nil {
		text = appendMember(text, []byte("job"), []byte(overflowValue))
	}
	return string(closeObject(text, 0))
}

// appendMember appends a comma and a label, unless that is empty.
func appendMember(dst, name, value []byte) []byte {
	if len(value) == 0 {
		return dst
	}
	dst = appendName(append(dst, `,"`...), name)
	return event.TextBytes(tidy(value)).AppendJSON(append(dst, `":`...))
}

// closeObject puts braces around the members from start on, if there are any.
func closeObject(dst []byte, start int) []byte {
	if len(dst) == start {
		return dst
	}
	dst[start] = '{'
	return append(dst, '}')
}

// appendName appends the nearest name that Loki takes.
func appendName(dst, name []byte) []byte {
	start := len(dst)
	for _, c := range name[:min(len(name), maxName)] {
		if !isAlphanumeric(rune(c)) {
			c = '_'
		}
		dst = append(dst, c)
	}
	if own := dst[start:]; len(own) == 0 || own[0] <= '9' || bytes.HasPrefix(own, []byte("__")) {
		return slices.Insert(dst, start, []byte("key_")...)
	}
	return dst
}

func isAlphanumeric(r rune) bool {
	return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9'
}

// tidy returns a value that Loki takes: valid UTF-8, and not too long. Loki's parser of labels takes the replacement
// character, U+FFFD, for invalid too.
func tidy(value []byte) []byte {
	if len(value) > maxValue {
		end := maxValue
		for end > maxValue-utf8.UTFMax && !utf8.RuneStart(value[end]) {
			end--
		}
		value = value[:end]
	}
	const replacement = string(utf8.RuneError)
	if utf8.Valid(value) && !bytes.Contains(value, []byte(replacement)) {
		return value
	}
	return bytes.ReplaceAll(bytes.ToValidUTF8(value, []byte("?")), []byte(replacement), []byte("?"))
}

// isTenant reports whether Loki takes a tenant's name. It allows nothing that could break a header.
func isTenant(name string) bool {
	return name != "" && name != "." && name != ".." && len(name) <= maxTenant && !strings.ContainsFunc(name, func(r rune) bool {
		return !isAlphanumeric(r) && !strings.ContainsRune("!-_.*'()", r)
	})
}

// appendKey appends what an event is sorted by: its tenant, a NUL, and its labels. Those hold no NUL.
func (o *output) appendKey(dst []byte, e *event.Event) []byte {
	start := len(dst)
	dst = o.tenant.Append(dst, e)
	dst = append(dst[:min(len(dst), start+maxTenant+1)], 0)
	return o.labels.appendJSON(dst, e)
}

func splitKey(key string) (tenant, labels string) {
	i := strings.LastIndexByte(key, 0)
	return key[:i], key[i+1:]
}
