// Relayplugin is the benchmark's output plugin. It writes each event's message as a line to a TCP
// address, with nothing but the public SDK.
package main

import (
	"context"
	"net"

	"github.com/pipeline/pipeline/plugins/sdk"
	"github.com/pipeline/pipeline/plugins/sdk/serve"
)

// writeSize is large enough to make the syscall cheap, and small enough to stay in the CPU's cache.
const writeSize = 256 << 10

func main() { serve.Output(spec()) }

type config struct {
	Address string `toml:"address" required:"true" help:"Where to connect, as host:port."`
}

func spec() sdk.Spec[sdk.Output] {
	return sdk.NewSpec("relay", "Writes each event's message as a line to a TCP address.", func(c config) (sdk.Output, error) {
		return &relay{address: c.Address}, nil
	})
}

type relay struct {
	address string
	conn    net.Conn // nil until a delivery needs one
	lines   []byte
}

func (r *relay) Write(ctx context.Context, d *sdk.Delivery) (err error) {
	if r.conn == nil {
		if r.conn, err = new(net.Dialer).DialContext(ctx, "tcp", r.address); err != nil {
			return err
		}
	}
	for e := range d.Events() {
		r.lines = append(append(r.lines, e.Message().Bytes()...), '\n')
		if len(r.lines) >= writeSize {
			if err := r.send(); err != nil {
				return err
			}
		}
	}
	return r.send()
}

// send gives up the connection on a failure, so that the redelivery starts with a whole line.
func (r *relay) send() error {
	_, err := r.conn.Write(r.lines)
	r.lines = r.lines[:0]
	if err != nil {
		_ = r.Close()
	}
	return err
}

func (r *relay) Close() error {
	conn := r.conn
	r.conn = nil
	if conn == nil {
		return nil
	}
	return conn.Close()
}
