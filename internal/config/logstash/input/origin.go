package input

import (
	"strings"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
	"github.com/pipeline/pipeline/internal/lang/field"
)

// origin is what the events have in common for which a native input recorded the same "@metadata".
type origin struct {
	metadata []byte
	fields   []originField
	// codec starts as the input's.
	codec decoder
	// strict makes it a failure to parse if the sender's JSON is in the way of a field, as "host": "a" is
	// of [host][ip]. Otherwise the field is left out.
	strict bool
}

type originField struct {
	ref       field.Ref
	value     event.Value
	overwrite bool
}

// writeMetadata appends compact JSON to "@metadata", with a value in place of each question mark.
func (o *origin) writeMetadata(text string, values ...event.Value) {
	for _, value := range values {
		before, after, _ := strings.Cut(text, "?")
		o.metadata = value.AppendJSON(append(o.metadata, before...))
		text = after
	}
	o.metadata = append(o.metadata, text...)
}

// offer gives a field to the events whose sender has not. A Missing value is no field.
func (o *origin) offer(ref field.Ref, value event.Value) {
	if value.Exists() {
		o.fields = append(o.fields, originField{ref: ref, value: value})
	}
}

// force gives a field to every event. A Missing value is no field.
func (o *origin) force(ref field.Ref, value event.Value) {
	if value.Exists() {
		o.fields = append(o.fields, originField{ref: ref, value: value, overwrite: true})
	}
}

// setFields reports false if the origin is strict, and something is in the way of a field.
func (o *origin) setFields(e *event.Event) bool {
	for i := range o.fields {
		f := &o.fields[i]
		if !f.overwrite && f.ref.Get(e).Kind() > event.Null {
			continue
		}
		if !f.ref.Set(e, f.value) && o.strict {
			return false
		}
	}
	return true
}

// member follows keys through objects.
func member(v event.Value, keys ...string) event.Value {
	for _, key := range keys {
		object := v
		v = event.Value{}
		for name, value := range object.Members() {
			if string(name) == key {
				v = value
				break
			}
		}
	}
	return v
}

// ecsField returns the first field in ECS mode, and else the second.
func ecsField(o *plugin.Options, ecs, legacy string) field.Ref {
	return field.MustParse(o.ByECS(ecs, legacy))
}
