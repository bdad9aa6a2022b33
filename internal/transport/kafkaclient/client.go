package kafkaclient

import (
	"context"
	"crypto/tls"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	connectTimeout = 10 * time.Second
	// connectionCharge covers a connection's goroutines and its TLS state.
	connectionCharge = 32 << 10
)

// Client is a franz-go client whose connections are charged.
type Client struct {
	*kgo.Client
	cluster *Cluster
	memory  *accounting.Account

	mu      sync.Mutex
	charges map[*connection]int // nil once closed
}

// Connect returns a client, which dials in the background and for as long as it takes.
func (c *Cluster) Connect(env sdk.Env, more ...kgo.Opt) (*Client, error) {
	client := &Client{cluster: c, memory: env.Memory, charges: map[*connection]int{}}
	options := []kgo.Opt{
		kgo.SeedBrokers(c.settings.Brokers...),
		kgo.ClientID(c.settings.ClientID),
		kgo.Dialer(client.dial),
		kgo.WithLogger(logger{env.Log}),
		kgo.WithHooks(logger{env.Log}),
		kgo.RetryBackoffFn(Backoff),
		kgo.MetadataMinAge(250 * time.Millisecond),
		kgo.DisableClientMetrics(),
		// A broker that is shutting down closes new connections at once, as one that wants TLS does.
		kgo.AlwaysRetryEOF(),
	}
	if c.settings.SASL != nil {
		options = append(options, kgo.SASL(c.settings.SASL.mechanism()))
	}
	var err error
	if client.Client, err = kgo.NewClient(append(options, more...)...); err != nil {
		return nil, err
	}
	return client, nil
}

// Backoff returns how long to wait after so many failures in a row.
func Backoff(failures int) time.Duration {
	limit := 20 * time.Millisecond << min(max(failures, 0), 7)
	return limit/2 + rand.N(limit/2)
}

// Close leaves any group, fails the records that are unanswered and gives back all memory.
func (c *Client) Close() {
	c.Client.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	for conn := range c.charges {
		c.release(conn)
	}
	c.charges = nil
}

type connection struct {
	net.Conn
	client *Client
}

func (c *Client) dial(ctx context.Context, network, address string) (net.Conn, error) {
	plain := &net.Dialer{Timeout: connectTimeout}
	dial := plain.DialContext
	if config := c.cluster.tls.Config(); config != nil {
		dial = (&tls.Dialer{NetDialer: plain, Config: config}).DialContext
	}
	socket, err := dial(ctx, network, address)
	if err != nil {
		return nil, err
	}
	conn := &connection{Conn: socket, client: c}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.charges != nil {
		// However small the floor, connections must leave room for records.
		c.charges[conn] = min(connectionCharge, c.memory.BufferSize()/8)
		_ = c.memory.Reserve(c.charges[conn], accounting.Pinned|accounting.Overdraft)
	}
	return conn, nil
}

func (c *Client) release(conn *connection) {
	if charge, ok := c.charges[conn]; ok {
		delete(c.charges, conn)
		c.memory.Release(charge, accounting.Pinned)
	}
}

func (c *connection) Close() error {
	c.client.mu.Lock()
	c.client.release(c)
	c.client.mu.Unlock()
	return c.Conn.Close()
}
