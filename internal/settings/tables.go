package settings

import (
	"reflect"
	"strconv"
)

// Found is a table within a settings struct.
type Found[T any] struct {
	// Key is empty for the settings struct itself.
	Key   string
	Table T
}

// Find returns the tables and values that implement the interface T: a settings struct itself, and those
// within it, its lists and its sdk.Tables, in order. It leaves out optional tables that were not given.
func Find[T any](settings any) []Found[T] {
	// The copy can be addressed, for methods with a pointer receiver.
	value := reflect.New(reflect.TypeOf(settings)).Elem()
	value.Set(reflect.ValueOf(settings))
	return find[T]("", value)
}

func find[T any](key string, value reflect.Value) []Found[T] {
	value = reflect.Indirect(value)
	if !value.IsValid() {
		return nil
	}
	var all []Found[T]
	switch kindOf(value.Type()) {
	case List:
		for i := range value.Len() {
			all = append(all, find[T](Join(key, strconv.Itoa(i)), value.Index(i))...)
		}
	case Map:
		for i := 0; isOrderedTable(value.Type()) && i < value.Len(); i++ {
			entry := value.Index(i)
			all = append(all, find[T](Join(key, entry.Field(0).String()), entry.Field(1))...)
		}
	case String:
		if text, ok := reflect.TypeAssert[T](value.Addr()); ok {
			all = append(all, Found[T]{key, text})
		}
	case Table:
		if table, ok := reflect.TypeAssert[T](value.Addr()); ok {
			all = append(all, Found[T]{key, table})
		}
		for _, m := range members(value.Type()) {
			all = append(all, find[T](Join(key, m.Key), value.FieldByIndex(m.index))...)
		}
	}
	return all
}
