package expression

import (
	"fmt"
	"reflect"
	"time"

	"github.com/pipeline/pipeline/core/event"
)

// valueOf converts a result of the machine.
func (ev *evaluation) valueOf(result any) (event.Value, error) {
	switch result := result.(type) {
	case nil:
		return event.Nil(), nil
	case bool:
		return event.Boolean(result), nil
	case time.Time:
		return event.Timestamp(nil, result), nil
	case string, int, float64:
		return event.ValueOf(result)
	}
	// The encoder has a buffer of its own.
	if err := ev.spend(2 * printedSize(result, 0, ev.room())); err != nil {
		return event.Value{}, err
	}
	result, err := withTextKeys(result)
	if err != nil {
		return event.Value{}, err
	}
	return event.ValueOf(result)
}

// withTextKeys returns a value that JSON can express: fromPairs, groupBy and merge make maps whose keys
// are of any type. It copies only what holds such a map.
func withTextKeys(value any) (_ any, err error) {
	v := reflect.ValueOf(value)
	switch {
	case !hasOtherKeys(v):
		return value, nil
	case v.Kind() == reflect.Map:
		object := make(map[string]any, v.Len())
		for member := v.MapRange(); err == nil && member.Next(); {
			key := keyText(member.Key().Interface())
			if _, taken := object[key]; taken {
				return nil, fmt.Errorf("two keys of different types would both be %q: make them text with string()", key)
			}
			object[key], err = withTextKeys(member.Value().Interface())
		}
		return object, err
	}
	list := make([]any, v.Len())
	for i := 0; err == nil && i < len(list); i++ {
		list[i], err = withTextKeys(v.Index(i).Interface())
	}
	return list, err
}

// hasOtherKeys reports whether a value is or holds a map whose keys are not of the type string.
func hasOtherKeys(v reflect.Value) bool {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if v.Kind() == reflect.Map {
		found := v.Type().Key().Kind() != reflect.String
		for member := v.MapRange(); !found && member.Next(); {
			found = hasOtherKeys(member.Value())
		}
		return found
	}
	for i := 0; isList(v) && i < v.Len(); i++ {
		if hasOtherKeys(v.Index(i)) {
			return true
		}
	}
	return false
}

func keyText(key any) string {
	switch key := key.(type) {
	case nil:
		return "null"
	case time.Time:
		return event.Timestamp(nil, key).String()
	}
	return fmt.Sprint(key)
}
