// Package udp is the output that sends each event as a datagram.
package udp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"syscall"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/outputs/internal/encoder"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	// largest is the most that a datagram can carry over IPv4.
	largest = 65507
	// addressAge is how long a host's name is not looked up again.
	addressAge = time.Minute
)

type settings struct {
	Address string `toml:"address" required:"true" help:"Where to send, as host:port."`
	encoder.Settings
}

// Spec describes the udp output.
func Spec() sdk.Spec[sdk.Output] {
	return sdk.NewSpec("udp", "Sends each event as a datagram. UDP does not confirm that it arrives.", build)
}

func build(s settings) (sdk.Output, error) {
	codec, err := s.Encoder()
	_, port, _ := net.SplitHostPort(s.Address)
	if n, _ := strconv.Atoi(port); n < 1 || n > 65535 {
		err = errors.Join(err, sdk.Invalid("address", "%q is not a host and a port, such as logs.example.com:514", s.Address))
	}
	return &output{address: s.Address, codec: codec}, err
}

type output struct {
	address string
	codec   encoder.Encoder

	env      sdk.Env
	conn     net.Conn // nil until a delivery needs one
	dialedAt time.Time
	datagram datagram
}

// datagram gathers an event's bytes, and fails if there are too many.
type datagram struct{ bytes []byte }

func (d *datagram) Write(p []byte) (int, error) {
	if len(d.bytes)+len(p) > largest {
		return 0, syscall.EMSGSIZE
	}
	d.bytes = append(d.bytes, p...)
	return len(p), nil
}

func (o *output) Open(_ context.Context, env sdk.Env) error {
	o.env = env
	return nil
}

func (o *output) Write(ctx context.Context, d *sdk.Delivery) error {
	if err := o.connect(ctx); err != nil {
		return fmt.Errorf("cannot send to %s: %w", o.address, err)
	}
	stream, err := encoder.NewStream(ctx, &o.datagram, o.env.Memory)
	if err != nil {
		return err
	}
	defer stream.Free()
	_ = o.env.Memory.Reserve(largest, accounting.Overdraft) // a wait would hold the stream's buffer
	defer o.env.Memory.Release(largest, accounting.Plain)

	for e := range d.Events() {
		o.datagram.bytes = o.datagram.bytes[:0]
		stream.Reset(&o.datagram)
		o.codec.Encode(stream, e)
		err := stream.Flush()
		if err == nil {
			err = o.send(o.datagram.bytes)
		}
		switch {
		case err == nil:
			d.Accept(e.Offset())
		case errors.Is(err, syscall.EMSGSIZE):
			d.Reject(e.Offset(), "the event is too large for a datagram: use the tcp output")
		default:
			return fmt.Errorf("cannot send to %s: %w", o.address, err)
		}
	}
	return nil
}

// send tries again after a refusal, which is about an earlier datagram and kept this one from being sent.
func (o *output) send(payload []byte) error {
	_, err := o.conn.Write(payload)
	if errors.Is(err, syscall.ECONNREFUSED) {
		o.env.Log.Warn("nothing listens at the address, so datagrams are being lost", "address", o.address)
		_, err = o.conn.Write(payload)
	}
	return err
}

func (o *output) connect(ctx context.Context) error {
	if o.conn != nil && time.Since(o.dialedAt) < addressAge {
		return nil
	}
	conn, err := new(net.Dialer).DialContext(ctx, "udp", o.address)
	if err != nil {
		return err
	}
	_ = o.Close() // a datagram socket has nothing left to send
	o.conn = conn
	o.dialedAt = time.Now()
	return nil
}

func (o *output) Close() error {
	if o.conn == nil {
		return nil
	}
	return o.conn.Close()
}
