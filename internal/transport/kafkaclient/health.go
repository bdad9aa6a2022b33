package kafkaclient

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Health is a hook of a client that notices when no broker can be used. One dead broker among several
// does not count for long, since each response of another one clears the failure.
type Health struct {
	mu     sync.Mutex
	reason string    // of the latest failed connection, or "" if a broker has responded since
	since  time.Time // of the first failed connection since the last response
	// loginCut is set if a broker hung up during the latest login, which is how some of them refuse it.
	loginCut bool
}

// OnBrokerConnect implements kgo.HookBrokerConnect. err covers the dial, TLS and the login.
func (h *Health) OnBrokerConnect(_ kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if err == nil || errors.Is(err, context.Canceled) {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.reason == "" {
		h.since = time.Now()
	}
	switch words := advice(err); {
	case words == loginRefused, words == hungUp && h.loginCut:
		h.reason = "login_refused"
	case words == untrusted:
		h.reason = "certificate_untrusted"
	case words == unreachable:
		h.reason = "unreachable"
	default:
		h.reason = "handshake_failed"
	}
}

// OnBrokerRead implements kgo.HookBrokerRead.
func (h *Health) OnBrokerRead(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch kmsg.Key(key) {
	case kmsg.SASLAuthenticate:
		h.loginCut = err != nil
	case kmsg.ApiVersions, kmsg.SASLHandshake: // a broker answers these before the login
	default:
		if err == nil {
			h.reason = ""
			h.loginCut = false
		}
	}
}

// Failure returns why connections fail, if they have for at least the given time, and otherwise "".
func (h *Health) Failure(atLeast time.Duration) (reason string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Since(h.since) < atLeast {
		return ""
	}
	return h.reason
}
