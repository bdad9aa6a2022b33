package otlp

import (
	"math"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/inputs/internal/inputtest"
	"github.com/pipeline/pipeline/inputs/internal/transcode"
)

// These write protobuf with the numbers of the .proto files, and not with the package's constants.

func field(number protowire.Number, parts ...string) string {
	return string(appendBytes(nil, number, []byte(strings.Join(parts, ""))))
}

func integer(number protowire.Number, n int64) string {
	return string(appendVarint(nil, number, uint64(n)))
}

func fixed(number protowire.Number, n uint64) string {
	return string(protowire.AppendFixed64(protowire.AppendTag(nil, number, protowire.Fixed64Type), n))
}

func attribute(number protowire.Number, key, value string) string {
	return field(number, field(1, key), field(2, value))
}

func request(resource string, records ...string) string {
	var scopeLogs strings.Builder
	for _, record := range records {
		scopeLogs.WriteString(field(2, record))
	}
	return field(1, field(1, resource), field(2, scopeLogs.String()))
}

func nested(depth int) (value string) {
	for range depth {
		value = field(5, field(1, value))
	}
	return value
}

// fullProtobuf has every field, in an unusual order and among unknown ones.
func fullProtobuf() string {
	record := attribute(6, "a.b", field(1, "é\n\"")) + fixed(1, 1700000000123456789) + fixed(11, 1700000001000000000) +
		integer(2, 14) + field(3, "warn") + field(5, field(1, "hello")) + integer(99, 1) +
		attribute(6, "int", integer(3, math.MinInt64)) + attribute(6, "whole", fixed(4, math.Float64bits(2))) +
		attribute(6, "inf", fixed(4, math.Float64bits(math.Inf(-1)))) + attribute(6, "no", integer(2, 0)) +
		attribute(6, "bytes", field(7, "\xfb\xff")) + attribute(6, "empty", "") +
		attribute(6, "list", field(5, field(1, integer(3, 1)), field(1, field(6)))) +
		attribute(6, "lookalike", field(6, attribute(1, "bytesValue", field(1, "")))) +
		integer(7, 3) + "\x45\x01\x00\x00\x00" + field(9, "0123456789abcde\xff") + field(10, "01234567") + field(12, "login")
	scope := field(1, "lib") + field(2, "1.0") + attribute(3, "s", integer(2, 1)) + integer(4, 2)
	resource := attribute(1, "service.name", field(1, "shop")) + integer(2, 1) + field(3, field(2, "service"), field(3, "service.name"))
	return field(1,
		field(2, field(2, record), field(2, fixed(11, 5)), field(1, scope), field(3, "https://scope")),
		field(1, resource), field(3, "https://resource"),
	) + request("", field(5, field(6, attribute(1, "k", field(1, "v")))))
}

const fullJSON = `{"resourceLogs": [{
  "scopeLogs": [{
    "logRecords": [{
      "timeUnixNano": "1700000000123456789", "observed_time_unix_nano": 1700000001000000000,
      "severityNumber": "SEVERITY_NUMBER_WARN2", "severityText": "warn", "body": {"stringValue": "hello"}, "future": {"a": []},
      "attributes": [
        {"key": "a.b", "value": {"stringValue": "\u00e9\n\""}}, {"key": "int", "value": {"intValue": "-9223372036854775808"}},
        {"key": "whole", "value": {"doubleValue": 2}}, {"key": "inf", "value": {"doubleValue": "-Infinity"}},
        {"key": "no", "value": {"boolValue": false}}, {"key": "bytes", "value": {"bytesValue": "-_8"}}, {"key": "empty", "value": {}},
        {"key": "list", "value": {"arrayValue": {"values": [{"intValue": 1}, {"kvlistValue": {}}]}}},
        {"key": "lookalike", "value": {"kvlistValue": {"values": [{"key": "bytesValue", "value": {"stringValue": ""}}]}}}
      ],
      "droppedAttributesCount": 3, "flags": 1, "traceId": "303132333435363738396162636465FF", "spanId": "MDEyMzQ1Njc=", "eventName": "login"
    }, {"observedTimeUnixNano": "5", "traceId": "", "body": null}],
    "scope": {"name": "lib", "version": "1.0", "attributes": [{"key": "s", "value": {"boolValue": true}}], "droppedAttributesCount": 2},
    "schemaUrl": "https://scope"
  }],
  "resource": {
    "attributes": [{"key": "service.name", "value": {"stringValue": "shop"}}], "droppedAttributesCount": 1,
    "entityRefs": [{"type": "service", "idKeys": ["service.name"]}]
  },
  "schemaUrl": "https://resource"
}, {"scopeLogs": [{"logRecords": [{"body": {"kvlistValue": {"values": [{"key": "k", "value": {"stringValue": "v"}}]}}}]}]}]}
`

