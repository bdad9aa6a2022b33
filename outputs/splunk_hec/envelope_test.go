package splunkhec

import (
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/outputs/internal/encoder"
	"github.com/pipeline/pipeline/outputs/internal/outputtest"
)

func TestALargeMessageIsWrittenWithoutACopy(t *testing.T) {
	account := accounting.NewPool(nil).NewBudget(1<<20, accounting.Watermarks{}).Open("test")
	stream, err := encoder.NewStream(t.Context(), io.Discard, account)
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Free()
	trace := `{"message":"` + strings.Repeat(`line of a stack trace\n`, 100_000) + `"}`
	for _, codec := range []string{"json", "line"} {
		v := envelope{line: codec == "line"}
		v.codec, err = encoder.Settings{Codec: codec}.Encoder()
		if err != nil {
			t.Fatal(err)
		}
		for e := range outputtest.Delivery(trace).Events() {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			v.writeEvent(stream, e, false)
			runtime.ReadMemStats(&after)
			if allocated := after.TotalAlloc - before.TotalAlloc; allocated > uint64(len(trace)/4) {
				t.Errorf("the %s codec allocated %d bytes for a message of %d", codec, allocated, len(trace))
			}
		}
	}
}
