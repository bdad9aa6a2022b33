package elasticsearch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/compat"
	"github.com/pipeline/pipeline/outputs/internal/encoder"
	"github.com/pipeline/pipeline/outputs/internal/httpclient"
)

// setUp prepares the cluster, once, before the first document. Until it has succeeded events wait: an
// index that is made without its template keeps the wrong mappings for good.
func (o *output) setUp(ctx context.Context) error {
	select {
	case o.settingUp <- struct{}{}:
		defer func() { <-o.settingUp }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if o.isSetUp {
		return nil
	}
	err := o.nodes.try(ctx, func(u *url.URL) error { return (&setup{output: o, ctx: ctx, bulkURL: u}).run() })
	if err != nil {
		return errors.New(err.Error()) // whatever the status, it says nothing about the events
	}
	o.isSetUp = true
	return nil
}

// setup is one attempt, at one node.
type setup struct {
	*output
	ctx     context.Context
	bulkURL *url.URL
}

func (s *setup) run() error {
	bulk := s.actions.bulk
	template := s.template
	wantsDefault := template == nil && bulk.Template.Mappings != ""
	var found cluster
	if bulk.Lifecycle != nil || wantsDefault {
		if err := s.identify(&found); err != nil {
			return fmt.Errorf("cannot ask for the cluster's version: %w", err)
		}
	}
	lifecycle := bulk.Lifecycle
	if lifecycle != nil && !found.hasILM() {
		if lifecycle.Required {
			return errors.New("the cluster has no index lifecycle management, or does not say so: set ilm_enabled => false")
		}
		lifecycle = nil
	}
	if wantsDefault && found.major() > 0 {
		composable := bulk.Template.API == "composable" || bulk.Template.API == "" && found.major() >= 8
		template = defaultTemplate(bulk.Template, composable)
	}
	if template != nil && lifecycle != nil {
		template.manageBy(lifecycle)
	}
	if err := s.install(template); err != nil {
		if !wantsDefault || !isRefusal(err) {
			return fmt.Errorf("cannot install the index template %q: %w", template.name, err)
		}
		s.logger.Warn("the default index template is refused, so the cluster's own mappings apply; set manage_template => false", "error", err)
	}
	if lifecycle == nil {
		return nil
	}
	if err := s.startLifecycle(lifecycle); err != nil {
		return fmt.Errorf("cannot set up the rollover alias %q: %w", lifecycle.Alias, err)
	}
	alias, err := event.ParseTemplate(lifecycle.Alias)
	s.actions.index = alias
	return err
}

// cluster is what a server says of itself. It is zero for one that does not.
type cluster struct {
	Version struct {
		Number, Distribution string
		Flavor               string `json:"build_flavor"`
	}
	Tagline string
}

func (c cluster) major() int {
	digits, _, _ := strings.Cut(c.Version.Number, ".")
	n, _ := strconv.Atoi(digits)
	return n
}

func (c cluster) hasILM() bool {
	// OpenSearch can be told to give the version 7.10 and no distribution.
	openSearch := c.Version.Distribution == "opensearch" || strings.Contains(c.Tagline, "OpenSearch")
	return c.major() >= 7 && !openSearch && c.Version.Flavor != "oss" && c.Version.Flavor != "serverless"
}

func (s *setup) identify(found *cluster) error {
	const most = 16 << 10
	err := s.Do(s.ctx, httpclient.Request{
		Method:         http.MethodGet,
		URL:            s.url(),
		ResponseMemory: 2 * most,
		Response: func(r io.Reader) error {
			text, err := io.ReadAll(io.LimitReader(r, most))
			_ = json.Unmarshal(text, found) // other servers that take _bulk answer in their own ways
			return err
		},
	})
	if isRefusal(err) {
		s.logger.Warn("the server does not tell its version, so it gets no default template and no rollover alias", "error", err)
		return nil
	}
	return err
}

// isRefusal reports whether a server has understood a request, and will never grant it.
func isRefusal(err error) bool {
	return httpclient.IsPermanent(err) || httpclient.Status(err) == http.StatusForbidden
}

func (s *setup) install(t *indexTemplate) error {
	if t == nil {
		return nil
	}
	if !t.overwrite {
		if exists, err := s.exists(http.MethodHead, t.path()...); exists || err != nil {
			return err
		}
	}
	err := s.put(t.body, t.path()...)
	if err == nil {
		s.logger.Info("installed the index template", "name", t.name)
	}
	return err
}

// startLifecycle makes the policy and the first index, unless they are there.
func (s *setup) startLifecycle(l *compat.Lifecycle) error {
	exists, err := s.exists(http.MethodGet, "_ilm", "policy", l.Policy)
	switch {
	case exists || err != nil:
	case l.DefaultPolicy == "":
		err = fmt.Errorf("the cluster has no ILM policy %q: make it first", l.Policy)
	default:
		err = s.put(json.RawMessage(l.DefaultPolicy), "_ilm", "policy", l.Policy)
	}
	if err != nil {
		return err
	}
	exists, err = s.exists(http.MethodHead, l.Alias)
	if exists || err != nil {
		return err
	}
	index := map[string]any{"aliases": map[string]any{l.Alias: map[string]any{"is_write_index": true}}}
	err = s.put(index, "<"+l.Alias+"-"+l.Pattern+">")
	if err != nil && strings.Contains(err.Error(), "resource_already_exists_exception") {
		return nil // another writer came first
	}
	return err
}

func (s *setup) exists(method string, path ...string) (bool, error) {
	err := s.Do(s.ctx, httpclient.Request{Method: method, URL: s.url(path...)})
	if httpclient.Status(err) == http.StatusNotFound {
		return false, nil
	}
	return err == nil, err
}

func (s *setup) put(body any, path ...string) error {
	return s.Do(s.ctx, httpclient.Request{
		Method:      http.MethodPut,
		URL:         s.url(path...),
		Header:      http.Header{"Content-Type": {"application/json"}},
		Compression: "none",
		Body:        func(stream *encoder.Stream) error { return json.NewEncoder(stream).Encode(body) },
	})
}

// url returns the node's URL with the given names in place of _bulk.
func (s *setup) url(names ...string) *url.URL {
	u := *s.bulkURL
	u.RawQuery = ""
	u.Path = strings.TrimSuffix(u.Path, "_bulk") + strings.Join(names, "/")
	escaped := make([]string, len(names))
	for i, name := range names {
		escaped[i] = url.PathEscape(name)
	}
	u.RawPath = strings.TrimSuffix(s.bulkURL.EscapedPath(), "_bulk") + strings.Join(escaped, "/")
	return &u
}
