// Package dns looks up the address of a name, or the name of an address.
package dns

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/filters/internal/lookup"
	"github.com/pipeline/pipeline/filters/internal/shape"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/lang/field"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type config struct {
	Resolve        []event.Path   `toml:"resolve" help:"The fields that hold a name, whose address is wanted."`
	Reverse        []event.Path   `toml:"reverse" help:"The fields that hold an address, whose name is wanted."`
	Action         string         `toml:"action" default:"append" enum:"append,replace" help:"Whether a field becomes a list of its value and the answer, or the answer alone."`
	Nameservers    []string       `toml:"nameservers" help:"The servers to ask in turn, each with a port if that is not 53. Default: the system's, or none if there are hosts_files."`
	Search         []string       `toml:"search" help:"Domains to try a name in."`
	Ndots          int            `toml:"ndots" default:"1" min:"1" help:"How many dots a name needs in order to be tried as it is, before the search domains."`
	HostsFiles     []sdk.FilePath `toml:"hosts_files" help:"Files like /etc/hosts, to look in first."`
	Timeout        time.Duration  `toml:"timeout" default:"500ms" help:"How long to wait for one answer."`
	Retries        int            `toml:"retries" default:"2" min:"0" max:"100" help:"How many more times to ask when no server answers."`
	Concurrency    int            `toml:"concurrency" default:"32" min:"1" max:"1024" help:"The most lookups at a time."`
	CacheSize      int            `toml:"cache_size" default:"10000" min:"1" help:"The most results to keep."`
	CacheTTL       time.Duration  `toml:"cache_ttl" default:"1m" help:"How long to keep an answer."`
	FailedCacheTTL time.Duration  `toml:"failed_cache_ttl" default:"5s" help:"How long to remember that a lookup had no answer."`
	edit.SuccessSettings
	TagOnTimeout []string `toml:"tag_on_timeout" default:"_dnstimeout" help:"The tags of an event for which no server answered. A name that does not exist gives no tag."`
}

// Spec describes the dns filter.
func Spec() sdk.Spec[sdk.Filter] {
	spec := sdk.NewSpec("dns", "Looks up the address of a name, or the name of an address. It succeeds if every field that is there gets an answer.", build)
	spec.Blocking = true
	spec.Network = true
	return spec
}

// The first byte of a question says what is wanted of the rest.
const (
	wantAddress = 'a'
	wantName    = 'n'
	// wantBoth is the name of the address of a name, for a field that is in both lists.
	wantBoth = 'b'
)

// step is one field to look up.
type step struct {
	path event.Path
	want byte
}

type filter struct {
	*resolver
	lookups *lookup.Filter
	steps   []step
	success *edit.Success
	logger  *slog.Logger
}

func build(c config) (sdk.Filter, error) {
	resolver, resolverErr := newResolver(&c)
	success, err := c.Success()
	errs := []error{resolverErr, err}
	if c.Resolve == nil && c.Reverse == nil {
		errs = append(errs, sdk.Invalid("resolve", "give this, reverse or both"))
	}
	if c.Timeout <= 0 {
		errs = append(errs, sdk.Invalid("timeout", "must be above 0s"))
	}
	f := &filter{resolver: resolver, success: success}
	for _, path := range c.Resolve {
		f.steps = append(f.steps, step{path, wantAddress})
	}
	for _, path := range c.Reverse {
		if edit.IndexOf(c.Resolve, path) >= 0 {
			f.steps = append(f.steps, step{path, wantBoth})
		} else {
			f.steps = append(f.steps, step{path, wantName})
		}
	}
	f.lookups = &lookup.Filter{Client: lookup.Client{
		Questions:   len(f.steps),
		Ask:         f.ask,
		Fetch:       f.fetch,
		Apply:       f.apply,
		Concurrency: c.Concurrency,
		CallSize:    8 << 10,
		CacheSize:   c.CacheSize,
	}}
	return f, errors.Join(errs...)
}

// Open implements sdk.Opener.
func (f *filter) Open(ctx context.Context, env sdk.Env) error {
	f.logger = env.Log
	return f.lookups.Open(ctx, env)
}

// Close implements io.Closer.
func (f *filter) Close() error { return f.lookups.Close() }

// Measure implements sdk.Measurer.
func (f *filter) Measure() []sdk.Metric { return f.lookups.Measure() }

// Assets implements sdk.AssetHolder.
func (f *filter) Assets() []sdk.Asset {
	var assets []sdk.Asset
	for _, file := range f.hosts {
		size := file.Contents().size
		assets = append(assets, sdk.Asset{ID: file, Size: size, Loading: size})
	}
	return assets
}

// Filter implements sdk.Filter.
func (f *filter) Filter(ctx context.Context, events []*event.Event) error {
	for _, file := range f.hosts {
		file.Refresh(time.Minute, f.logger)
	}
	return f.lookups.Filter(ctx, events)
}

// subject returns the text to look up: a string, or the only element of a list.
func subject(v event.Value) (text []byte, ok bool) {
	const longest = 1024
	if field.Len(v) == 1 {
		v = shape.First(v)
	}
	return v.Bytes(), v.Kind() == event.String && len(v.Bytes()) > 0 && len(v.Bytes()) <= longest
}

func (f *filter) ask(e *event.Event, s *edit.Scratch, add func([]byte)) {
	for _, step := range f.steps {
		if text, ok := subject(e.Get(step.path)); ok {
			s.Text = append(append(s.Text[:0], step.want), text...)
			add(s.Text)
		} else {
			add(nil)
		}
	}
}

func (f *filter) fetch(ctx context.Context, call *lookup.Call) lookup.Answer {
	want, text := call.Question[0], call.Question[1:]
	var err error
	if want != wantName {
		text, err = f.address(ctx, text)
	}
	if want != wantAddress && text != "" {
		text, err = f.name(ctx, text)
	}
	switch {
	case err != nil:
		if ctx.Err() == nil {
			f.logger.Warn("a DNS lookup failed; its events continue with a failure tag", "error", err)
		}
		return lookup.Answer{Outcome: lookup.Failed, Data: []byte(err.Error()), TTL: f.FailedCacheTTL}
	case text == "":
		return lookup.Answer{Outcome: lookup.Absent, TTL: f.FailedCacheTTL}
	}
	return lookup.Answer{Outcome: lookup.Found, Data: []byte(text), TTL: f.CacheTTL}
}

// apply stops at the first field that has no answer.
func (f *filter) apply(e *event.Event, answers []lookup.Answer, s *edit.Scratch) {
	for i, step := range f.steps {
		v := e.Get(step.path)
		if v.Kind() <= event.Null {
			continue
		}
		if answers[i].Outcome == lookup.Failed {
			e.Fail(func() string {
				return fmt.Sprintf("no server answered for %s, %s: %s", step.path, edit.Describe(v), answers[i].Data)
			}, f.TagOnTimeout...)
		}
		if _, ok := subject(v); !ok || answers[i].Outcome != lookup.Found || !f.store(e, step.path, v, answers[i].Data, s) {
			return
		}
	}
	f.success.Apply(e, s)
}

func (f *filter) store(e *event.Event, path event.Path, old event.Value, answer []byte, s *edit.Scratch) bool {
	switch {
	case f.Action == "append":
		return s.Add(e, path, event.TextBytes(answer))
	case old.Kind() == event.Array:
		s.List = edit.AppendElement(s.List[:0], event.TextBytes(answer))
		return e.Set(path, s.EndList())
	}
	return e.Set(path, event.TextBytes(answer))
}
