package tlsconfig

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"

	"github.com/pipeline/pipeline/plugins/sdk"
)

// Extra is what a Logstash config can ask for and a `tls` table has no key for.
type Extra struct {
	// Authorities are trusted beside ca, which must be set.
	Authorities []sdk.FilePath
	// Chain has certificates to send after those of cert.
	Chain []sdk.FilePath
	// MinVersion, MaxVersion and CipherSuites are as in tls.Config, unless they are zero.
	MinVersion, MaxVersion uint16
	CipherSuites           []uint16

	// Unverified has a client accept any certificate.
	Unverified bool
	// Fingerprints are the SHA-256 sums of certificates that a client trusts if the server sends them.
	Fingerprints [][sha256.Size]byte
	// Addresses go with Fingerprints. They are the IP addresses that the client connects to, since a
	// handshake tells only of a name.
	Addresses []string
}

// SetExtra is for a Logstash config.
func (s *Server) SetExtra(extra Extra) { s.extra = extra }

// SetExtra is for a Logstash config.
func (c *Client) SetExtra(extra Extra) { c.extra = extra }

// apply changes a config, and the pool that it checks its peers against.
func (x Extra) apply(config *tls.Config, trusted *x509.CertPool) error {
	for _, path := range x.Authorities {
		blocks, err := readCertificates(path)
		if err != nil {
			return sdk.Invalid("tls.ca", "%w", err)
		}
		trusted.AppendCertsFromPEM(encode(blocks))
	}
	for _, path := range x.Chain {
		blocks, err := readCertificates(path)
		if err != nil {
			return sdk.Invalid("tls.cert", "%w", err)
		}
		own := &config.Certificates[0]
		for _, block := range blocks {
			own.Certificate = append(own.Certificate, block.Bytes)
		}
	}
	config.MinVersion = max(config.MinVersion, x.MinVersion)
	config.MaxVersion = x.MaxVersion
	config.CipherSuites = x.CipherSuites
	config.InsecureSkipVerify = x.Unverified || len(x.Fingerprints) > 0
	if !x.Unverified && len(x.Fingerprints) > 0 {
		config.VerifyConnection = func(state tls.ConnectionState) error {
			return x.verify(state, trusted)
		}
	}
	return nil
}

// verify does the usual check of a server, and trusts too whichever certificate of its chain has one of
// the fingerprints.
func (x Extra) verify(state tls.ConnectionState, trusted *x509.CertPool) error {
	chain := state.PeerCertificates
	options := x509.VerifyOptions{DNSName: state.ServerName, Roots: trusted, Intermediates: x509.NewCertPool()}
	isOwn := func(address string) bool { return chain[0].VerifyHostname(address) == nil }
	if state.ServerName == "" && !slices.ContainsFunc(x.Addresses, isOwn) {
		return errors.New("the server's certificate is not for its IP address")
	}
	for _, certificate := range chain {
		options.Intermediates.AddCert(certificate)
		if slices.Contains(x.Fingerprints, sha256.Sum256(certificate.Raw)) {
			options.Roots = x509.NewCertPool()
			options.Roots.AddCert(certificate)
		}
	}
	_, err := chain[0].Verify(options)
	return err
}
