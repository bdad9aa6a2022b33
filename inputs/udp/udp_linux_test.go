package udp

import (
	"slices"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/inputs/internal/datagram"
)

func TestEveryDatagramIsDeliveredOrCountedAsLost(t *testing.T) {
	f := start(t, 256<<10, "receive_buffer = '16KiB'")
	sent := f.pause() + 1000
	f.send(slices.Repeat([]string{strings.Repeat("x", 500)}, 1000)...)
	f.Stop()
	if got, lost := len(f.Await(0)), f.Count(datagram.Overflow); lost == 0 || got+lost != sent {
		t.Errorf("of %d, %d were delivered and %d counted as lost", sent, got, lost)
	}
}

func TestTheLargestDatagramArrivesWhole(t *testing.T) {
	f := start(t, 16<<20, "")
	largest := strings.Repeat("x", 65507)
	f.send(largest)
	expectField(t, f.Await(1)[0], "message", largest)
}
