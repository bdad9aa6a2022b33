package serve

import (
	"context"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/plugin/wire"
	"github.com/pipeline/pipeline/internal/plugin/wire/pb"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// padder adds 1,000 bytes to each event.
type padder struct {
	KeepsState bool `toml:"keeps_state"`
}

func (p padder) Serial() bool { return p.KeepsState }

func (padder) Filter(_ context.Context, events []*event.Event) error {
	for _, e := range events {
		e.Set(event.PathOf("padding"), event.Text(strings.Repeat("x", 1000)))
	}
	return nil
}

// openForOldDaemon opens a padder as a daemon does that names no capability.
func openForOldDaemon(t *testing.T, config string) (*server, error) {
	s := newServer(pb.Kind_KIND_FILTER, sdk.NewSpec("padder", "", func(p padder) (sdk.Filter, error) { return p, nil }))
	if response, err := s.Configure(t.Context(), &pb.ConfigureRequest{Config: config}); err != nil || len(response.GetProblems()) > 0 {
		t.Fatalf("got %v and %v", response, err)
	}
	_, err := s.Open(t.Context(), &pb.OpenRequest{})
	return s, err
}

func TestAFilterThatKeepsStateRefusesAnOldDaemon(t *testing.T) {
	if _, err := openForOldDaemon(t, `{"keeps_state":true}`); err == nil || !strings.Contains(err.Error(), "upgrade the daemon") {
		t.Errorf("got %v", err)
	}
}

func TestAnOldDaemonGetsACountForEveryEvent(t *testing.T) {
	s, err := openForOldDaemon(t, `{}`)
	if err != nil {
		t.Fatal(err)
	}
	batch := event.NewBatch(nil)
	for range 10 {
		batch.AppendLine([]byte("a"), 0)
	}
	w := filterWorker{filter: s.filter, stages: s.daemonCan(wire.CanStage), batch: event.NewBatch(nil)}
	if reply, _ := w.apply(t.Context(), batch.Span(), 4000); len(reply.GetCounts()) != 10 || len(reply.GetTooLarge()) > 0 {
		t.Errorf("got %v", reply)
	}
}
