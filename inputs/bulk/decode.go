package bulk

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/pipeline/pipeline/inputs/internal/httpingest"
	"github.com/pipeline/pipeline/inputs/internal/spool"
	"github.com/pipeline/pipeline/inputs/internal/transcode"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// rejectedReason is the reason for which the items that failed are counted as dropped.
const rejectedReason = "REJECTED"

// idPrefixSize is how many random letters, of 5 bits each, start an ID that the input makes.
const idPrefixSize = 16

// results is the answer to a request. It grows with the body, so it is spooled.
type results struct {
	items  spool.Frame // with commas between them
	failed int
}

// decoder reads lines: an action, and then its document unless it is a delete.
type decoder struct {
	request  *httpingest.Request
	defaults target
	results  *results

	line       transcode.Record
	lineNumber int
	maxEvent   int

	action   string // whose document comes next, if any
	item     []byte // the start of its result
	metadata []byte // of the request's last event
	scratch  []byte

	idPrefix string // random
	id       []byte
}

func (in *input) newDecoder(r *httpingest.Request, defaults target, answer *results) *decoder {
	answer.items.Reset()
	answer.failed = 0
	line := transcode.NewRecord(in.NewFrame(), transcode.Writer{Limit: maxAction})
	return &decoder{request: r, defaults: defaults, results: answer, line: line, maxEvent: in.maxEventSize, idPrefix: rand.Text()[:idPrefixSize]}
}

// errNoRoom ends the decoding. The request knows the cause.
var errNoRoom = errors.New("there is no memory for a document")

func (d *decoder) Write(piece []byte) error {
	for {
		line, rest, ended := bytes.Cut(piece, []byte{'\n'})
		if !ended {
			d.line.Add(piece)
			return nil
		}
		d.line.End(line)
		if err := d.endLine(); err != nil {
			return err
		}
		piece = rest
	}
}

func (d *decoder) Finish() error {
	if d.line.Size() > 0 {
		if err := d.endLine(); err != nil {
			return err
		}
	}
	if d.action != "" {
		return fmt.Errorf("the action on line %d has no document", d.lineNumber)
	}
	return nil
}

func (d *decoder) Close(bool) { d.line.Reset() }

func (d *decoder) endLine() error {
	d.lineNumber++
	if d.action != "" {
		return d.readDocument()
	}
	if err := d.readAction(); err != nil {
		return fmt.Errorf("the action on line %d is malformed: %w", d.lineNumber, err)
	}
	if d.action == "delete" {
		return d.refuseChange()
	}
	return nil
}

func (d *decoder) readAction() error {
	defer d.line.Reset()
	if d.line.Partial() {
		return fmt.Errorf("it is longer than %d bytes", maxAction)
	}
	line := transcode.Trim(d.line.Bytes())
	if len(line) == 0 {
		return nil
	}
	action, target, err := parseAction(line, d.defaults)
	if err != nil {
		return err
	}
	d.action = action
	d.line.Limit = d.maxEvent
	d.item = d.item[:0]
	if d.results.items.Len() > 0 {
		d.item = append(d.item, ',')
	}
	answered := target
	if answered.id == nil {
		answered.id = d.newID()
	}
	d.item = answered.appendItem(d.item, action)
	// Events with the same metadata share one copy of it in their batch.
	d.scratch = target.appendMetadata(d.scratch[:0], action)
	if !bytes.Equal(d.scratch, d.metadata) {
		d.metadata, d.scratch = d.scratch, d.metadata
		d.request.SetMetadata(d.metadata)
	}
	return nil
}

// newID returns an ID for the current action, as JSON that is valid until the next call. Clients expect one in each result.
func (d *decoder) newID() []byte {
	d.id = append(d.id[:0], '"')
	d.id = append(d.id, d.idPrefix...)
	d.id = strconv.AppendInt(d.id, int64(d.lineNumber), 10)
	d.id = append(d.id, '"')
	return d.id
}

var errNotObject = errors.New("the document is not a JSON object, or is nested too deeply")

func (d *decoder) readDocument() error {
	if d.action == "update" {
		return d.refuseChange()
	}
	if d.line.Partial() {
		return d.fail("illegal_argument_exception", fmt.Sprintf("the document is larger than max_event_size (%s)", sdk.Size(d.maxEvent)))
	}
	outcome, err := d.line.Deliver(d.request, func(line []byte) error {
		document := transcode.Trim(line)
		if !transcode.IsObject(document) {
			return errNotObject
		}
		d.line.Raw(document)
		return nil
	})
	switch {
	case outcome == transcode.NoRoom:
		return errNoRoom
	case err != nil:
		return d.fail("document_parsing_exception", err.Error())
	}
	return d.endItem(`,"status":201,"result":"created"}}`)
}

func (d *decoder) refuseChange() error {
	return d.fail("illegal_argument_exception", "this input stores nothing to "+d.action+": use index or create")
}

func (d *decoder) fail(kind, reason string) error {
	d.line.Reset()
	d.results.failed++
	return d.endItem(fmt.Sprintf(`,"status":400,"error":{"type":%q,"reason":%q}}}`, kind, reason))
}

func (d *decoder) endItem(result string) error {
	d.action = ""
	d.line.Limit = maxAction
	d.item = append(d.item, result...)
	if !utf8.Valid(d.item) { // it repeats the client's index and ID
		d.item = bytes.ToValidUTF8(d.item, []byte("\uFFFD"))
	}
	return d.request.Keep(&d.results.items, d.item)
}
