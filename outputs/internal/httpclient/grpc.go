package httpclient

import (
	"bytes"
	"encoding/binary"
	"io"
	"net/http"
	"net/url"
)

const (
	// grpcWindow bounds what HTTP/2 buffers of a response.
	grpcWindow = 64 << 10
	// grpcFrame is the most that HTTP/2 buffers of a request, if the server allows frames that large.
	grpcFrame = 512 << 10
)

// useGRPC has a transport speak HTTP/2 alone, with TLS or without.
func useGRPC(t *http.Transport) {
	t.Protocols = new(http.Protocols)
	t.Protocols.SetHTTP2(true)
	t.Protocols.SetUnencryptedHTTP2(true)
	t.HTTP2 = &http.HTTP2Config{MaxReadFrameSize: 16 << 10, MaxReceiveBufferPerConnection: grpcWindow, MaxReceiveBufferPerStream: grpcWindow}
	t.Proxy = func(r *http.Request) (*url.URL, error) {
		if r.URL.Scheme != "https" {
			return nil, nil // a proxy passes HTTP/2 only inside a tunnel
		}
		return http.ProxyFromEnvironment(r)
	}
}

// frameGRPC makes a request a unary gRPC call, and returns how to open its body. That is the message,
// after a byte that says whether it is compressed and four that give its length.
func frameGRPC(request *http.Request, message *body, compression string) (open func() io.ReadCloser) {
	prefix := binary.BigEndian.AppendUint32([]byte{0}, uint32(message.length))
	if message.compressor != nil {
		prefix[0] = 1
		request.Header.Set("Grpc-Encoding", compression)
	}
	request.Header.Set("Content-Type", "application/grpc")
	request.Header.Set("Te", "trailers")
	request.ContentLength = int64(len(prefix)) + message.length
	return func() io.ReadCloser {
		rest := message.open()
		return struct {
			io.Reader
			io.Closer
		}{io.MultiReader(bytes.NewReader(prefix), rest), rest}
	}
}
