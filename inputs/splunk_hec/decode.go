package splunkhec

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"

	"github.com/pipeline/pipeline/inputs/internal/codec"
	"github.com/pipeline/pipeline/inputs/internal/httpingest"
	"github.com/pipeline/pipeline/inputs/internal/transcode"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// decoder reads a body of objects, or of raw lines.
type decoder struct {
	request  *httpingest.Request
	defaults envelope
	raw      bool

	record   transcode.Record
	cutter   transcode.Cutter
	inObject bool

	events    int    // taken so far
	invalid   *fault // of the event after those; the rest of the body is ignored
	truncated int
	full      bool // there was no room, and the request has failed
}

func (in *input) newDecoder(r *httpingest.Request, defaults envelope, raw bool) *decoder {
	record := transcode.NewRecord(in.NewFrame(), transcode.Writer{Limit: in.maxEventSize, Truncate: raw})
	return &decoder{request: r, defaults: defaults, raw: raw, record: record}
}

func (d *decoder) Write(piece []byte) error {
	for len(piece) > 0 && d.invalid == nil && !d.full {
		if d.raw {
			piece = d.readLine(piece)
		} else {
			piece = d.readObject(piece)
		}
	}
	return nil
}

func (d *decoder) Finish() error {
	switch {
	case d.invalid != nil, d.full:
	case d.raw && d.record.Size() > 0:
		d.deliver(d.writeLine)
	case d.inObject:
		d.invalid = badFormat("the body ends in the middle of it")
	}
	return nil
}

func (d *decoder) Close(kept bool) {
	d.record.Reset()
	if kept {
		d.request.Report(codec.Problems{Truncated: d.truncated})
	}
}

// readLine takes the first line in a piece, or the part of it that is there, and returns the rest.
func (d *decoder) readLine(piece []byte) []byte {
	line, rest, ended := bytes.Cut(piece, []byte{'\n'})
	if ended {
		d.record.End(line)
		d.deliver(d.writeLine)
	} else {
		d.record.Add(line)
	}
	return rest
}

// readObject is readLine for objects. They follow each other, or are the elements of an array.
func (d *decoder) readObject(piece []byte) []byte {
	if !d.inObject {
		piece = bytes.TrimLeft(piece, " \t\r\n[],\uFEFF")
		if len(piece) == 0 {
			return nil
		}
		if piece[0] != '{' {
			d.invalid = badFormat("it is not a JSON object; text goes to /services/collector/raw")
			return nil
		}
	}
	end := d.cutter.Cut(piece)
	d.inObject = end < 0
	if d.inObject {
		d.record.Add(piece)
		if d.record.Partial() {
			d.invalid = d.tooLarge()
		}
		return nil
	}
	d.record.End(piece[:end])
	d.deliver(d.writeObject)
	return piece[end:]
}

func (d *decoder) deliver(write func([]byte) error) {
	outcome, err := d.record.Deliver(d.request, write)
	switch invalid, isFault := errors.AsType[*fault](err); {
	case isFault:
		d.invalid = invalid
	case outcome == transcode.NoRoom:
		d.full = true
	case outcome == transcode.Oversized && !d.raw:
		d.invalid = d.tooLarge()
	case outcome == transcode.Oversized:
		d.truncated++
		d.events++
	case d.record.Len() > 0:
		d.events++
	}
}

func (d *decoder) writeLine(line []byte) error {
	if d.record.Partial() {
		d.record.Raw(line)
		return nil
	}
	line = bytes.TrimSuffix(bytes.TrimPrefix(line, []byte("\uFEFF")), []byte{'\r'})
	if len(line) == 0 {
		return nil
	}
	return d.defaults.write(&d.record.Writer, line)
}

func (d *decoder) writeObject(object []byte) error {
	if d.record.Partial() {
		return d.tooLarge()
	}
	e := d.defaults
	if err := e.read(object); err != nil {
		return err
	}
	return e.write(&d.record.Writer, nil)
}

func (d *decoder) tooLarge() *fault {
	const status = http.StatusRequestEntityTooLarge
	return &fault{status, status, http.StatusText(status), fmt.Sprintf("it is larger than max_event_size (%s)", sdk.Size(d.record.Limit))}
}
