package elasticsearch

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"time"

	"github.com/pipeline/pipeline/core/delivery"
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
	Index  string `json:"_index"`
	Status int    `json:"status"`
	Error  cause  `json:"error"`

	creates, deletes bool // its action
}

type cause struct {
	Type     string `json:"type"`
	Reason   string `json:"reason"`
	CausedBy *cause `json:"caused_by"`
	Header   struct {
		// ProcessorType is there if an ingest processor failed. It is a name, or a list of them.
		ProcessorType json.RawMessage `json:"processor_type"`
	} `json:"header"`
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
	documents := fmt.Sprintf("%d documents for now, the first", e.count)
	if e.count == 1 {
		documents = "a document for now,"
	}
	return fmt.Sprintf("%s did not take %s with %q; %s", e.origin, documents, e.first, e.first.remedy())
}

// inspectionDue reports whether to read a response's items although all were taken, to see where
// they went. That costs about as much as all else, so it is done once a second.
func (o *output) inspectionDue() bool {
	if !o.actions.dataStream {
		return false
	}
	now, last := time.Now(), o.inspectedAt.Load()
	return (last == nil || now.Sub(*last) >= time.Second) && o.inspectedAt.CompareAndSwap(last, &now)
}

// isPlainIndex reports whether a document was stored outside any data stream or its failure store.
func (i item) isPlainIndex() bool {
	return i.Status/100 == 2 && i.Index != "" && !strings.HasPrefix(i.Index, ".ds-") && !strings.HasPrefix(i.Index, ".fs-")
}

// settle reads a bulk response and gives the part's events their verdicts.
func (o *output) settle(r io.Reader, u *url.URL, part httpclient.Part) error {
	at, later := part.From, itemsError{origin: httpclient.Origin(u)}
	skipUnsent := func() {
		for at < part.To && part.Settled(at) {
			at++
		}
	}
	var plainIndex string
	allTaken, err := readResponse(r, o.inspectionDue(), func(i item) error {
		skipUnsent()
		if at == part.To {
			return errors.New("it has more items than were sent")
		}
		if o.actions.dataStream && i.isPlainIndex() {
			plainIndex = i.Index
		}
		switch o.judge(i) {
		case delivery.Accepted:
			part.Accept(at)
		case delivery.Rejected:
			part.Reject(at, i.deadLetterReason())
		default:
			later.count++
			if later.count == 1 {
				later.first = i
			}
		}
		at++
		return nil
	})
	if plainIndex != "" {
		o.logger.Warn("data_stream names a plain index, which never rolls over; "+
			`create an index template with "data_stream": {} that matches it, then reindex or delete the index`, "index", plainIndex)
	}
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

// readResponse calls visit for each item, holding one at a time. Unless every item is wanted, it stops
// as soon as the response says that there were no errors.
func readResponse(r io.Reader, everyItem bool, visit func(item) error) (allTaken bool, err error) {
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
			allTaken = err == nil && !failed
			if allTaken && !everyItem {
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
	return allTaken, expect(d, '}')
}

func readItems(d *json.Decoder, clipped *clipper, visit func(item) error) error {
	if err := expect(d, '['); err != nil {
		return err
	}
	for d.More() {
		clipped.nextValue()
		var byAction struct{ Index, Create, Update, Delete *item }
		if err := d.Decode(&byAction); err != nil {
			return err
		}
		verdict := cmp.Or(byAction.Index, byAction.Create, byAction.Update, byAction.Delete, new(item))
		verdict.creates = verdict == byAction.Create
		verdict.deletes = verdict == byAction.Delete
		if err := visit(*verdict); err != nil {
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
