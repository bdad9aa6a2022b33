// Package shipper sends events in other products' protocols, for the tests, the soak and the benchmark
// that need many senders. The integration tests use the real ones.
package shipper

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/pipeline/pipeline/internal/transport/otlp"
)

// Protocol is a way to send to an input.
type Protocol struct {
	Name string
	// Keys are the input's, with %q for its address.
	Keys string
	// Acknowledged says that a Send succeeds only once its events are safe.
	Acknowledged bool
	// Dial returns a client whose every Send gives up after the timeout.
	Dial func(address string, timeout time.Duration) (Client, error)
}

// Client is one sender.
type Client struct {
	// Send sends texts that need no escapes in JSON, each as the message of an event.
	Send  func(texts [][]byte) error
	Close func() error
}

// ErrRejected is wrapped in the error of a Send that its protocol says must not be repeated.
var ErrRejected = errors.New("the events were rejected for good")

// Protocols returns one for each transport of each input.
func Protocols() []Protocol {
	return []Protocol{
		{"otlp", `type = "otlp", wait = "200ms", listen = %q`, true, overHTTP(otlp.HTTPPath, "application/x-protobuf", Logs)},
		{"otlp-grpc", `type = "otlp", wait = "200ms", grpc_listen = %q`, true, dialGRPC},
		{"fluent", `type = "fluent", listen = %q`, true, overSocket("tcp", sendChunk)},
		{"bulk", `type = "bulk", wait = "200ms", listen = %q`, true,
			overHTTP("/logs/_bulk", "application/x-ndjson", each("{\"create\":{}}\n{\"message\":\"%s\"}\n"))},
		{"splunk_hec", `type = "splunk_hec", wait = "200ms", listen = %q`, true,
			overHTTP("/services/collector", "application/json", each(`{"event":"%s","host":"h"}`))},
		{"gelf", `type = "gelf", protocol = "tcp", listen = %q`, false, overSocket("tcp", sendGELF)},
		{"gelf-udp", `type = "gelf", listen = %q`, false, overSocket("udp", sendDatagrams)},
	}
}

func each(format string) func([][]byte) []byte {
	return func(texts [][]byte) (body []byte) {
		for _, text := range texts {
			body = fmt.Appendf(body, format, text)
		}
		return body
	}
}

// compressible picks about a quarter of all payloads.
func compressible(payload []byte) bool { return len(payload)%4 == 0 }

// compress only frames the bytes, since compressing them would take most of a test's time.
func compress(payload []byte) []byte {
	var packed bytes.Buffer
	w := compressors.Get().(*gzip.Writer)
	defer compressors.Put(w)
	w.Reset(&packed)
	_, _ = w.Write(payload)
	_ = w.Close()
	return packed.Bytes()
}

var compressors = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.NoCompression)
	return w
}}

func overHTTP(path, contentType string, encode func([][]byte) []byte) func(string, time.Duration) (Client, error) {
	return func(address string, timeout time.Duration) (Client, error) {
		client := &http.Client{Transport: new(http.Transport), Timeout: timeout}
		send := func(texts [][]byte) error {
			body, header := encode(texts), http.Header{"Content-Type": {contentType}}
			if compressible(body) {
				body = compress(body)
				header.Set("Content-Encoding", "gzip")
			}
			request, _ := http.NewRequest(http.MethodPost, "http://"+address+path, bytes.NewReader(body))
			request.Header = header
			response, err := client.Do(request)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			answer, err := io.ReadAll(response.Body)
			switch code := response.StatusCode; {
			case code == http.StatusTooManyRequests, code == http.StatusServiceUnavailable:
				return errors.New(response.Status)
			case code != http.StatusOK, bytes.Contains(answer, []byte("max_event_size")), bytes.Contains(answer, []byte(`"errors":true`)):
				return fmt.Errorf("%w: %s: %.300q", ErrRejected, response.Status, answer)
			}
			return err
		}
		return Client{send, func() error { client.CloseIdleConnections(); return nil }}, nil
	}
}

func dialGRPC(address string, timeout time.Duration) (Client, error) {
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	send := func(texts [][]byte) error {
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		defer cancel()
		var request, response emptypb.Empty // whose unknown fields are sent and kept as they are
		request.ProtoReflect().SetUnknown(Logs(texts))
		err := conn.Invoke(ctx, otlp.GRPCMethod, &request, &response)
		code, partial := status.Code(err), response.ProtoReflect().GetUnknown()
		if code == codes.InvalidArgument || code == codes.ResourceExhausted || code == codes.Unimplemented || len(partial) > 0 {
			return fmt.Errorf("%w: %v %q", ErrRejected, status.Convert(err), partial)
		}
		return err
	}
	return Client{send, conn.Close}, err
}

func overSocket(network string, send func(net.Conn, [][]byte) error) func(string, time.Duration) (Client, error) {
	return func(address string, timeout time.Duration) (Client, error) {
		conn, err := net.DialTimeout(network, address, timeout)
		if err != nil {
			return Client{}, err
		}
		if tcp, ok := conn.(*net.TCPConn); ok {
			_ = tcp.SetWriteBuffer(32 << 10) // both ends of many connections are in one kernel
		}
		return Client{Close: conn.Close, Send: func(texts [][]byte) error {
			_ = conn.SetDeadline(time.Now().Add(timeout))
			return send(conn, texts)
		}}, nil
	}
}

func sendChunk(conn net.Conn, texts [][]byte) error {
	var entries []byte
	for _, text := range texts {
		entries = AppendEntry(entries, time.Now(), map[string]any{"message": string(text)})
	}
	message := Forward(entries, len(texts))
	if compressible(entries) {
		message = packedForward(compress(entries))
	}
	if _, err := conn.Write(message); err != nil {
		return err
	}
	return AwaitAck(conn)
}

const gelfFormat = `{"version":"1.1","host":"h","short_message":"%s"}`

// GELFStream returns a message for each text, framed for TCP.
func GELFStream(texts [][]byte) []byte { return each(gelfFormat + "\x00")(texts) }

func sendGELF(conn net.Conn, texts [][]byte) error {
	_, err := conn.Write(GELFStream(texts))
	return err
}

// sendDatagrams sends a message of more than 8 KiB in chunks.
func sendDatagrams(conn net.Conn, texts [][]byte) error {
	const chunkSize = 8 << 10
	for _, text := range texts {
		message := fmt.Appendf(nil, gelfFormat, text)
		if compressible(message) {
			message = compress(message)
		}
		datagrams := slices.Collect(slices.Chunk(message, chunkSize))
		header := binary.BigEndian.AppendUint64([]byte{0x1e, 0x0f}, rand.Uint64())
		for i, datagram := range datagrams {
			if len(datagrams) > 1 {
				datagram = slices.Concat(header, []byte{byte(i), byte(len(datagrams))}, datagram)
			}
			if _, err := conn.Write(datagram); err != nil {
				return err
			}
		}
	}
	return nil
}
