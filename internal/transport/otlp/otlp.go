// Package otlp is what the otlp input and output agree on: the protocol's field numbers, and the event
// that stands for a log record.
//
// A record becomes this event. Whatever is zero or empty in the record is left out.
//
//	@timestamp                time_unix_nano, in RFC 3339
//	timestamp_source          only if that was 0: "observed" or "received", whichever @timestamp then is
//	observed_timestamp        observed_time_unix_nano, in RFC 3339
//	message                   the body, as a value
//	severity_text, severity_number, event_name, flags
//	trace_id, span_id         in lower-case hex
//	attributes                an object of values; a key with dots stays one key
//	dropped_attributes_count
//	resource                  attributes, dropped_attributes_count, schema_url, and entity_refs: a list of
//	                          objects with schema_url, type, id_keys and description_keys
//	scope                     name, version, attributes, dropped_attributes_count, schema_url
//
// A value is the JSON of its type. An integer has neither a point nor an exponent, a double always has
// one, and an empty value is null. What JSON cannot express is an object of one member:
//
//	{"bytesValue":"3q0="}     bytes, in standard base64
//	{"doubleValue":"NaN"}     also "Infinity" and "-Infinity"
//	{"kvlistValue":{...}}     a map whose only key is one of these three
package otlp

// Where logs are sent.
const (
	HTTPPath   = "/v1/logs"
	GRPCMethod = "/opentelemetry.proto.collector.logs.v1.LogsService/Export"
)

// The keys of the objects that stand for what JSON cannot express.
const (
	BytesKey  = "bytesValue"
	DoubleKey = "doubleValue"
	MapKey    = "kvlistValue"
)

// The field numbers of opentelemetry-proto 1.x, a message to a paragraph.
const (
	RequestResourceLogs = 1

	ResponsePartialSuccess = 1

	PartialSuccessRejected = 1
	PartialSuccessMessage  = 2

	ResourceLogsResource  = 1
	ResourceLogsScopeLogs = 2
	ResourceLogsSchemaURL = 3

	ResourceAttributes        = 1
	ResourceDroppedAttributes = 2
	ResourceEntityRefs        = 3

	EntityRefSchemaURL       = 1
	EntityRefType            = 2
	EntityRefIDKeys          = 3
	EntityRefDescriptionKeys = 4

	ScopeLogsScope     = 1
	ScopeLogsRecords   = 2
	ScopeLogsSchemaURL = 3

	ScopeName              = 1
	ScopeVersion           = 2
	ScopeAttributes        = 3
	ScopeDroppedAttributes = 4

	RecordTime              = 1 // fixed64
	RecordSeverityNumber    = 2
	RecordSeverityText      = 3
	RecordBody              = 5
	RecordAttributes        = 6
	RecordDroppedAttributes = 7
	RecordFlags             = 8 // fixed32
	RecordTraceID           = 9
	RecordSpanID            = 10
	RecordObservedTime      = 11 // fixed64
	RecordEventName         = 12

	KeyValueKey   = 1
	KeyValueValue = 2

	ValueString = 1
	ValueBool   = 2
	ValueInt    = 3
	ValueDouble = 4 // fixed64
	ValueArray  = 5
	ValueMap    = 6
	ValueBytes  = 7

	// ListValues is the one field of both ArrayValue and KeyValueList.
	ListValues = 1
)
