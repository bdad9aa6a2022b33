package s3

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/delivery"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/s3test"
	"github.com/pipeline/pipeline/internal/settings/settingstest"
	"github.com/pipeline/pipeline/outputs/internal/outputtest"
	"github.com/pipeline/pipeline/plugins/sdk"
)

func TestMain(m *testing.M) {
	os.Clearenv()
	os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	os.Setenv("AWS_CONFIG_FILE", os.DevNull)
	os.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	os.Exit(m.Run())
}

// fixture is an output between a store and a queue.
type fixture struct {
	*outputtest.Output
	t       *testing.T
	store   s3test.Store
	scratch *accounting.Share
	answers chan answered
	serial  uint64
	needs   atomic.Bool

	mu      sync.Mutex
	objects map[string]string
	// fault sees each request first, and reports whether it has answered it.
	fault func(http.ResponseWriter, *http.Request) bool
}

type answered struct {
	serial uint64
	delivery.Answer
}

type limits struct{ memory, disk int64 }

var roomy = limits{memory: 8 << 20, disk: 1 << 30}

func open(t *testing.T, l limits, settings string) *fixture {
	f := &fixture{t: t, objects: map[string]string{}, answers: make(chan answered, 1000)}
	f.store.Complete = func(path string, content []byte) {
		text, err := s3test.Text(path, bytes.NewReader(content))
		if err != nil {
			t.Errorf("%s: %v", path, err)
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		f.objects[path] = string(text)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.mu.Lock()
		fault := f.fault
		f.mu.Unlock()
		if fault == nil || !fault(w, r) {
			f.store.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	f.scratch = accounting.NewQuota(accounting.ScratchFull, "bytes", func(int64) int64 { return l.disk }).Open("test")
	t.Cleanup(func() {
		if used := f.scratch.Usage().Used; used != 0 {
			t.Errorf("%d bytes of scratch disk are still held", used)
		}
	})
	output := settingstest.Build(t, Spec(), fmt.Sprintf("bucket = 'logs'\nendpoint = %q\n%s%s", server.URL, s3test.Keys, settings))
	f.Output = outputtest.OpenWith(t, output, l.memory, func(env *sdk.Env) {
		env.Queue = f
		env.ScratchDisk = f.scratch
	})
	return f
}

func (f *fixture) Answer(id delivery.ID, answer delivery.Answer) error {
	f.answers <- answered{id.Serial, answer}
	return nil
}

func (f *fixture) Stopped() error                { return nil }
func (f *fixture) Frontier() (event.Stamp, bool) { return event.Stamp{}, false }
func (f *fixture) NeedsAnswers() bool            { return f.needs.Load() }

func (f *fixture) setFault(fault func(http.ResponseWriter, *http.Request) bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.fault = fault
}

// deliver writes the delivery with that serial.
func (f *fixture) deliver(serial uint64, texts ...string) (deferred bool, err error) {
	ctx, cancel := context.WithTimeout(f.t.Context(), time.Minute)
	defer cancel()
	d := outputtest.Delivery(texts...)
	d.ID.Serial = serial
	d.Queue = f
	err = f.Write(ctx, d)
	return d.Deferred(), err
}

// write writes a new delivery, whose answer must be deferred.
func (f *fixture) write(texts ...string) {
	f.t.Helper()
	f.serial++
	if deferred, err := f.deliver(f.serial, texts...); err != nil || !deferred {
		f.t.Fatalf("delivery %d: deferred is %v, and the error %v", f.serial, deferred, err)
	}
}

func (f *fixture) flush() error { return f.Output.Output.(sdk.Flusher).Flush(f.t.Context()) }

// await returns the next answer, which must be that verdict on that delivery.
func (f *fixture) await(serial uint64, verdict delivery.Verdict) answered {
	f.t.Helper()
	select {
	case got := <-f.answers:
		if got.serial != serial || got.Verdict != verdict {
			f.t.Fatalf("got the answer %+v, want verdict %d on delivery %d", got, verdict, serial)
		}
		return got
	case <-time.After(time.Minute):
		f.t.Fatalf("delivery %d is not answered", serial)
		return answered{}
	}
}

// stored returns the objects' keys in order, and their texts.
func (f *fixture) stored() (keys, texts []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	keys = slices.Sorted(maps.Keys(f.objects))
	for _, key := range keys {
		texts = append(texts, f.objects[key])
	}
	return keys, texts
}

func (f *fixture) want(want ...string) {
	f.t.Helper()
	if keys, texts := f.stored(); !slices.Equal(texts, want) {
		f.t.Fatalf("the objects %.100q hold %.100q, want %.100q", keys, texts, want)
	}
}
