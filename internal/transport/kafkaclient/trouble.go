package kafkaclient

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	loginRefused = "Kafka refused the login; check sasl.mechanism, sasl.user and sasl.password"
	hungUp       = "a Kafka broker closed the connection; if it is not restarting, check that tls and sasl match its listener"
	untrusted    = "a Kafka broker's certificate is not trusted; check tls.ca and tls.server_name"
	unreachable  = "cannot reach a Kafka broker; check that it is running, and the addresses in brokers"
)

// advice returns a constant sentence on what a failure means and what to do, or "".
func advice(err error) string {
	is := func(targets ...error) bool {
		return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
	}
	socket, onSocket := errors.AsType[*net.OpError](err)
	switch {
	case is(kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState):
		return loginRefused
	case is(kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.ClusterAuthorizationFailed):
		return "Kafka denies access; check the ACLs of this user"
	case is(kerr.UnknownTopicOrPartition, kerr.UnknownTopicID):
		return "the Kafka topic does not exist; create it, or correct its name"
	case is(kerr.InvalidSessionTimeout):
		return "Kafka refuses session_timeout; keep it within the brokers' group.min.session.timeout.ms and group.max.session.timeout.ms"
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return untrusted
	case onSocket && socket.Op == "dial":
		return unreachable
	case is(io.EOF, io.ErrUnexpectedEOF), errors.As(err, new(tls.RecordHeaderError)), errors.As(err, new(*kgo.ErrFirstReadEOF)):
		return hungUp
	}
	return ""
}

// Explain adds the remedy to a failure, if one is known.
func Explain(err error) error {
	if words := advice(err); words != "" {
		return fmt.Errorf("%s: %w", words, err)
	}
	return err
}

// Warn logs a failure under its remedy if one is known, and else under message.
func Warn(logger *slog.Logger, message string, err error, attrs ...any) {
	if errors.Is(err, context.Canceled) || errors.Is(err, kgo.ErrClientClosed) {
		return
	}
	if words := advice(err); words != "" {
		message = words
	}
	logger.Warn(message, append(attrs, "error", err)...)
}

// clientLogger passes on the client's warnings. It retries most failures by itself, so they show nowhere else.
type clientLogger struct{ logger *slog.Logger }

func (clientLogger) Level() kgo.LogLevel { return kgo.LogLevelWarn }

func (l clientLogger) Log(level kgo.LogLevel, message string, attrs ...any) {
	if level > kgo.LogLevelWarn {
		return
	}
	message = "the Kafka client reports: " + message
	for i := 0; i+1 < len(attrs); i += 2 {
		if err, ok := attrs[i+1].(error); ok {
			Warn(l.logger, message, err, slices.Concat(attrs[:i], attrs[i+2:])...)
			return
		}
	}
	l.logger.Warn(message, attrs...)
}

// OnBrokerRead implements kgo.HookBrokerRead. The client is silent when a broker hangs up during the
// handshake, which is how some of them refuse a login.
func (l clientLogger) OnBrokerRead(broker kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, err error) {
	if !errors.Is(err, io.EOF) && !errors.Is(err, syscall.ECONNRESET) {
		return
	}
	address := net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port)))
	switch key {
	case kmsg.SASLAuthenticate.Int16():
		l.logger.Warn(loginRefused, "addr", address, "error", err)
	case kmsg.ApiVersions.Int16(), kmsg.SASLHandshake.Int16():
		l.logger.Warn(hungUp, "addr", address, "error", err)
	}
}
