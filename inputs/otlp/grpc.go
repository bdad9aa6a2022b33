package otlp

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/pipeline/pipeline/inputs/internal/httpingest"
	"github.com/pipeline/pipeline/internal/transport/httpserver"
)

// prefixSize is that of what gRPC puts before a message: a byte that says whether it is compressed, and its length.
const prefixSize = 5

// gRPC's status codes.
const (
	invalidArgument   = 3
	resourceExhausted = 8
	unimplemented     = 12
	unavailable       = 14
	unauthenticated   = 16
)

// unwrapMessage receives a call's one message as if that were the request's body.
func unwrapMessage(r *httpingest.Request, call *http.Request, conn *httpserver.Conn) error {
	var prefix [prefixSize]byte
	_, err := io.ReadFull(conn.Body(), prefix[:])
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the call has no message")
	case err != nil:
		return r.Unreadable(err)
	}
	compressed, encoding := prefix[0] != 0, call.Header.Get("Grpc-Encoding")
	call.ContentLength = int64(binary.BigEndian.Uint32(prefix[1:]))
	call.Header.Del("Content-Encoding")
	if compressed {
		if prefix[0] != 1 || encoding == "" || encoding == "identity" {
			return errors.New("the message is marked as compressed, but the call names no grpc-encoding")
		}
		call.Header.Set("Content-Encoding", encoding)
	}
	size, err := r.ReceiveWhole()
	if err == nil && !compressed && int64(size) != call.ContentLength {
		return fmt.Errorf("the call must have one message, but %d bytes follow a length of %d", size, call.ContentLength)
	}
	return err
}

// writeMessage ends a call with success.
func writeMessage(w http.ResponseWriter, message []byte) {
	w.Header()[http.TrailerPrefix+"Grpc-Status"] = []string{"0"}
	prefix := binary.BigEndian.AppendUint32(make([]byte, 1, prefixSize), uint32(len(message)))
	_, _ = w.Write(append(prefix, message...)) // a sender that misses it sends again
}

// codeFor returns the gRPC code that stands for an HTTP status.
func codeFor(status int) int {
	switch status {
	case http.StatusServiceUnavailable:
		return unavailable
	case http.StatusRequestEntityTooLarge:
		return resourceExhausted // which a sender does not retry, as it has no RetryInfo
	case http.StatusUnauthorized:
		return unauthenticated
	case http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusUnsupportedMediaType:
		return unimplemented
	}
	return invalidArgument
}

// retryInfo is a google.rpc.RetryInfo with a delay of one second, which is also HTTP's Retry-After.
const retryInfo = "\x0a\x02\x08\x01"

// encodeStatus returns a google.rpc.Status.
func encodeStatus(code int, text string) []byte {
	const codeField, messageField, detailsField = 1, 2, 3
	const typeField, valueField = 1, 2 // of an Any
	status := appendBytes(appendVarint(nil, codeField, uint64(code)), messageField, []byte(text))
	if code != unavailable {
		return status
	}
	detail := appendBytes(nil, typeField, []byte("type.googleapis.com/google.rpc.RetryInfo"))
	return appendBytes(status, detailsField, appendBytes(detail, valueField, []byte(retryInfo)))
}

// setStatus fills in the header of a call that fails, which is all of its answer.
func setStatus(header http.Header, code int, text string) {
	header.Set("Grpc-Status", strconv.Itoa(code))
	header.Set("Grpc-Message", percentEncode(text))
	header.Set("Grpc-Accept-Encoding", "gzip,deflate,zstd")
	header.Set("Grpc-Status-Details-Bin", base64.RawStdEncoding.EncodeToString(encodeStatus(code, text)))
	if code == unavailable { // Python's SDK looks for it here
		header.Set("Google.rpc.retryinfo-Bin", base64.RawStdEncoding.EncodeToString([]byte(retryInfo)))
	}
}

func percentEncode(text string) string {
	var encoded []byte
	for _, c := range []byte(text) {
		if c < ' ' || c > '~' || c == '%' {
			encoded = fmt.Appendf(encoded, "%%%02X", c)
		} else {
			encoded = append(encoded, c)
		}
	}
	return string(encoded)
}
