package kafkaclient

import (
	"context"
	"crypto/tls"
	"math/rand/v2"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pipeline/pipeline/plugins/sdk"
)

const connectTimeout = 10 * time.Second

// Client is a franz-go client whose connections are charged.
type Client struct {
	*kgo.Client
	cluster     *Cluster
	connections connections
}

// Connect returns a client, which dials in the background and for as long as it takes.
func (c *Cluster) Connect(env sdk.Env, more ...kgo.Opt) (*Client, error) {
	client := &Client{cluster: c, connections: connections{env: env, open: map[*connection]struct{}{}}}
	options := []kgo.Opt{
		kgo.SeedBrokers(c.settings.Brokers...),
		kgo.ClientID(c.settings.ClientID),
		kgo.Dialer(client.dial),
		kgo.WithLogger(clientLogger{env.Log}),
		kgo.WithHooks(clientLogger{env.Log}),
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
	c.connections.close()
}

func (c *Client) dial(ctx context.Context, network, address string) (net.Conn, error) {
	patience, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := c.connections.admit(patience)
	if err != nil {
		return nil, err
	}
	plain := &net.Dialer{Timeout: connectTimeout}
	dial := plain.DialContext
	if config := c.cluster.tls.Config(); config != nil {
		dial = (&tls.Dialer{NetDialer: plain, Config: config}).DialContext
	}
	if conn.Conn, err = dial(ctx, network, address); err != nil {
		c.connections.release(conn)
		return nil, err
	}
	return conn, nil
}
