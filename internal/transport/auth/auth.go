// Package auth is the `auth` setting of HTTP servers and clients.
package auth

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"github.com/pipeline/pipeline/plugins/sdk"
)

// Settings are credentials. A nil *Settings stands for none.
type Settings struct {
	User     string     `toml:"user" help:"The user name, for basic authentication."`
	Password sdk.Secret `toml:"password" help:"That user's password."`
	Token    sdk.Secret `toml:"token" help:"A bearer token, in place of a user and a password."`
}

// Check returns what is wrong with the settings of the table named auth.
func (s *Settings) Check() error {
	switch {
	case s == nil:
	case s.Token != "" && (s.User != "" || s.Password != ""):
		return sdk.Invalid("auth", "give either a token, or a user and a password, not both")
	case s.Token == "" && (s.User == "" || s.Password == ""):
		return sdk.Invalid("auth", "needs a token, or a user and a password, that are not empty")
	case strings.Contains(s.User, ":"):
		return sdk.Invalid("auth.user", "cannot hold a colon")
	case strings.ContainsFunc(string(s.Token), unicode.IsControl):
		return sdk.Invalid("auth.token", "cannot hold a line break or another control character")
	}
	return nil
}

// Sign puts the credentials on a request.
func (s *Settings) Sign(r *http.Request) {
	switch {
	case s == nil:
	case s.Token != "":
		r.Header.Set("Authorization", "Bearer "+string(s.Token))
	default:
		r.SetBasicAuth(s.User, string(s.Password))
	}
}

// Allows reports whether a request carries the credentials.
func (s *Settings) Allows(r *http.Request) bool {
	switch {
	case s == nil:
		return true
	case s.Token != "":
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		return strings.EqualFold(scheme, "Bearer") && equal(token, string(s.Token))
	}
	user, password, ok := r.BasicAuth()
	return ok && equal(user+":"+password, s.User+":"+string(s.Password))
}

// Challenge returns the WWW-Authenticate header for a request that was not allowed.
func (s *Settings) Challenge() string {
	if s.Token != "" {
		return "Bearer"
	}
	return `Basic realm="pipeline"`
}

// CheckSecrets refuses an empty one in a list of tokens or keys, which would let anybody in.
func CheckSecrets(key string, secrets []sdk.Secret) error {
	if i := slices.Index(secrets, ""); i >= 0 {
		return sdk.Invalid(fmt.Sprintf("%s.%d", key, i), "must not be empty")
	}
	return nil
}

// OneOf reports whether given is one of the secrets.
func OneOf(given string, secrets []sdk.Secret) bool {
	return slices.ContainsFunc(secrets, func(secret sdk.Secret) bool { return equal(given, string(secret)) })
}

// equal compares hashes, so that the time taken reveals neither the secret nor its length.
func equal(a, b string) bool {
	x, y := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return subtle.ConstantTimeCompare(x[:], y[:]) == 1
}
