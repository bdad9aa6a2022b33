package tlsconfig

import (
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	"github.com/pipeline/pipeline/plugins/sdk"
)

// longestNotice is how far ahead an expiry is warned of. A short-lived certificate gets the last
// quarter of its life instead, since automatic renewal usually comes with a third left.
const longestNotice = 30 * 24 * time.Hour

// Expiry is the period in which the certificates of one file can be used.
type Expiry struct {
	// Key is the setting that names the file: "cert" or "ca".
	Key, Path string
	// Subject is that of the certificate that decides the period.
	Subject             string
	NotBefore, NotAfter time.Time
}

// Warning returns a cause and, after a semicolon, a remedy. It returns "" if all is well at that time.
func (e Expiry) Warning(now time.Time) string {
	const layout = "2006-01-02 15:04 MST"
	name := fmt.Sprintf("the certificate %q in %s", e.Subject, e.Path)
	end := e.NotAfter.UTC().Format(layout)
	notice := min(longestNotice, e.NotAfter.Sub(e.NotBefore)/4)
	switch {
	case now.After(e.NotAfter):
		return fmt.Sprintf("%s expired on %s; renew it and reload", name, end)
	case now.Before(e.NotBefore):
		return fmt.Sprintf("%s is not valid until %s; check this machine's clock", name, e.NotBefore.UTC().Format(layout))
	case e.NotAfter.Sub(now) < notice:
		return fmt.Sprintf("%s expires on %s; renew it and reload", name, end)
	}
	return ""
}

// Expiries reads the files, and leaves out those that [Server.Load] would refuse.
func (s *Server) Expiries() []Expiry { return expiries(s.Cert, s.CA) }

// Expiries reads the files, and leaves out those that [Client.Load] would refuse.
func (c *Client) Expiries() []Expiry { return expiries(c.Cert, c.CA) }

// Warnings returns today's, each with the key of its setting within the table.
func (s *Server) Warnings() []error { return warnings(s.Expiries()) }

// Warnings returns today's, each with the key of its setting within the table.
func (c *Client) Warnings() []error { return warnings(c.Expiries()) }

func warnings(expiries []Expiry) (all []error) {
	for _, e := range expiries {
		if warning := e.Warning(time.Now()); warning != "" {
			all = append(all, sdk.Invalid(e.Key, "%s", warning))
		}
	}
	return all
}

// expiries takes a chain's first certificate to expire, since all of a chain is needed. It takes the
// last of the authorities, since a bundle often keeps old ones beside those that replaced them.
func expiries(cert, ca sdk.FilePath) (all []Expiry) {
	add := func(key string, path sdk.FilePath, c *x509.Certificate) {
		all = append(all, Expiry{Key: key, Path: string(path), Subject: c.Subject.String(), NotBefore: c.NotBefore, NotAfter: c.NotAfter})
	}
	byExpiry := func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }
	if chain := parseCertificates(cert); len(chain) > 0 {
		add("cert", cert, slices.MinFunc(chain, byExpiry))
	}
	if authorities := parseCertificates(ca); len(authorities) > 0 {
		add("ca", ca, slices.MaxFunc(authorities, byExpiry))
	}
	return all
}

// parseCertificates returns those that can be read. Reporting the rest is left to Load.
func parseCertificates(path sdk.FilePath) (certificates []*x509.Certificate) {
	blocks, _ := readCertificates(path)
	for _, block := range blocks {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			certificates = append(certificates, certificate)
		}
	}
	return certificates
}
