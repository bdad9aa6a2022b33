package http

import (
	"errors"
	"mime"
	"net/http"
	"strings"

	"github.com/pipeline/pipeline/inputs/internal/codec"
	"github.com/pipeline/pipeline/internal/transport/forwarding"
	"github.com/pipeline/pipeline/internal/transport/httpserver"
)

// content is what a body holds.
type content uint8

const (
	textLines content = iota
	jsonLines
	jsonValues // which may span lines
	entries
)

// bodyType is how a body is to be read.
type bodyType struct {
	content content
	format  *codec.Format // nil for entries
}

// identify reads a Content-Type, in the light of the codec setting.
func (in *input) identify(contentType string, fromWriter bool) (body bodyType, err error) {
	media, parameters, _ := strings.Cut(contentType, ";")
	media = strings.ToLower(strings.TrimSpace(media))
	switch setting := in.settings.Codec; {
	case media == forwarding.ContentType && !fromWriter:
		return body, errors.New("a body of forwarded entries needs Pipeline-Writer")
	case media == forwarding.ContentType:
		return bodyType{content: entries}, nil
	case strings.HasPrefix(media, forwarding.TypeFamily):
		return body, unsupported("this node reads %s, not %.64q: upgrade it to the sender's version", forwarding.ContentType, media)
	case setting == "line":
		body = bodyType{textLines, in.lines}
	case media == "application/x-ndjson", media == "application/ndjson", media == "application/jsonl":
		body = bodyType{jsonLines, in.json}
	case setting == "json", media == "application/json", strings.HasSuffix(media, "+json"):
		body = bodyType{jsonValues, in.json}
	case isProtobuf(media):
		return body, unsupported("the http input reads lines and JSON, not protobuf (%.64s): "+
			"for OpenTelemetry use the otlp input, and have other senders send JSON", media)
	case isMessagePack(media):
		return body, unsupported("the http input reads lines and JSON, not MessagePack (%.64s): "+
			"for Fluent Bit and Fluentd use their forward output and the fluent input, or `format json_lines` in their http output", media)
	case isOtherBinary(media):
		return body, unsupported("the http input reads lines and JSON, not %.64s: have the sender send JSON", media)
	default:
		body = bodyType{textLines, in.lines}
	}
	if name := charsetIn(parameters); name != "" {
		var known bool
		body.format, known = body.format.AsLabelled(name)
		if !known {
			return body, unsupported("the charset %.64q in Content-Type cannot be read: send UTF-8, or name one such as UTF-16LE, ISO-8859-1 or Shift_JIS", name)
		}
	}
	return body, nil
}

func unsupported(format string, args ...any) error {
	return httpserver.Refuse(http.StatusUnsupportedMediaType, format, args...)
}

func isProtobuf(media string) bool {
	return strings.Contains(media, "protobuf") || strings.Contains(media, "protocol-buffer") ||
		strings.HasSuffix(media, "+proto") || strings.HasSuffix(media, "/proto") || strings.HasPrefix(media, "application/grpc")
}

func isMessagePack(media string) bool {
	return strings.Contains(media, "msgpack") || strings.Contains(media, "messagepack")
}

// isOtherBinary reports whether a type is another binary encoding of records.
func isOtherBinary(media string) bool {
	switch media[strings.LastIndexAny(media, "/+-.")+1:] {
	case "cbor", "bson", "smile", "avro":
		return true
	}
	return media == "avro/binary"
}

// charsetIn returns the character set that the parameters of a Content-Type name, if any.
func charsetIn(parameters string) string {
	parameters = strings.TrimSpace(parameters)
	if parameters == "" {
		return ""
	}
	if strings.EqualFold(parameters, "charset=utf-8") { // by far the most common
		return "UTF-8"
	}
	_, values, _ := mime.ParseMediaType("text/plain;" + parameters) // malformed ones name none
	switch name := strings.ToLower(values["charset"]); name {
	case "binary", "unknown-8bit", "us-ascii", "ascii", "ansi_x3.4-1968":
		// These say nothing of bytes above 0x7F, which senders that name them send all the same.
		return ""
	default:
		return name
	}
}
