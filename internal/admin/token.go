package admin

import (
	"context"
	"errors"

	"github.com/pipeline/pipeline/internal/transport/auth"
	"github.com/pipeline/pipeline/plugins/sdk"
)

var errTokenChanged = errors.New("a reload has changed the admin token")

// token is one value of admin.token, for as long as that is in force.
type token struct {
	secret      sdk.Secret
	credentials *auth.Settings // nil if secret is empty
	valid       context.Context
	revoke      context.CancelFunc
}

func newToken(secret sdk.Secret) *token {
	t := &token{secret: secret}
	t.valid, t.revoke = context.WithCancel(context.Background())
	if secret != "" {
		t.credentials = &auth.Settings{Token: secret}
	}
	return t
}

// SetToken puts a token into force. If it is new, the requests that the previous one let in are ended,
// since a tap would otherwise go on showing events. Calls must not overlap.
func (s *Server) SetToken(secret sdk.Secret) {
	previous := s.guard.token.Load()
	if secret == previous.secret {
		return
	}
	s.guard.token.Store(newToken(secret))
	previous.revoke()
}

// checkToken returns an error if a request's token has been replaced since it was let in.
func checkToken(ctx context.Context) error {
	if cause := context.Cause(ctx); errors.Is(cause, errTokenChanged) {
		return cause
	}
	return nil
}