const fullOrigin = `"resource":{"attributes":{"service.name":"shop"},"dropped_attributes_count":1,"schema_url":"https://resource",` +
	`"entity_refs":[{"type":"service","id_keys":["service.name"]}]},` +
	`"scope":{"name":"lib","version":"1.0","attributes":{"s":true},"dropped_attributes_count":2,"schema_url":"https://scope"}}`

var fullEvents = []string{
	`{"@timestamp":"2023-11-14T22:13:20.123456789Z","observed_timestamp":"2023-11-14T22:13:21.000Z","message":"hello",` +
		`"severity_text":"warn","severity_number":14,"event_name":"login","trace_id":"303132333435363738396162636465ff",` +
		`"span_id":"3031323334353637","flags":1,"attributes":{"a.b":"é\n\"","int":-9223372036854775808,"whole":2.0,` +
		`"inf":{"doubleValue":"-Infinity"},"no":false,"bytes":{"bytesValue":"+/8="},"empty":null,"list":[1,{}],` +
		`"lookalike":{"kvlistValue":{"bytesValue":""}}},"dropped_attributes_count":3,` + fullOrigin,
	`{"@timestamp":"1970-01-01T00:00:00.000000005Z","timestamp_source":"observed","observed_timestamp":"1970-01-01T00:00:00.000000005Z",` + fullOrigin,
	`{"timestamp_source":"received","message":{"k":"v"}}`,
}

func TestOfARepeatedKeyTheLastCounts(t *testing.T) {
	twice := func(number protowire.Number) string {
		return attribute(number, "k", integer(3, 1)) + attribute(number, "k", field(1, "x")+integer(3, 2)+integer(9, 3))
	}
	f := start(t, 8<<20, "")
	f.post(protobufType, request(twice(1), "", "")+request("", twice(6))).Expect(200)
	const opening = `{"timestamp_source":"received",`
	inputtest.ExpectJSON(t, f.Await(0), opening+`"resource":{"attributes":{"k":2}}}`, opening+`"resource":{"attributes":{"k":2}}}`, opening+`"attributes":{"k":2}}`)
}

// checkDecodes fails if a body makes an event that is not JSON.
func checkDecodes(t *testing.T, body []byte) error {
	to := inputtest.NewTarget(t)
	to.Room(1 << 20)
	d := decoder{w: transcode.Writer{Limit: 4 << 10}, to: to, maxRepeated: 4 << 10}
	_, err := d.decode(body, 0)
	to.Events()
	return err
}

func FuzzProtobuf(f *testing.F) {
	f.Add([]byte(fullProtobuf()))
	f.Fuzz(func(t *testing.T, body []byte) { _ = checkDecodes(t, body) })
}

func FuzzJSON(f *testing.F) {
	f.Add([]byte(fullJSON))
	f.Fuzz(func(t *testing.T, body []byte) {
		converted, err := fromJSON(nil, body)
		if err != nil {
			return
		}
		if text := transcode.Trim(body); len(converted) > len(body)+len(body)/1000 || event.ValueLength(text) != len(text) {
			t.Fatalf("it became %d bytes, or is not JSON", len(converted))
		}
		if err := checkDecodes(t, converted); err != nil && strings.Contains(err.Error(), "protobuf") {
			t.Fatal(err)
		}
	})
}
