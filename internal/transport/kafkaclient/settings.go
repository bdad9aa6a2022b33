// Package kafkaclient is what the kafka input and output share: the settings that lead to a cluster,
// charged connections, and the client's troubles put in terms of those settings.
package kafkaclient

import (
	"errors"
	"fmt"
	"net"
	"strconv"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/pipeline/pipeline/internal/transport/tlsconfig"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// Settings are embedded in those of a component.
type Settings struct {
	Brokers  []string          `toml:"brokers" required:"true" help:"Some of the cluster's brokers, as host:port. The others are learnt from them."`
	ClientID string            `toml:"client_id" default:"pipeline" help:"The name that brokers see in their logs and quotas."`
	TLS      *tlsconfig.Client `toml:"tls" help:"Connect with TLS. An empty table trusts the system's certificate authorities."`
	SASL     *Credentials      `toml:"sasl" help:"Credentials to log in with."`
}

// Credentials are the `sasl` table.
type Credentials struct {
	Mechanism string     `toml:"mechanism" default:"PLAIN" enum:"PLAIN,SCRAM-SHA-256,SCRAM-SHA-512" help:"How to log in. PLAIN sends the password as it is, so use it with tls."`
	User      string     `toml:"user" required:"true" help:"The user name."`
	Password  sdk.Secret `toml:"password" required:"true" help:"That user's password."`
}

func (c *Credentials) mechanism() sasl.Mechanism {
	switch login := (scram.Auth{User: c.User, Pass: string(c.Password)}); c.Mechanism {
	case "SCRAM-SHA-256":
		return login.AsSha256Mechanism()
	case "SCRAM-SHA-512":
		return login.AsSha512Mechanism()
	default:
		return plain.Auth{User: login.User, Pass: login.Pass}.AsMechanism()
	}
}

// Cluster is checked settings. A component that embeds it is an sdk.Reloader.
type Cluster struct {
	settings Settings
	tls      *tlsconfig.Source
}

// Cluster checks the settings.
func (s Settings) Cluster() (*Cluster, error) {
	certificates, err := s.TLS.Load()
	errs := []error{err}
	if len(s.Brokers) == 0 {
		errs = append(errs, sdk.Invalid("brokers", "needs at least one, such as localhost:9092"))
	}
	for i, address := range s.Brokers {
		host, port, _ := net.SplitHostPort(address)
		if n, _ := strconv.Atoi(port); host == "" || n < 1 || n > 65535 {
			errs = append(errs, sdk.Invalid(fmt.Sprintf("brokers.%d", i), "%q is not one host and its port, such as kafka-1:9092", address))
		}
	}
	if s.SASL != nil && (s.SASL.User == "" || s.SASL.Password == "") {
		errs = append(errs, sdk.Invalid("sasl", "needs a user and a password that are not empty"))
	}
	const maxClientID = 256
	if len(s.ClientID) > maxClientID {
		errs = append(errs, sdk.Invalid("client_id", "may have at most %d bytes", maxClientID))
	}
	return &Cluster{settings: s, tls: certificates}, errors.Join(errs...)
}

// Reload reads the certificates again, for the connections to come.
func (c *Cluster) Reload() error { return c.tls.Reload() }

// TopicRule says in words what [IsTopic] checks.
const TopicRule = "a topic's name is 1 to 249 ASCII letters, digits, dots, underscores and hyphens"

// IsTopic reports whether Kafka allows a topic of that name.
func IsTopic(name string) bool {
	for _, c := range []byte(name) {
		if letter := c | 0x20; (letter < 'a' || letter > 'z') && (c < '0' || c > '9') && c != '.' && c != '_' && c != '-' {
			return false
		}
	}
	return name != "" && name != "." && name != ".." && len(name) <= 249
}
