package cli

import (
	"io"
	"log/slog"
	"net"
	"os"
	"time"
)

// notifier tells systemd how the daemon stands, by the datagrams of sd_notify(3).
type notifier struct {
	socket string
	logger *slog.Logger
}

// newNotifier takes the socket out of the environment, since it is not for child processes.
func newNotifier(logger *slog.Logger) notifier {
	const variable = "NOTIFY_SOCKET"
	n := notifier{os.Getenv(variable), logger}
	_ = os.Unsetenv(variable) // it fails only for an invalid name
	return n
}

func (n notifier) notify(state string) {
	if n.socket == "" {
		return
	}
	conn, err := net.Dial("unixgram", n.socket)
	if err == nil {
		defer conn.Close()
		_ = conn.SetWriteDeadline(time.Now().Add(time.Second)) // the write reports a closed socket
		_, err = io.WriteString(conn, state)
	}
	if err != nil {
		n.logger.Warn("cannot report the daemon's state to the service manager (systemd)", "state", state, "error", err)
	}
}
