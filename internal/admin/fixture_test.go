package admin

import (
	"context"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/engine"
	"github.com/pipeline/pipeline/internal/engine/chain"
)

// fakeDaemon has a fixed status. The commands that it lacks are tested against the real binary.
type fakeDaemon struct {
	Daemon
	starting  bool
	pipelines []engine.PipelineStatus
	reloads   atomic.Int32
	tap       func(send func([]byte) error) error
}

func (d *fakeDaemon) Ready() bool { return !d.starting }

func (d *fakeDaemon) Status() engine.Status {
	return engine.Status{Node: "edge", Started: time.Unix(1, 0), Ready: d.Ready(), Budgets: []engine.BudgetStatus{{Name: "queues", Used: 1, Size: 8}}}
}

func (d *fakeDaemon) Pipelines() iter.Seq[engine.PipelineStatus] { return slices.Values(d.pipelines) }

func (d *fakeDaemon) Reload(context.Context) error {
	d.reloads.Add(1)
	return nil
}

func (d *fakeDaemon) Tap(_ context.Context, _ string, _ engine.Tap, send func([]byte) error) error {
	return d.tap(send)
}

func (d *fakeDaemon) FilterFailures(context.Context, string, string) ([]chain.Sample, error) {
	return []chain.Sample{{Reason: "payroll", Event: []byte("{}")}}, nil
}

// Trace returns the line as the reason why it has stopped.
func (d *fakeDaemon) Trace(_ context.Context, _ string, line []byte, _ bool) (*chain.Trace, error) {
	return &chain.Trace{Stopped: string(line)}, nil
}

func healthy(name string) engine.PipelineStatus {
	p := engine.PipelineStatus{Name: name, Memory: accounting.Usage{Floor: 1 << 20, Max: 4 << 20, Room: 4 << 20}}
	p.Settings.Queue = "memory"
	p.Inputs = []engine.InputStatus{{ComponentStatus: engine.ComponentStatus{Name: "tcp", Type: "tcp"}, Events: 12345678}}
	p.Outputs = []engine.OutputStatus{{ComponentStatus: engine.ComponentStatus{Name: "archive", Type: "file"}}}
	return p
}

func many(n int) (pipelines []engine.PipelineStatus) {
	for i := range n {
		pipelines = append(pipelines, healthy(fmt.Sprint("p", i)))
		pipelines[i].Settings.Queue = "wal"
	}
	return pipelines
}

func listen(t *testing.T, daemon Daemon, settings config.Admin) *Server {
	t.Helper()
	settings.Listen = "127.0.0.1:0"
	s, err := Listen(settings, daemon, "v1", slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

// ask takes headers as names and values in turn.
func ask(t *testing.T, s *Server, method, path string, headers ...string) (status int, body string) {
	t.Helper()
	request, err := http.NewRequest(method, "http://"+s.Address()+path, nil)
	if err != nil {
		t.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host, request.Close = request.Header.Get("Host"), true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(text)
}

func clientOf(t *testing.T, address string) *Client {
	t.Helper()
	client, err := NewClient(address, "")
	if err != nil {
		t.Fatal(err)
	}
	return client
}
