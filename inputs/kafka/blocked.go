package kafka

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/pipeline/pipeline/internal/transport/kafkaclient"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// blockedAfter is how long connections must have failed before that is reported. It is longer than the
// time between heartbeats, so a dead broker is not reported while the group's coordinator responds.
const blockedAfter = 5 * time.Second

// access is what keeps the whole consumer from reading, if anything does.
type access struct {
	brokers      kafkaclient.Health
	groupRefused atomic.Bool // since the consumer last joined its group
}

func (a *access) noteGroupError(err error) {
	if errors.Is(err, kerr.GroupAuthorizationFailed) || errors.Is(err, kerr.InvalidSessionTimeout) {
		a.groupRefused.Store(true)
	}
}

func (a *access) metrics() []sdk.Metric {
	reason := a.brokers.Failure(blockedAfter)
	if reason == "" && a.groupRefused.Load() {
		reason = "group_refused"
	}
	if reason == "" {
		return nil
	}
	return []sdk.Metric{{
		Name:   "kafka_consumer_blocked",
		Help:   "1 while the consumer cannot connect to any broker, or cannot join its group.",
		Labels: map[string]string{"reason": reason},
		Value:  1,
	}}
}
