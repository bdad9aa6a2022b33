package codec

import (
	"slices"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// gauge is a target that notes the most room that it was asked for.
type gauge struct {
	batch *event.Batch
	asked int
}

func (g *gauge) Room(n int) *event.Batch {
	g.asked = max(g.asked, n)
	return g.batch
}

func TestALargeEventWaitsForRoomForItsEscapesIfTheAccountCanEverGrantIt(t *testing.T) {
	const size = 100 << 10
	stream := []byte("<13>a" + strings.Repeat("\x01", size) + "b\n more\n")
	joined := &Multiline{Pattern: "^ ", What: "previous", MaxLines: 2, FlushAfter: 1}
	for _, settings := range []StreamSettings{{Codec: "syslog"}, {Codec: "multiline", Multiline: joined}} {
		for budget, least := range map[int64]int{8 << 20: size * escapeGrowth, 512 << 10: size} {
			settings.MaxEventSize = size + 100
			memory := accounting.NewPool(nil).NewBudget(budget, accounting.Watermarks{High: 0.8, Low: 0.6}).Open("test")
			g := &gauge{batch: event.NewBatch(nil)}
			d := mustFormat(t, settings).Within(sdk.Env{Memory: memory}).NewDecoder(g, nil)
			for piece := range slices.Chunk(stream, size/3) {
				d.Decode(piece)
			}
			d.Finish()
			if g.asked < least || int64(g.asked) > budget/2 {
				t.Errorf("%s asked for %d bytes of %d, and made %d", settings.Codec, g.asked, budget, g.batch.Size())
			}
		}
	}
}
