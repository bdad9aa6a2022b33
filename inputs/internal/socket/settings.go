package socket

import (
	"errors"
	"math"
	"net"
	"strconv"
	"time"

	"github.com/pipeline/pipeline/internal/transport/tlsconfig"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// Settings are the keys of every input that accepts connections. Embed them.
type Settings struct {
	Listen         string            `toml:"listen" required:"true" help:"Where to listen, as host:port. Without a host, on every address."`
	TLS            *tlsconfig.Server `toml:"tls" help:"Serve TLS."`
	ProxyProtocol  bool              `toml:"proxy_protocol" help:"Require a PROXY header, of version 1 or 2, ahead of everything else, and take the peer's address from it."`
	MaxConnections int               `toml:"max_connections" min:"0" help:"Beyond this many, new connections wait to be accepted. Default: as many as memory and descriptors allow."`
	ReceiveBuffer  *sdk.Size         `toml:"receive_buffer" help:"The kernel's buffer for each connection, which is outside memory.limit. 0 lets the kernel grow it as it likes. Default: 1MiB for 16 of the daemon's connections, and 64KiB for the rest."`
	IdleTimeout    time.Duration     `toml:"idle_timeout" help:"Close a connection that is silent for this long. Time spent paused does not count. Default: never."`
}

// Resources declares the listener.
func (s Settings) Resources() []sdk.Resource {
	return []sdk.Resource{{Kind: sdk.TCPListener, Name: s.Listen, Key: "listen"}}
}

// inheritedBuffer returns the receive buffer that connections inherit, or 0 for the kernel's own.
func (s Settings) inheritedBuffer() sdk.Size {
	if s.ReceiveBuffer == nil {
		return 0
	}
	return *s.ReceiveBuffer
}

// CheckListener checks the settings listen and receive_buffer.
func CheckListener(address string, receiveBuffer sdk.Size) error {
	var addressErr, bufferErr error
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		addressErr = sdk.Invalid("listen", `%q is not a host and a port: write "127.0.0.1:5000", or ":5000" for every address`, address)
	}
	if receiveBuffer > math.MaxInt32/2 {
		bufferErr = sdk.Invalid("receive_buffer", "%s is too large: it must be under 1GiB", receiveBuffer)
	}
	return errors.Join(addressErr, bufferErr)
}
