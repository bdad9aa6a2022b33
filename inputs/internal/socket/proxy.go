package socket

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/pires/go-proxyproto"
)

// The limits on a PROXY header: the protocol's for version 1, and ours for version 2.
const (
	maxProxyLine = 107
	maxProxyBody = 4096
)

var errNoProxyHeader = errors.New("proxy_protocol is on, but the connection does not start with a PROXY header")

// readProxyHeader reads a header and not a byte more, however it is split into packets.
func readProxyHeader(from io.Reader) (*proxyproto.Header, error) {
	var header []byte
	more := func(n int) error {
		header = append(header, make([]byte, n)...)
		_, err := io.ReadFull(from, header[len(header)-n:])
		return err
	}
	err := more(len(proxyproto.SIGV1))
	switch {
	case err != nil:
	case bytes.Equal(header, proxyproto.SIGV1):
		for err == nil && header[len(header)-1] != '\n' && len(header) < maxProxyLine {
			err = more(1)
		}
	case bytes.HasPrefix(proxyproto.SIGV2, header):
		const fixed = 16
		err = more(fixed - len(header))
		if err == nil {
			err = more(min(int(binary.BigEndian.Uint16(header[fixed-2:])), maxProxyBody))
		}
	default:
		return nil, errNoProxyHeader
	}
	if err != nil {
		return nil, fmt.Errorf("reading the PROXY header: %w", err)
	}
	return proxyproto.Read(bufio.NewReaderSize(bytes.NewReader(header), len(header)))
}
