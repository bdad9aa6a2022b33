// Package wire is what the two ends of the plugin protocol share: the handshake, the codec,
// and the cutting of batches into pieces. plugins/proto/plugin.proto defines the protocol.
package wire

import (
	"context"
	"strings"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/pipeline/pipeline/internal/plugin/wire/pb"
)

const (
	// Version is the protocol's major version.
	Version = 1
	// CookieKey and CookieValue are the environment variable by which a plugin knows that the
	// daemon, and not a person, has started it.
	CookieKey, CookieValue = "PIPELINE_PLUGIN", "events"

	// MaxMessageSize bounds every message, in both directions.
	MaxMessageSize = 128 << 10
	// MaxPieceSize leaves room in a message for an announcement, but for a filter's counts.
	MaxPieceSize = MaxMessageSize - 1<<10
	// MaxBatchSize bounds an input's batch, which the daemon takes in parts if it must.
	MaxBatchSize = 1 << 30
	// MaxTextSize bounds a reason or an error message.
	MaxTextSize = 1 << 10
)

// FailureTag marks an event that went on unfiltered because a plugin could not handle it.
const FailureTag = "_pluginfailure"

// The capabilities of a plugin.
const (
	CanFlush  = "flush"
	CanReload = "reload"
	CanAwait  = "await"
)

// The capabilities of the daemon.
const (
	CanStage     = "stages"
	CanTakeLarge = "large"
)

// DaemonCapabilities returns all that this daemon has.
func DaemonCapabilities() []string { return []string{CanStage, CanTakeLarge} }

// Handshake returns go-plugin's handshake for this protocol.
func Handshake() plugin.HandshakeConfig {
	return plugin.HandshakeConfig{ProtocolVersion: Version, MagicCookieKey: CookieKey, MagicCookieValue: CookieValue}
}

// Plugins returns go-plugin's view of the service. The daemon passes a nil server.
func Plugins(server pb.PluginServer) plugin.PluginSet {
	return plugin.PluginSet{"pipeline": &service{server: server}}
}

type service struct {
	plugin.NetRPCUnsupportedPlugin
	server pb.PluginServer
}

func (s *service) GRPCServer(_ *plugin.GRPCBroker, server *grpc.Server) error {
	pb.RegisterPluginServer(server, s.server)
	return nil
}

func (*service) GRPCClient(_ context.Context, _ *plugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return pb.NewPluginClient(conn), nil
}

// KindName returns "input", "filter" or "output".
func KindName(kind pb.Kind) string {
	return strings.ToLower(strings.TrimPrefix(kind.String(), "KIND_"))
}

// Text makes any string fit for a message: short enough, and the valid UTF-8 that protobuf demands.
func Text(text string) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	if len(text) > MaxTextSize {
		const mark = "..."
		text = strings.ToValidUTF8(text[:MaxTextSize-len(mark)], "") + mark
	}
	return text
}

// ErrorText is [Text] for an error. It is empty only for nil.
func ErrorText(err error) string {
	switch {
	case err == nil:
		return ""
	case err.Error() == "":
		return "an error without a message"
	}
	return Text(err.Error())
}
