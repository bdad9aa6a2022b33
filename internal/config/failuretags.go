package config

import (
	"reflect"
	"strings"

	"github.com/pipeline/pipeline/core/event"
)

// FailureTags returns the tags that a filter is set to add when it fails: the values of its keys that begin
// with "tag_on_", or those that its instance names.
func (f *Filter) FailureTags() []string {
	if tagger, ok := f.Instance.(interface{ FailureTags() []string }); ok {
		return tagger.FailureTags()
	}
	settings := reflect.ValueOf(f.settings)
	if settings.Kind() != reflect.Struct {
		return nil
	}
	var tags []string
	for _, field := range reflect.VisibleFields(settings.Type()) {
		if !field.IsExported() || !strings.HasPrefix(field.Tag.Get("toml"), "tag_on_") {
			continue
		}
		value, err := settings.FieldByIndexErr(field.Index)
		if err != nil {
			continue
		}
		switch value := value.Interface().(type) {
		case string:
			tags = append(tags, value)
		case []string:
			tags = append(tags, value...)
		}
	}
	return tags
}

// Sources returns the fields that a filter parses or looks up, as far as they are known: the value of its
// key "field", or those that its instance names.
func (f *Filter) Sources() []event.Path {
	if reader, ok := f.Instance.(interface{ Sources() []event.Path }); ok {
		return reader.Sources()
	}
	settings := reflect.ValueOf(f.settings)
	if settings.Kind() != reflect.Struct {
		return nil
	}
	for field, value := range settings.Fields() {
		if !field.IsExported() || field.Tag.Get("toml") != "field" {
			continue
		}
		if path, ok := value.Interface().(event.Path); ok && !path.IsZero() {
			return []event.Path{path}
		}
	}
	return nil
}

// OverwritesSource reports whether a filter is set to put a part of its source in the place of the whole.
func (f *Filter) OverwritesSource() bool {
	overwriter, ok := f.Instance.(interface{ OverwritesSource() bool })
	return ok && overwriter.OverwritesSource()
}
