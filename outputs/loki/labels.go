package loki

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/outputs/internal/encoder"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	// maxValue is Loki's default limit on a label's value.
	maxValue      = 2048
	maxTenant     = 150
	tenantRule    = "a tenant has 1 to 150 letters, digits or any of !-_.*'(), and is not . or .."
	overflowValue = "_overflow"
	// fallbackLabels are for a stream that would have none, which Loki refuses.
	fallbackLabels = `{"job":"pipeline"}`
)

// labels are in the order of their names.
type labels []label

type label struct {
	name  string
	value event.Template
}

func newLabels(key string, templates map[string]event.Template) (labels, error) {
	var all labels
	var errs []error
	valid := regexp.MustCompile(`^[a-zA-Z_]\w*$`)
	for _, name := range slices.Sorted(maps.Keys(templates)) {
		if !valid.MatchString(name) || strings.HasPrefix(name, "__") {
			errs = append(errs, sdk.Invalid(key, "%q is not a label's name: use letters, digits and _, and start with neither a digit nor __", name))
		}
		all = append(all, label{name, templates[name]})
	}
	return all, errors.Join(errs...)
}

func (l labels) areLiteral() bool {
	return !slices.ContainsFunc(l, func(one label) bool { return !one.value.IsLiteral() })
}

// appendJSON appends an event's labels as an object, or nothing if it has none. With a nil event, each
// label that varies is overflowValue.
func (l labels) appendJSON(dst []byte, e *event.Event) []byte {
	start := len(dst)
	for _, one := range l {
		// The value is rendered at the end of dst, quoted after itself, and then moved into place.
		at, complete := len(dst), true
		switch {
		case one.value.IsLiteral():
			dst = append(dst, one.value.String()...)
		case e == nil:
			dst = append(dst, overflowValue...)
		default:
			dst, complete = encoder.Render(dst, one.value, e)
		}
		if !complete || len(dst) == at {
			dst = dst[:at]
			continue
		}
		value := tidy(dst[at:])
		member := len(dst)
		dst = append(dst, `,"`...)
		dst = append(dst, one.name...)
		dst = append(dst, `":`...)
		dst = event.TextBytes(value).AppendJSON(dst)
		dst = append(dst[:at], dst[member:]...)
	}
	if len(dst) == start {
		return dst
	}
	dst[start] = '{'
	return append(dst, '}')
}

// tidy returns a value that Loki takes: valid UTF-8, and not too long.
func tidy(value []byte) []byte {
	value = value[:min(len(value), maxValue+utf8.UTFMax)]
	if !utf8.Valid(value) {
		value = []byte(strings.ToValidUTF8(string(value), "?"))
	}
	if len(value) <= maxValue {
		return value
	}
	end := maxValue
	for !utf8.RuneStart(value[end]) {
		end--
	}
	return value[:end]
}

// isTenant reports whether Loki takes a tenant's name. It allows nothing that could break a header.
func isTenant(name string) bool {
	return name != "" && name != "." && name != ".." && len(name) <= maxTenant && !strings.ContainsFunc(name, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("!-_.*'()", r)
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
