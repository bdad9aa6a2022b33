package httpclient

import (
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/pipeline/pipeline/internal/transport/auth"
	"github.com/pipeline/pipeline/internal/transport/tlsconfig"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// Settings are embedded in those of an output, beside its URL.
type Settings struct {
	Headers     map[string]sdk.Secret `toml:"headers" help:"Headers to send with every request."`
	Auth        *auth.Settings        `toml:"auth" help:"Credentials to send with every request."`
	TLS         *tlsconfig.Client     `toml:"tls" help:"Certificates for an https URL."`
	Compression string                `toml:"compression" default:"none" enum:"none,gzip,zstd" help:"How to compress request bodies."`
	Timeout     time.Duration         `toml:"timeout" default:"60s" help:"How long a request may take, to the end of its response. 0s is no limit."`
}

// ParseURL checks the setting named key. Its errors do not repeat the URL, which may hold secrets.
func ParseURL(key string, text sdk.Secret) (*url.URL, error) {
	u, err := url.Parse(string(text))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, sdk.Invalid(key, "is not a URL such as https://logs.example.com:8443/path")
	}
	return u, nil
}

// Origin names a server in messages. A URL's user, path and query can all hold secrets.
func Origin(u *url.URL) string { return u.Scheme + "://" + u.Host }

// Client checks the settings against the URLs that they are for, and returns a client to open.
func (s Settings) Client(urls ...*url.URL) (*Client, error) {
	header, headerErr := s.header()
	certificates, tlsErr := s.TLS.Load()
	errs := []error{headerErr, tlsErr, s.Auth.Check()}
	for _, u := range urls {
		if u != nil && s.TLS != nil && u.Scheme != "https" {
			errs = append(errs, sdk.Invalid("tls", "is set, but %s would not use it: write https://", Origin(u)))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return &Client{settings: s, header: header, tls: certificates, secrets: s.secrets(urls)}, nil
}

func (s Settings) header() (http.Header, error) {
	header := http.Header{"User-Agent": {"pipeline"}}
	var errs []error
	for name, value := range s.Headers {
		key := "headers." + name
		switch canonical := http.CanonicalHeaderKey(name); {
		case name == "" || strings.ContainsFunc(name, notInToken):
			errs = append(errs, sdk.Invalid("headers", "%q is not a header's name", name))
		case strings.ContainsFunc(string(value), func(r rune) bool { return r != '\t' && unicode.IsControl(r) }):
			errs = append(errs, sdk.Invalid(key, "cannot hold a line break or another control character"))
		case canonical == "Content-Length", canonical == "Content-Encoding", canonical == "Transfer-Encoding":
			errs = append(errs, sdk.Invalid(key, "is set automatically, from the body and `compression`: remove it"))
		case canonical == "Authorization" && s.Auth != nil:
			errs = append(errs, sdk.Invalid(key, "would be replaced by auth: remove one of them"))
		default:
			header.Set(name, string(value))
		}
	}
	return header, errors.Join(errs...)
}

func notInToken(r rune) bool {
	return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
}

// secrets lists what must be taken out of a server's words, as some echo the request.
func (s Settings) secrets(urls []*url.URL) []string {
	var secrets []string
	add := func(values ...string) {
		for _, value := range values {
			const shortest = 4 // anything shorter would match ordinary words
			if len(value) >= shortest {
				secrets = append(secrets, value)
			}
		}
	}
	addBasic := func(user, password string) {
		add(base64.StdEncoding.EncodeToString([]byte(user+":"+password)), password)
	}
	for _, value := range s.Headers {
		_, credentials, _ := strings.Cut(string(value), " ")
		add(string(value), credentials)
	}
	if s.Auth != nil {
		add(string(s.Auth.Token))
		addBasic(s.Auth.User, string(s.Auth.Password))
	}
	for _, u := range urls {
		if u == nil {
			continue
		}
		if password, ok := u.User.Password(); ok {
			addBasic(u.User.Username(), password)
		}
		add(u.RawQuery, u.EscapedPath())
		for _, values := range u.Query() {
			add(values...)
		}
	}
	return secrets
}
