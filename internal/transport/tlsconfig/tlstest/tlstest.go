// Package tlstest makes certificates for tests.
package tlstest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"time"
)

// Authority is a new certificate authority, and a certificate from it that is good for a client
// and for a server on loopback.
type Authority struct {
	// CA, Cert and Key are the paths of PEM files.
	CA, Cert, Key string
	// Config presents the certificate and trusts the authority, as a client or as a server.
	Config *tls.Config
}

// T is the part of testing.TB that this package uses, so that the benchmark can use it too.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	TempDir() string
}

// New writes an authority's files to a temporary folder.
func New(t T) Authority {
	t.Helper()
	return NewValid(t, time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour))
}

// NewValid is [New] with both certificates valid for the given period.
func NewValid(t T, from, until time.Time) Authority {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatalf("%v", err)
		}
	}
	dir := t.TempDir()
	write := func(name, kind string, der []byte) string {
		path := filepath.Join(dir, name)
		check(os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	issue := func(template, parent *x509.Certificate, signer *ecdsa.PrivateKey) (*x509.Certificate, *ecdsa.PrivateKey) {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		check(err)
		if parent == nil {
			parent, signer = template, key
		}
		template.NotBefore, template.NotAfter = from, until
		der, err := x509.CreateCertificate(rand.Reader, template, parent, &key.PublicKey, signer)
		check(err)
		cert, err := x509.ParseCertificate(der)
		check(err)
		return cert, key
	}
	ca, caKey := issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "test authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil, nil)
	leaf, key := issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: "localhost"},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, ca, caKey)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	check(err)
	pool := x509.NewCertPool()
	pool.AddCert(ca)
	return Authority{
		CA:   write("ca.pem", "CERTIFICATE", ca.Raw),
		Cert: write("cert.pem", "CERTIFICATE", leaf.Raw),
		Key:  write("key.pem", "PRIVATE KEY", keyDER),
		Config: &tls.Config{
			Certificates: []tls.Certificate{{Certificate: [][]byte{leaf.Raw}, PrivateKey: key}},
			RootCAs:      pool, ClientCAs: pool, ServerName: "localhost",
		},
	}
}
