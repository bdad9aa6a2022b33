package otlp

import (
	"fmt"
	"net/http"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/inputs/internal/httpingest"
	"github.com/pipeline/pipeline/internal/transport/httpserver"
	"github.com/pipeline/pipeline/internal/transport/otlp"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	protobufType = "application/x-protobuf"
	jsonType     = "application/json"
	grpcType     = "application/grpc"

	// oversizedReason is the reason for which rejected records are counted as dropped.
	oversizedReason = "OVERSIZED"
)

// contentType returns the one of the three types that a request has, or nothing.
func contentType(message *http.Request) string {
	media, _, _ := strings.Cut(message.Header.Get("Content-Type"), ";")
	switch strings.ToLower(strings.TrimSpace(media)) {
	case protobufType, "application/protobuf":
		return protobufType
	case jsonType:
		return jsonType
	case grpcType, grpcType + "+proto":
		return grpcType
	}
	return ""
}

func healthCheck(server *httpingest.Server) func(http.ResponseWriter, *http.Request, *httpserver.Conn) bool {
	return func(w http.ResponseWriter, message *http.Request, conn *httpserver.Conn) bool {
		if message.URL.Path != "/health" || message.Method != http.MethodGet && message.Method != http.MethodHead {
			return false
		}
		if refusal := server.Health(); refusal != nil {
			conn.Refuse(w, refusal)
		}
		return true
	}
}

// handler answers the requests of one listener.
type handler struct {
	*input
	server *httpingest.Server
}

func (h handler) serve(w http.ResponseWriter, message *http.Request, conn *httpserver.Conn) {
	content, rejected := contentType(message), 0
	refusal := h.server.Ingest(message, conn, func(r *httpingest.Request) (err error) {
		if err := checkRoute(message, content); err != nil {
			return err
		}
		switch content {
		case grpcType:
			err = unwrapMessage(r, message, conn)
		case jsonType:
			err = r.Convert(fromJSON)
		}
		if err == nil {
			rejected, err = h.export(r)
		}
		return err
	})
	if refusal != nil {
		conn.Refuse(w, refusal)
		return
	}
	if rejected > 0 {
		h.sink.Dropped(oversizedReason, rejected)
	}
	w.Header().Set("Content-Type", content)
	if content == grpcType {
		writeMessage(w, h.response(content, rejected))
	} else {
		_, _ = w.Write(h.response(content, rejected)) // a sender that misses it sends again
	}
}

// checkRoute refuses all but an export of logs.
func checkRoute(message *http.Request, content string) error {
	path, wanted := message.URL.Path, otlp.HTTPPath
	if content == grpcType {
		wanted = otlp.GRPCMethod
	}
	switch {
	case message.Method == "PRI", content == grpcType && message.ProtoMajor != 2:
		return httpserver.Refuse(http.StatusHTTPVersionNotSupported, "gRPC and HTTP/2 are served at grpc_listen: send there, or use OTLP over HTTP/1.1")
	case path != wanted && isOtherSignal(path):
		return httpserver.Refuse(http.StatusNotFound, "this input takes logs only: send traces, metrics and profiles elsewhere, or turn their exporters off")
	case path != wanted:
		return httpserver.Refuse(http.StatusNotFound, "there is nothing at %.128q: send logs to %s", path, wanted)
	case message.Method != http.MethodPost:
		return httpserver.Refuse(http.StatusMethodNotAllowed, "send logs with POST")
	case content == "":
		return httpserver.Refuse(http.StatusUnsupportedMediaType, "the Content-Type must be %s or %s", protobufType, jsonType)
	}
	return nil
}

func isOtherSignal(path string) bool {
	return strings.Contains(path, "trace") || strings.Contains(path, "metrics") || strings.Contains(path, "profiles")
}

// response returns an ExportLogsServiceResponse.
func (in *input) response(content string, rejected int) []byte {
	var cause string
	if rejected > 0 {
		cause = fmt.Sprintf("records are larger than max_event_size (%s)", sdk.Size(in.maxEventSize))
	}
	switch {
	case content == jsonType && rejected > 0:
		return fmt.Appendf(nil, `{"partialSuccess":{"rejectedLogRecords":"%d","errorMessage":%q}}`, rejected, cause)
	case content == jsonType:
		return []byte("{}")
	case rejected > 0:
		partial := appendVarint(nil, otlp.PartialSuccessRejected, uint64(rejected))
		partial = appendBytes(partial, otlp.PartialSuccessMessage, []byte(cause))
		return appendBytes(nil, otlp.ResponsePartialSuccess, partial)
	}
	return nil
}

// render words a refusal as a google.rpc.Status, in the request's own encoding.
func render(header http.Header, message *http.Request, refusal *httpserver.Refusal) (status int, content string, body []byte) {
	status = refusal.Status
	switch status {
	case http.StatusTooManyRequests:
		status = http.StatusServiceUnavailable // the specification allows both, and some SDKs discard their logs on 429
	case http.StatusMethodNotAllowed:
		header.Set("Allow", http.MethodPost)
	}
	code, text := codeFor(status), strings.ToValidUTF8(refusal.Error(), "?")
	switch content := contentType(message); {
	case content == grpcType && message.ProtoMajor == 2:
		setStatus(header, code, text)
		return http.StatusOK, grpcType, nil
	case content == protobufType:
		return status, protobufType, encodeStatus(code, text)
	}
	return status, jsonType, fmt.Appendf(nil, `{"code":%d,"message":%s}`, code, event.Text(text).AppendJSON(nil))
}

func appendVarint(dst []byte, field protowire.Number, n uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(dst, field, protowire.VarintType), n)
}

func appendBytes(dst []byte, field protowire.Number, data []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(dst, field, protowire.BytesType), data)
}
