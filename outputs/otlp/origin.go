package otlp

import (
	"bytes"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/transport/otlp"
)

// origin is an event's "resource" or "scope", encoded. Neighbouring events mostly have the same.
type origin struct {
	json []byte // what it was encoded from
	// fits is false if that has another shape. The origin is then empty, and the field is an attribute.
	fits bool
	// fields are those of the Resource or the InstrumentationScope.
	fields    message
	schemaURL []byte
}

// isFrom reports whether v would give the same origin. All but objects give the empty one.
func (o *origin) isFrom(v event.Value) bool { return bytes.Equal(o.json, objectText(v)) }

func objectText(v event.Value) []byte {
	if v.Kind() != event.Object {
		return nil
	}
	return v.Bytes()
}

func (o *origin) size() int { return cap(o.json) + cap(o.fields) + cap(o.schemaURL) }

// read encodes v, with member for all that is not its schema_url.
func (o *origin) read(v event.Value, member func(m *message, key string, v event.Value) bool) {
	o.json = append(o.json[:0], objectText(v)...)
	o.fields = o.fields[:0]
	o.schemaURL = o.schemaURL[:0]
	o.fits = v.Kind() == event.Object
	for key, inner := range v.Members() {
		if string(key) == "schema_url" && inner.Kind() == event.String {
			o.schemaURL = append(o.schemaURL[:0], inner.Bytes()...)
		} else if !member(&o.fields, string(key), inner) {
			o.fits = false
		}
	}
	if !o.fits {
		o.fields = o.fields[:0]
		o.schemaURL = o.schemaURL[:0]
	}
}

func scopeMember(m *message, key string, v event.Value) bool {
	switch key {
	case "name":
		return m.stringField(otlp.ScopeName, v)
	case "version":
		return m.stringField(otlp.ScopeVersion, v)
	case "attributes":
		return m.attributesField(otlp.ScopeAttributes, v)
	case "dropped_attributes_count":
		return m.intField(otlp.ScopeDroppedAttributes, v, 0, math.MaxUint32)
	}
	return false
}

func resourceMember(m *message, key string, v event.Value) bool {
	switch key {
	case "attributes":
		return m.attributesField(otlp.ResourceAttributes, v)
	case "dropped_attributes_count":
		return m.intField(otlp.ResourceDroppedAttributes, v, 0, math.MaxUint32)
	case "entity_refs":
		return every(v, m.entityRef)
	}
	return false
}

func (m *message) entityRef(ref event.Value) bool {
	start := m.open(otlp.ResourceEntityRefs)
	defer m.close(start)
	list := func(field protowire.Number, v event.Value) bool {
		return every(v, func(key event.Value) bool { return m.stringField(field, key) })
	}
	for key, v := range ref.Members() {
		ok := false
		switch string(key) {
		case "schema_url":
			ok = m.stringField(otlp.EntityRefSchemaURL, v)
		case "type":
			ok = m.stringField(otlp.EntityRefType, v)
		case "id_keys":
			ok = list(otlp.EntityRefIDKeys, v)
		case "description_keys":
			ok = list(otlp.EntityRefDescriptionKeys, v)
		}
		if !ok {
			return false
		}
	}
	return ref.Kind() == event.Object
}

// every reports whether v is an array, and write has taken each of its elements.
func every(v event.Value, write func(event.Value) bool) bool {
	for element := range v.Elements() {
		if !write(element) {
			return false
		}
	}
	return v.Kind() == event.Array
}
