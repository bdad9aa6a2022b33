package admin

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"github.com/pipeline/pipeline/internal/engine"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const dialTimeout = 5 * time.Second

// Client talks to a daemon's admin listener. What the daemon refuses is a *[Refusal].
type Client struct {
	base  *url.URL
	token string
	http  http.Client
}

// NewClient takes host:port, or a URL for a listener behind a proxy.
func NewClient(address, token string) (*Client, error) {
	spelt := strings.TrimSpace(address)
	if strings.HasPrefix(spelt, ":") {
		spelt = "127.0.0.1" + spelt
	}
	bare := !strings.Contains(spelt, "://")
	if bare {
		spelt = "http://" + spelt
	}
	base, err := url.Parse(spelt)
	if err != nil || base.Hostname() == "" || base.User != nil || bare && base.Port() == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, errors.New("the admin address must be host:port, such as 127.0.0.1:9600, or an http or https URL with no user")
	}
	return &Client{base: base, token: token, http: http.Client{
		Transport:     &http.Transport{DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext, TLSHandshakeTimeout: dialTimeout},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Status returns the status of the named pipelines, or of all.
func (c *Client) Status(ctx context.Context, pipelines ...string) (*Status, error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	status := new(Status)
	if err := c.call(ctx, http.MethodGet, url.Values{"pipeline": pipelines}, status, "status"); err != nil {
		return nil, err
	}
	if status.Time.IsZero() {
		return nil, c.stranger()
	}
	return status, nil
}

// Reload makes the daemon read its config again.
func (c *Client) Reload(ctx context.Context) error {
	return c.call(ctx, http.MethodPost, nil, new(Outcome), "reload")
}

// Seek moves an output, and returns the offset that it goes on from.
func (c *Client) Seek(ctx context.Context, pipeline, output, to string) (uint64, error) {
	var offset uint64
	err := c.call(ctx, http.MethodPost, url.Values{"to": {to}}, &Outcome{Offset: &offset}, "pipelines", pipeline, "outputs", output, "seek")
	return offset, err
}

// Replay queues the dead letters of an output, or of all if it is "", and returns how many.
func (c *Client) Replay(ctx context.Context, pipeline, output string) (int, error) {
	return c.onDeadLetters(ctx, pipeline, output, "replay")
}

// Refilter is [Client.Replay] through the pipeline's present filters and conditions.
func (c *Client) Refilter(ctx context.Context, pipeline, output string) (engine.RefilterCounts, error) {
	var outcome Outcome
	err := c.call(ctx, http.MethodPost, url.Values{"output": {output}, "refilter": {"true"}}, &outcome, "pipelines", pipeline, "dead-letters", "replay")
	if err != nil {
		return engine.RefilterCounts{}, err
	}
	if outcome.Refiltered == nil {
		return engine.RefilterCounts{}, errors.New("the daemon is too old to filter dead letters again, and has replayed them as they were")
	}
	return *outcome.Refiltered, nil
}

// Purge deletes the dead letters of an output, or of all if it is "", and returns how many.
func (c *Client) Purge(ctx context.Context, pipeline, output string) (int, error) {
	return c.onDeadLetters(ctx, pipeline, output, "purge")
}

func (c *Client) onDeadLetters(ctx context.Context, pipeline, output, action string) (events int, err error) {
	err = c.call(ctx, http.MethodPost, url.Values{"output": {output}}, &Outcome{Events: &events}, "pipelines", pipeline, "dead-letters", action)
	return events, err
}

// DeadLetters opens the listing of a pipeline's dead letters.
func (c *Client) DeadLetters(ctx context.Context, pipeline string, query url.Values) (*Lines, error) {
	return c.open(ctx, query, "pipelines", pipeline, "dead-letters")
}

// Tap returns once the daemon is sampling.
func (c *Client) Tap(ctx context.Context, pipeline string, query url.Values) (*Lines, error) {
	return c.open(ctx, query, "pipelines", pipeline, "tap")
}

// Lines is a stream of JSON lines.
type Lines struct{ response *http.Response }

// Print writes each line, fit for a terminal, until the stream ends or limit lines are written, if
// that is not 0. It closes the stream.
func (l *Lines) Print(w io.Writer, limit int) error {
	defer l.response.Body.Close()
	reader := bufio.NewReader(l.response.Body)
	for printed := 0; limit == 0 || printed < limit; printed++ {
		line, err := reader.ReadString('\n')
		switch failure := l.response.Trailer.Get(errorTrailer); {
		case errors.Is(err, io.EOF) && failure != "":
			return errors.New(Printable(failure))
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("the daemon's answer broke off: %w", err)
		}
		if _, err := fmt.Fprintln(w, Printable(strings.TrimSuffix(line, "\n"))); err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) open(ctx context.Context, query url.Values, path ...string) (*Lines, error) {
	response, err := c.request(ctx, http.MethodGet, query, path) //nolint:bodyclose // Print closes it
	return &Lines{response}, err
}

func (c *Client) call(ctx context.Context, method string, query url.Values, into any, path ...string) error {
	response, err := c.request(ctx, method, query, path)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(into); err != nil {
		return fmt.Errorf("%w (%w)", c.stranger(), err)
	}
	return nil
}

func (c *Client) request(ctx context.Context, method string, query url.Values, path []string) (*http.Response, error) {
	target := strings.TrimSuffix(c.base.String(), "/") + "/api/v1"
	for _, segment := range path {
		if strings.Trim(segment, "./") == "" {
			return nil, refuse(http.StatusBadRequest, "%q is not the name of a pipeline or an output", segment)
		}
		target += "/" + url.PathEscape(segment)
	}
	request, err := http.NewRequestWithContext(ctx, method, target+"?"+query.Encode(), nil)
	if err != nil {
		return nil, err
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := c.http.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("no daemon answers at %s (%w): start one with `pipeline run`, or give its admin.listen with --admin", c.base.Host, failure.Err)
	}
	if err != nil || response.StatusCode == http.StatusOK {
		return response, err
	}
	defer response.Body.Close()
	refusal := &Refusal{Status: response.StatusCode}
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(refusal) != nil || refusal.Message == "" {
		return nil, fmt.Errorf("%w (status %d)", c.stranger(), response.StatusCode)
	}
	lines := strings.Split(refusal.Message, "\n")
	for i, line := range lines {
		lines[i] = Printable(line)
	}
	refusal.Message = strings.Join(lines, "\n")
	return nil, refusal
}

func (c *Client) stranger() error {
	return fmt.Errorf("%s does not answer like an admin listener: give the daemon's admin.listen with --admin", c.base.Host)
}
