package settings

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

func (d *decoder) scalar(key string, value any, into reflect.Value, field *Field) error {
	kind := kindOf(into.Type())
	text, err := textOf(value, kind)
	if err != nil {
		return err
	}
	if len(field.Enum) > 0 {
		i := slices.IndexFunc(field.Enum, func(choice string) bool { return strings.EqualFold(choice, strings.TrimSpace(text)) })
		if i < 0 {
			return notOneOf(text, field.Enum)
		}
		text = field.Enum[i]
	}
	if kind == FilePath {
		text = d.resolve(key, text)
	}
	if err := parse(text, into); err != nil {
		return err
	}
	if compareTo(into, field.Min) < 0 {
		return fmt.Errorf("must be at least %s, not %s", field.Min, text)
	}
	if compareTo(into, field.Max) > 0 {
		return fmt.Errorf("must be at most %s, not %s", field.Max, text)
	}
	return nil
}

// otherChoices gives, for a value in Logstash or another log shipper, those that may mean the same here.
var otherChoices = map[string][]string{
	"json_lines": {"json"},
	"ndjson":     {"json"},
	"rubydebug":  {"json"},
	"plain":      {"line"},
	"text":       {"line"},
	"persisted":  {"wal"},
	"disk":       {"wal"},
	"beginning":  {"earliest"},
	"end":        {"latest"},
	"warning":    {"warn"},
	"bool":       {"boolean"},
	"str":        {"string"},
	"long":       {"integer"},
	"double":     {"float"},
}

func notOneOf(text string, choices []string) error {
	message := fmt.Sprintf("%q is not one of %s", text, strings.Join(choices, ", "))
	if i := slices.IndexFunc(otherChoices[text], func(other string) bool { return slices.Contains(choices, other) }); i >= 0 {
		message += fmt.Sprintf("; use %q instead", otherChoices[text][i])
	} else if hasNear(text, choices) {
		message += "; " + didYouMean(text, choices)
	}
	return errors.New(message)
}

// textOf spells a TOML value for parse. Its errors never show the value, which may be a secret.
func textOf(value any, kind Kind) (string, error) {
	switch v := value.(type) {
	case string:
		return v, nil
	case bool, int, int64, json.Number:
		return fmt.Sprint(v), nil
	case float64:
		// As text, 1.10 would silently become 1.1.
		if kind == String || kind == Secret || kind == FilePath {
			return "", errors.New("must be text: put the number in quotes")
		}
		return strconv.FormatFloat(v, 'f', -1, 64), nil
	case time.Time:
		return "", errors.New("cannot be a date: put it in quotes")
	}
	if kind == Secret {
		return "", fmt.Errorf(`must be text or { file = "PATH" }, not %s of another form`, sortOf(value))
	}
	if _, isFile := secretPath(value); isFile {
		return "", errors.New("must be a single value: only secrets, such as passwords and tokens, can be read from a file")
	}
	return "", fmt.Errorf("must be a single value, not %s", sortOf(value))
}

func sortOf(value any) string {
	switch reflect.ValueOf(value).Kind() {
	case reflect.Map:
		return "a table"
	case reflect.Slice:
		return "a list"
	}
	return "a single value"
}

func parse(text string, into reflect.Value) error {
	if unmarshaler, ok := into.Addr().Interface().(encoding.TextUnmarshaler); ok {
		return unmarshaler.UnmarshalText([]byte(text))
	}
	trimmed := strings.TrimSpace(text)
	switch kindOf(into.Type()) {
	case Duration:
		duration, err := parseDuration(trimmed)
		into.SetInt(int64(duration))
		return err
	case Bool:
		into.SetBool(strings.EqualFold(trimmed, "true"))
		if !into.Bool() && !strings.EqualFold(trimmed, "false") {
			return fmt.Errorf("must be true or false, not %q", text)
		}
	case Integer:
		n, err := strconv.ParseInt(trimmed, 10, 64)
		switch {
		case err == nil && into.CanInt() && !into.OverflowInt(n):
			into.SetInt(n)
		case err == nil && into.CanUint() && n >= 0 && !into.OverflowUint(uint64(n)):
			into.SetUint(uint64(n))
		case err == nil || errors.Is(err, strconv.ErrRange):
			return fmt.Errorf("%s is out of range", trimmed)
		default:
			return fmt.Errorf("must be a whole number, not %q", text)
		}
	case Number:
		f, err := strconv.ParseFloat(trimmed, 64)
		if err != nil || math.IsNaN(f) || math.IsInf(f, 0) {
			return fmt.Errorf("must be a number, not %q", text)
		}
		into.SetFloat(f)
	case Any:
		return fmt.Errorf("has the Go type %s, which cannot be a setting", into.Type())
	default:
		into.SetString(text)
	}
	return nil
}

// parseDuration reads what Go does, and days.
func parseDuration(text string) (time.Duration, error) {
	spelt := strings.ToLower(strings.ReplaceAll(text, " ", ""))
	scale := time.Duration(1)
	if days, ok := strings.CutSuffix(spelt, "d"); ok && !strings.ContainsAny(days, "hms") {
		spelt = days + "h"
		scale = 24
	}
	duration, err := time.ParseDuration(spelt)
	if err != nil || duration < 0 || duration > math.MaxInt64/scale {
		return 0, fmt.Errorf("%q is not a duration: write a number and a unit, such as \"250ms\", \"5s\", \"2h\" or \"7d\"", text)
	}
	return duration * scale, nil
}

// compareTo compares a number with a bound from a tag. It returns 0 if there is none.
func compareTo(v reflect.Value, bound string) float64 {
	limit := reflect.New(v.Type()).Elem()
	if bound == "" || !v.CanInt() && !v.CanUint() && !v.CanFloat() || parse(bound, limit) != nil {
		return 0
	}
	float := scalarTypes[Number]
	return v.Convert(float).Float() - limit.Convert(float).Float()
}
