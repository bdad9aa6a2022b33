package wire_test

import (
	"slices"
	"testing"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/plugin/wire"
)

func TestTheInputsNameIsAddedUnlessThePluginHasGivenOne(t *testing.T) {
	batch := event.NewBatch(nil)
	for _, metadata := range []string{"", `{}`, `{ }`, `{"a":"input"}`, `{"a":{"input":1}}`, `{"a":1,"input":"own"}`} {
		batch.SetContext(time.Unix(5, 0), []byte(metadata))
		batch.AppendLine([]byte("a line"), 0)
	}
	batch.SetContext(time.Unix(5, 0), nil)
	batch.AppendJSON([]byte(`{"@metadata":{"input":"forged"}}`))
	var got []string
	for part := range wire.NewLabeler(`a "name"`).Spans(batch.Span()) {
		for e := range event.Events(part) {
			got = append(got, e.Get(event.PathOf("@metadata")).String())
			if e.Received().Unix() != 5 {
				t.Errorf("it was received at %v", e.Received())
			}
		}
	}
	const label = `{"input":"a \"name\""`
	want := []string{label + `}`, label + `}`, label + `}`, label + `,"a":"input"}`, label + `,"a":{"input":1}}`, `{"a":1,"input":"own"}`, label + `}`}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
