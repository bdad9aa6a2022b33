package otlp

import (
	"sync"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/pipeline/pipeline/internal/transport/otlp"
)

// kind is what a field holds.
type kind uint8

const (
	kindMessage kind = iota
	kindString
	kindBytes // in base64
	kindID    // bytes, in hex
	kindBool
	kindInt
	kindSeverity
	kindFixed32
	kindFixed64
	kindDouble
	kindOtherSignal
)

// schema has a message's fields, by their names in JSON.
type schema map[string]schemaField

type schemaField struct {
	number   protowire.Number
	kind     kind
	repeated bool
	message  schema
}

func one(number protowire.Number, message schema) schemaField {
	return schemaField{number: number, message: message}
}

func many(number protowire.Number, message schema) schemaField {
	return schemaField{number: number, message: message, repeated: true}
}

func scalar(number protowire.Number, kind kind) schemaField {
	return schemaField{number: number, kind: kind}
}

var requestSchema = sync.OnceValue(func() schema {
	value := schema{
		"stringValue": scalar(otlp.ValueString, kindString),
		"boolValue":   scalar(otlp.ValueBool, kindBool),
		"intValue":    scalar(otlp.ValueInt, kindInt),
		"doubleValue": scalar(otlp.ValueDouble, kindDouble),
		"bytesValue":  scalar(otlp.ValueBytes, kindBytes),
	}
	keyValue := schema{"key": scalar(otlp.KeyValueKey, kindString), "value": one(otlp.KeyValueValue, value)}
	value["arrayValue"] = one(otlp.ValueArray, schema{"values": many(otlp.ListValues, value)})
	value["kvlistValue"] = one(otlp.ValueMap, schema{"values": many(otlp.ListValues, keyValue)})
	record := schema{
		"timeUnixNano":           scalar(otlp.RecordTime, kindFixed64),
		"observedTimeUnixNano":   scalar(otlp.RecordObservedTime, kindFixed64),
		"severityNumber":         scalar(otlp.RecordSeverityNumber, kindSeverity),
		"severityText":           scalar(otlp.RecordSeverityText, kindString),
		"body":                   one(otlp.RecordBody, value),
		"attributes":             many(otlp.RecordAttributes, keyValue),
		"droppedAttributesCount": scalar(otlp.RecordDroppedAttributes, kindInt),
		"flags":                  scalar(otlp.RecordFlags, kindFixed32),
		"traceId":                scalar(otlp.RecordTraceID, kindID),
		"spanId":                 scalar(otlp.RecordSpanID, kindID),
		"eventName":              scalar(otlp.RecordEventName, kindString),
	}
	scope := schema{
		"name":                   scalar(otlp.ScopeName, kindString),
		"version":                scalar(otlp.ScopeVersion, kindString),
		"attributes":             many(otlp.ScopeAttributes, keyValue),
		"droppedAttributesCount": scalar(otlp.ScopeDroppedAttributes, kindInt),
	}
	entity := schema{
		"schemaUrl":       scalar(otlp.EntityRefSchemaURL, kindString),
		"type":            scalar(otlp.EntityRefType, kindString),
		"idKeys":          {number: otlp.EntityRefIDKeys, kind: kindString, repeated: true},
		"descriptionKeys": {number: otlp.EntityRefDescriptionKeys, kind: kindString, repeated: true},
	}
	resource := schema{
		"attributes":             many(otlp.ResourceAttributes, keyValue),
		"droppedAttributesCount": scalar(otlp.ResourceDroppedAttributes, kindInt),
		"entityRefs":             many(otlp.ResourceEntityRefs, entity),
	}
	scopeLogs := schema{
		"scope":      one(otlp.ScopeLogsScope, scope),
		"logRecords": many(otlp.ScopeLogsRecords, record),
		"schemaUrl":  scalar(otlp.ScopeLogsSchemaURL, kindString),
	}
	resourceLogs := schema{
		"resource":  one(otlp.ResourceLogsResource, resource),
		"scopeLogs": many(otlp.ResourceLogsScopeLogs, scopeLogs),
		"schemaUrl": scalar(otlp.ResourceLogsSchemaURL, kindString),
	}
	return schema{
		"resourceLogs":     many(otlp.RequestResourceLogs, resourceLogs),
		"resourceSpans":    {kind: kindOtherSignal},
		"resourceMetrics":  {kind: kindOtherSignal},
		"resourceProfiles": {kind: kindOtherSignal},
	}
})

// lookup finds a field by its name in JSON or, as protobuf's own JSON readers allow, in the .proto file.
func (s schema) lookup(name []byte) (schemaField, bool) {
	if field, known := s[string(name)]; known {
		return field, true
	}
	var space [32]byte
	if len(name) > len(space) {
		return schemaField{}, false
	}
	camel := space[:0]
	for i, c := range name {
		switch {
		case c == '_':
		case i > 0 && name[i-1] == '_':
			camel = append(camel, c&^('a'-'A'))
		default:
			camel = append(camel, c)
		}
	}
	field, known := s[string(camel)]
	return field, known
}
