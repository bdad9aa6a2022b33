package httpclient

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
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

// StatusError is a response other than a success. By itself it is a temporary failure.
type StatusError struct {
	Status int
	Header http.Header
	// Body is the first 4 KiB of the response, for parsing. It may hold secrets, unlike the message.
	Body []byte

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

// TooLarge returns what [Client.Do] would for 413. It is for a protocol that says so in another way.
func TooLarge(message string) error {
	return sdk.Permanent(&StatusError{Status: http.StatusRequestEntityTooLarge, message: message})
}

// Temporary turns the error of a response that would make dead letters into one that has the events
// wait, with advice. It is for a status that means the settings are at fault. Other errors stay as they are.
func Temporary(err error, advice string) error {
	if !IsPermanent(err) {
		return err
	}
	return fmt.Errorf("%s; %s", err.Error(), advice) // not wrapped, since that would keep the mark and the status
}

func (c *Client) refusal(u *url.URL, response *http.Response) error {
	status := response.StatusCode
	err := &StatusError{Status: status, Header: response.Header}
	err.message = strings.TrimSpace(fmt.Sprintf("%s answered %d %s", Origin(u), status, http.StatusText(status)))
	// Read more than is shown, or a secret that straddles the cut would not be recognised.
	err.Body, _ = io.ReadAll(io.LimitReader(response.Body, 8*excerptSize))
	if words := c.Excerpt(string(err.Body), response.Request.Header.Get("X-Amz-Security-Token")); words != "" {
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

// Excerpt returns the start of a server's words, without the secrets of the settings or the others.
func (c *Client) Excerpt(words string, others ...string) string {
	words = strings.TrimSpace(words)
	for _, secret := range slices.Concat(c.secrets, others) {
		if secret != "" {
			words = strings.ReplaceAll(words, secret, sdk.Secret(secret).String())
		}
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
