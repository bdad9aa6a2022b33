// Package tcp is the output that sends lines over a TCP connection.
package tcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/transport/tlsconfig"
	"github.com/pipeline/pipeline/outputs/internal/encoder"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// tlsCharge is about what a TLS connection that only writes keeps on the heap.
const tlsCharge = 32 << 10

type settings struct {
	Address string `toml:"address" required:"true" help:"Where to connect, as host:port."`
	encoder.Settings
	ConnectTimeout time.Duration     `toml:"connect_timeout" default:"10s" help:"How long connecting may take, with the TLS handshake."`
	TLS            *tlsconfig.Client `toml:"tls" help:"Connect with TLS. An empty table trusts the system's certificate authorities."`
}

// Spec describes the tcp output.
func Spec() sdk.Spec[sdk.Output] {
	return sdk.NewSpec("tcp", "Sends events over a TCP connection, one per line, and reconnects when it breaks.", build)
}

func build(s settings) (sdk.Output, error) {
	codec, codecErr := s.Encoder()
	certificates, tlsErr := s.TLS.Load()
	o := &output{address: s.Address, timeout: s.ConnectTimeout, codec: codec, tls: certificates}
	return o, errors.Join(checkAddress(s.Address), codecErr, tlsErr)
}

func checkAddress(address string) error {
	_, port, err := net.SplitHostPort(address)
	if n, _ := strconv.Atoi(port); err != nil || n < 1 || n > 65535 {
		return sdk.Invalid("address", "%q is not a host and a port, such as logs.example.com:5000", address)
	}
	return nil
}

type output struct {
	address string
	timeout time.Duration
	codec   encoder.Encoder
	tls     *tlsconfig.Source

	env     sdk.Env
	conn    *connection // nil until a delivery needs one
	charged int
}

func (o *output) Open(_ context.Context, env sdk.Env) error {
	o.env = env
	return nil
}

func (o *output) Reload() error { return o.tls.Reload() }

// Write gives up the connection on any failure. There is no telling how much the peer has read, so
// the whole delivery is sent again, and the next connection starts with a whole line.
func (o *output) Write(ctx context.Context, d *sdk.Delivery) error {
	if err := o.connect(ctx); err != nil {
		return fmt.Errorf("cannot connect to %s: %w", o.address, err)
	}
	conn := o.conn
	stop := context.AfterFunc(ctx, conn.interrupt)
	err := o.codec.Write(ctx, conn, o.env.Memory, d)
	if !stop() || err != nil {
		o.disconnect()
	}
	if err != nil {
		return fmt.Errorf("cannot write to %s: %w", o.address, err)
	}
	return nil
}

func (o *output) connect(ctx context.Context) error {
	if o.conn != nil {
		err := o.conn.broken()
		if err == nil {
			return nil
		}
		if !errors.Is(err, io.EOF) {
			o.env.Log.Warn("the destination broke the connection; what it had not read is lost",
				"address", o.address, "error", err)
		}
		o.disconnect()
	}
	conn, err := dial(ctx, o.address, o.tls.Config(), o.timeout)
	if err != nil {
		return err
	}
	o.conn = conn
	if o.tls != nil {
		// However small the floor, the connection must leave room for the buffer that feeds it.
		o.charged = min(tlsCharge, o.env.Memory.BufferSize())
		_ = o.env.Memory.Reserve(o.charged, accounting.Pinned|accounting.Overdraft)
	}
	return nil
}

func (o *output) disconnect() {
	o.conn.close()
	o.env.Memory.Release(o.charged, accounting.Pinned)
	o.conn, o.charged = nil, 0
}

func (o *output) Close() error {
	if o.conn != nil {
		o.conn.finish()
		o.disconnect()
	}
	return nil
}
