package ruby

import (
	"maps"
	"slices"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/lang/field"
)

// paramsValue is event.ValueOf, but keeps 2.0 a float, which matters when Ruby divides by it.
func paramsValue(params map[string]any) event.Value { return event.ParseJSON(appendParam(nil, params)) }

func appendParam(dst []byte, param any) []byte {
	switch v := param.(type) {
	case float64:
		return field.Float(v).AppendJSON(dst)
	case []any:
		dst = append(dst, '[')
		for _, item := range v {
			dst = appendParam(field.Separate(dst), item)
		}
		return append(dst, ']')
	case map[string]any:
		dst = append(dst, '{')
		for _, key := range slices.Sorted(maps.Keys(v)) {
			dst = appendParam(field.AppendKey(dst, []byte(key)), v[key])
		}
		return append(dst, '}')
	}
	converted, _ := event.ValueOf(param) // all that TOML has can be
	return converted.AppendJSON(dst)
}
