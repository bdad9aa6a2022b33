package httpclient

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	// excerptSize is how much of a refusal's body goes into its message.
	excerptSize   = 512
	maxRetryAfter = time.Hour
)

// StatusError is a response other than 2xx. By itself it is a temporary failure.
type StatusError struct {
	Status  int
	message string
}

func (e *StatusError) Error() string { return e.message }

// Status returns that of the response which err is about, or 0 if there was none.
func Status(err error) int {
	if refusal, ok := errors.AsType[*StatusError](err); ok {
		return refusal.Status
	}
	return 0
}

func (c *Client) refusal(u *url.URL, response *http.Response) error {
	status := response.StatusCode
	err := &StatusError{Status: status, message: fmt.Sprintf("%s answered %d %s", Origin(u), status, http.StatusText(status))}
	if words := c.excerpt(response.Body); words != "" {
		err.message += ": " + strconv.Quote(words)
	}
	switch {
	case status == http.StatusUnauthorized, status == http.StatusForbidden, status == http.StatusProxyAuthRequired:
		err.message += "; check the credentials and what they are allowed to do"
	case status/100 == 3:
		if location, missing := response.Location(); missing == nil {
			err.message += "; it points to " + Origin(location)
		}
		err.message += "; configure the URL that takes the events"
	case status == http.StatusRequestTimeout, status == http.StatusExpectationFailed,
		status == http.StatusTooEarly, status == http.StatusTooManyRequests:
	case status/100 == 4:
		return sdk.Permanent(err)
	}
	if delay := retryAfter(response.Header.Get("Retry-After"), time.Now()); delay > 0 {
		return &sdk.RetryAfter{Err: err, Delay: delay}
	}
	return err
}

func (c *Client) excerpt(body io.Reader) string {
	// Read on, or a secret that straddles the cut would not be recognised.
	start, _ := io.ReadAll(io.LimitReader(body, 8*excerptSize))
	words := strings.TrimSpace(string(start))
	for _, secret := range c.secrets {
		words = strings.ReplaceAll(words, secret, sdk.Secret(secret).String())
	}
	return words[:min(len(words), excerptSize)]
}

// retryAfter reads a number of seconds or a date. Anything else gives no delay.
func retryAfter(header string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 64); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(min(seconds, uint64(maxRetryAfter/time.Second))) * time.Second
	}
	if date, err := http.ParseTime(header); err == nil {
		return min(date.Sub(now), maxRetryAfter)
	}
	return 0
}
