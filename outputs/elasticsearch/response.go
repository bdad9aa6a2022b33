package elasticsearch

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/pipeline/pipeline/outputs/internal/httpclient"
)

const (
	// responseFilter spares the server and us the parts of a response that nobody reads.
	responseFilter = "filter_path=errors,items.*.status,items.*.error"
	// responseCharge covers a decoder's buffer with the largest item in it.
	responseCharge = 2 * maxValueBytes
	maxReasonBytes = 512
)

// item is the server's verdict on one document.
type item struct {
	Status int   `json:"status"`
	Error  cause `json:"error"`
}

type cause struct {
	Type     string `json:"type"`
	Reason   string `json:"reason"`
	CausedBy *cause `json:"caused_by"`
}

// UnmarshalJSON also takes the bare string that some compatible servers send.
func (c *cause) UnmarshalJSON(text []byte) error {
	if text[0] == '"' {
		return json.Unmarshal(text, &c.Reason)
	}
	type fields cause
	return json.Unmarshal(text, (*fields)(c))
}

func (i item) String() string {
	text := fmt.Sprint(i.Status)
	for c := &i.Error; c != nil; c = c.CausedBy {
		for _, words := range []string{c.Type, c.Reason} {
			if words != "" {
				text += ": " + words
			}
		}
	}
	return fmt.Sprintf("%.*s", maxReasonBytes, text)
}

// itemsError says that some documents of a request must be sent again.
type itemsError struct {
	origin string
	count  int
	first  item
}

func (e *itemsError) Error() string {
	text := fmt.Sprintf("%s did not take %d documents for now, the first with %q", e.origin, e.count, e.first)
	if e.first.Status == http.StatusUnauthorized || e.first.Status == http.StatusForbidden {
		text += "; check what the credentials are allowed to do, and for a block on the index"
	}
	return text
}

// settle reads a bulk response and gives the part's events their verdicts.
func (o *output) settle(r io.Reader, u *url.URL, part httpclient.Part) error {
	at, later := part.From, itemsError{origin: httpclient.Origin(u)}
	skipUnsent := func() {
		for at < part.To && part.Settled(at) {
			at++
		}
	}
	allTaken, err := readResponse(r, func(i item) error {
		skipUnsent()
		if at == part.To {
			return errors.New("it has more items than were sent")
		}
		switch {
		case i.Status/100 == 2, i.Status == http.StatusConflict && o.actions.verb == "create":
			part.Accept(at)
		case i.Status/100 == 4 && !temporary(i.Status):
			part.Reject(at, i.String())
		default:
			later.count++
			if later.count == 1 {
				later.first = i
			}
		}
		at++
		return nil
	})
	skipUnsent()
	if err == nil && !allTaken && at < part.To {
		err = errors.New("it has fewer items than were sent")
	}
	switch {
	case err != nil:
		return fmt.Errorf("the answer of %s is not a whole bulk response: %w", later.origin, err)
	case later.count > 0:
		return &later
	}
	return nil
}

func temporary(status int) bool {
	return status == http.StatusTooManyRequests || status == http.StatusUnauthorized || status == http.StatusForbidden
}

// readResponse calls visit for each item, holding one at a time. It stops, with allTaken, as soon
// as the response says that there were no errors.
func readResponse(r io.Reader, visit func(item) error) (allTaken bool, err error) {
	clipped := &clipper{r: r}
	d := json.NewDecoder(clipped)
	if err := expect(d, '{'); err != nil {
		return false, err
	}
	for d.More() {
		key, err := d.Token()
		if err != nil {
			return false, err
		}
		switch key {
		case "errors":
			failed := true
			err = d.Decode(&failed)
			if err == nil && !failed {
				return true, nil
			}
		case "items":
			err = readItems(d, clipped, visit)
		default:
			err = d.Decode(new(json.RawMessage))
		}
		if err != nil {
			return false, err
		}
	}
	return false, expect(d, '}')
}

func readItems(d *json.Decoder, clipped *clipper, visit func(item) error) error {
	if err := expect(d, '['); err != nil {
		return err
	}
	for d.More() {
		clipped.nextValue()
		var byAction struct{ Index, Create item }
		if err := d.Decode(&byAction); err != nil {
			return err
		}
		if byAction.Index.Status == 0 {
			byAction.Index = byAction.Create
		}
		if err := visit(byAction.Index); err != nil {
			return err
		}
	}
	return expect(d, ']')
}

func expect(d *json.Decoder, want json.Delim) error {
	token, err := d.Token()
	if err == nil && token != want {
		return fmt.Errorf("it lacks a %v", want)
	}
	return err
}
