package shipper

import (
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/pipeline/pipeline/internal/transport/otlp"
)

func field(number protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(parts...))
}

func attribute(number protowire.Number, key, value string) []byte {
	return field(number, field(otlp.KeyValueKey, []byte(key)), field(otlp.KeyValueValue, field(otlp.ValueString, []byte(value))))
}

// Logs returns an ExportLogsServiceRequest like an SDK's, with a record for each body.
func Logs(bodies [][]byte) []byte {
	scopeLogs := field(otlp.ScopeLogsScope, field(otlp.ScopeName, []byte("access")))
	for _, body := range bodies {
		const info = 9
		record := protowire.AppendFixed64(protowire.AppendTag(nil, otlp.RecordTime, protowire.Fixed64Type), uint64(time.Now().UnixNano()))
		record = protowire.AppendVarint(protowire.AppendTag(record, otlp.RecordSeverityNumber, protowire.VarintType), info)
		scopeLogs = append(scopeLogs, field(otlp.ScopeLogsRecords, record,
			field(otlp.RecordSeverityText, []byte("INFO")),
			field(otlp.RecordBody, field(otlp.ValueString, body)),
			attribute(otlp.RecordAttributes, "log.iostream", "stdout"),
			attribute(otlp.RecordAttributes, "log.file.name", "access.log"))...)
	}
	resource := field(otlp.ResourceLogsResource,
		attribute(otlp.ResourceAttributes, "service.name", "shop"), attribute(otlp.ResourceAttributes, "host.name", "web-1"))
	return field(otlp.RequestResourceLogs, resource, field(otlp.ResourceLogsScopeLogs, scopeLogs))
}

// AppendEntry appends an entry of the forward protocol, whose values are strings, booleans and float64s.
// A whole number is sent as an integer.
func AppendEntry(dst []byte, occurred time.Time, record map[string]any) []byte {
	dst = binary.BigEndian.AppendUint32(append(dst, 0x92, 0xd7, 0), uint32(occurred.Unix()))
	dst = binary.BigEndian.AppendUint32(dst, uint32(occurred.Nanosecond()))
	dst = binary.BigEndian.AppendUint16(append(dst, 0xde), uint16(len(record)))
	for _, key := range slices.Sorted(maps.Keys(record)) {
		dst = appendValue(appendValue(dst, key), record[key])
	}
	return dst
}

func appendValue(dst []byte, value any) []byte {
	switch v := value.(type) {
	case string:
		if len(v) < 32 {
			return append(append(dst, 0xa0+byte(len(v))), v...)
		}
		return append(binary.BigEndian.AppendUint32(append(dst, 0xdb), uint32(len(v))), v...)
	case float64:
		if v == float64(uint32(v)) {
			return binary.BigEndian.AppendUint32(append(dst, 0xce), uint32(v))
		}
		return binary.BigEndian.AppendUint64(append(dst, 0xcb), math.Float64bits(v))
	}
	if value.(bool) {
		return append(dst, 0xc3)
	}
	return append(dst, 0xc2)
}

const (
	opening = "\x93\xa3app" // an array of three, and the tag
	chunkID = "\xb8MDEyMzQ1Njc4OWFiY2RlZg=="
	options = "\x81\xa5chunk" + chunkID
	ack     = "\x81\xa3ack" + chunkID
)

// Forward returns a message of so many entries that asks to be acknowledged.
func Forward(entries []byte, count int) []byte {
	return slices.Concat(binary.BigEndian.AppendUint32([]byte(opening+"\xdd"), uint32(count)), entries, []byte(options))
}

func packedForward(compressed []byte) []byte {
	const options = "\x82\xaacompressed\xa4gzip\xa5chunk" + chunkID
	return slices.Concat(binary.BigEndian.AppendUint32([]byte(opening+"\xc6"), uint32(len(compressed))), compressed, []byte(options))
}

// AwaitAck reads the answer to a [Forward].
func AwaitAck(conn io.Reader) error {
	var answer [len(ack)]byte
	if _, err := io.ReadFull(conn, answer[:]); err != nil {
		return err
	}
	if string(answer[:]) != ack {
		return fmt.Errorf("%w: the answer is %q", ErrRejected, answer)
	}
	return nil
}
