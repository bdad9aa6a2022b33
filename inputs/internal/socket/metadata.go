package socket

import (
	"net/netip"
	"strconv"

	"github.com/pipeline/pipeline/core/event"
)

// AppendMetadata appends the "@metadata" of events from a peer. subject is that of its certificate.
func AppendMetadata(dst []byte, input string, peer netip.AddrPort, subject string) []byte {
	dst = event.Text(input).AppendJSON(append(dst, `{"input":`...))
	dst = peer.Addr().Unmap().WithZone("").AppendTo(append(dst, `,"peer":{"ip":"`...))
	dst = strconv.AppendUint(append(dst, `","port":`...), uint64(peer.Port()), 10)
	if subject != "" {
		dst = event.Text(subject).AppendJSON(append(dst, `,"subject":`...))
	}
	return append(dst, "}}"...)
}
