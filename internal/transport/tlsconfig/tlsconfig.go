// Package tlsconfig is the `tls` setting of servers and clients, with certificates that can be
// read again while in use.
package tlsconfig

import (
	"crypto/tls"
	"sync/atomic"

	"github.com/pipeline/pipeline/plugins/sdk"
)

// Server is a listener's `tls` table.
type Server struct {
	Cert              sdk.FilePath `toml:"cert" required:"true" help:"The PEM certificate, followed by its intermediates."`
	Key               sdk.FilePath `toml:"key" required:"true" help:"Its PEM private key."`
	KeyPassphrase     sdk.Secret   `toml:"key_passphrase" help:"The passphrase of the key, if that is encrypted."`
	CA                sdk.FilePath `toml:"ca" help:"The PEM certificates that clients' certificates must be signed by."`
	RequireClientCert bool         `toml:"require_client_cert" help:"Refuse clients without a certificate. Needs ca."`

	extra Extra
}

// Client is the `tls` table of a component that connects out.
type Client struct {
	CA            sdk.FilePath `toml:"ca" help:"The PEM certificates that the server's must be signed by. Default: the system's."`
	Cert          sdk.FilePath `toml:"cert" help:"A PEM client certificate."`
	Key           sdk.FilePath `toml:"key" help:"Its PEM private key."`
	KeyPassphrase sdk.Secret   `toml:"key_passphrase" help:"The passphrase of the key, if that is encrypted."`
	ServerName    string       `toml:"server_name" help:"The name to expect in the server's certificate. Default: the host connected to."`

	extra Extra
}

// Source holds the latest certificates. A nil *Source stands for no `tls` table.
type Source struct {
	read    func() (*tls.Config, error)
	current atomic.Pointer[tls.Config]
}

// Load reads the files. It returns nil for nil settings.
func (s *Server) Load() (*Source, error) {
	if s == nil {
		return nil, nil
	}
	if s.RequireClientCert && s.CA == "" {
		return nil, sdk.Invalid("tls.require_client_cert", "needs tls.ca, to check the clients' certificates with")
	}
	return load(func() (config *tls.Config, err error) {
		config = &tls.Config{MinVersion: tls.VersionTLS12}
		if s.RequireClientCert {
			config.ClientAuth = tls.RequireAndVerifyClientCert
		} else if s.CA != "" {
			config.ClientAuth = tls.VerifyClientCertIfGiven
		}
		config.Certificates, err = readPair(s.Cert, s.Key, s.KeyPassphrase)
		if err == nil {
			config.ClientCAs, err = readAuthorities(s.CA)
		}
		if err == nil {
			err = s.extra.apply(config, config.ClientCAs)
		}
		return config, err
	})
}

// Load reads the files. It returns nil for nil settings.
func (c *Client) Load() (*Source, error) {
	if c == nil {
		return nil, nil
	}
	if (c.Cert == "") != (c.Key == "") {
		return nil, sdk.Invalid("tls", "needs both cert and key, or neither")
	}
	if c.Key == "" && c.KeyPassphrase != "" {
		return nil, sdk.Invalid("tls.key_passphrase", "needs tls.key, the key that it decrypts")
	}
	return load(func() (config *tls.Config, err error) {
		config = &tls.Config{MinVersion: tls.VersionTLS12, ServerName: c.ServerName}
		config.Certificates, err = readPair(c.Cert, c.Key, c.KeyPassphrase)
		if err == nil {
			config.RootCAs, err = readAuthorities(c.CA)
		}
		if err == nil {
			err = c.extra.apply(config, config.RootCAs)
		}
		return config, err
	})
}

func load(read func() (*tls.Config, error)) (*Source, error) {
	s := &Source{read: read}
	if err := s.Reload(); err != nil {
		return nil, err
	}
	return s, nil
}

// Reload reads the files again. After an error the old certificates stay in use.
func (s *Source) Reload() error {
	if s == nil {
		return nil
	}
	config, err := s.read()
	if err == nil {
		s.current.Store(config)
	}
	return err
}

// Config returns the configuration for one new connection, or nil. It must not be changed.
func (s *Source) Config() *tls.Config {
	if s == nil {
		return nil
	}
	return s.current.Load()
}
