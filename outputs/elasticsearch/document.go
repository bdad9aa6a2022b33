package elasticsearch

import (
	"cmp"
	"io"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/outputs/internal/encoder"
)

// writeDocument writes the line that follows the action's, if it has one. It returns the stream's first error.
func (l *actionLines) writeDocument(s *encoder.Stream, e *event.Event) error {
	var json encoder.Encoder
	switch l.current {
	case "delete":
		_, err := s.Write(nil)
		return err
	case "update":
		l.writeUpdate(s, e)
		return s.WriteByte('\n')
	}
	return json.EncodeLine(s, e)
}

func (l *actionLines) writeUpdate(s *encoder.Stream, e *event.Event) {
	var json encoder.Encoder
	write := func(text string) { _, _ = io.WriteString(s, text) } // the stream keeps the error
	quoted := func(text string) string { return string(event.Text(text).AppendJSON(nil)) }
	script := l.bulk.Script
	if script == nil {
		write(`{"doc":`)
		json.Encode(s, e)
	} else {
		write(`{"script":{` + quoted(script.Key) + `:` + quoted(script.Text))
		if script.Lang != "" {
			write(`,"lang":` + quoted(script.Lang))
		}
		write(`,"params":{` + quoted(script.Variable) + `:`)
		json.Encode(s, e)
		write(`}}`)
	}
	switch {
	case script != nil && script.Upsert:
		write(`,"scripted_upsert":true,"upsert":{}`)
	case script != nil && l.upsert:
		write(`,"upsert":`)
		json.Encode(s, e)
	case l.upsert:
		write(`,"doc_as_upsert":true`)
	case l.fallback.Exists():
		write(`,"upsert":` + string(l.fallback.AppendJSON(nil)))
	}
	write(`}`)
}

// renderUpsert returns the document to make if an update finds none. It is Missing unless it is an object.
func renderUpsert(t event.Template, e *event.Event) event.Value {
	if parsed := event.ParseJSON(t.AppendEscaped(nil, e, appendInJSON)); parsed.Kind() == event.Object {
		return parsed
	}
	return event.Value{}
}

// appendInJSON appends an event's text to JSON as part of the string that is open, or else as one value.
func appendInJSON(dst, text []byte) []byte {
	inString := false
	for i := 0; i < len(dst); i++ {
		switch dst[i] {
		case '\\':
			i++
		case '"':
			inString = !inString
		}
	}
	quoted := event.TextBytes(text).AppendJSON(nil)
	switch {
	case inString:
		return append(dst, quoted[1:len(quoted)-1]...)
	case event.ValueLength(text) == len(text):
		return append(dst, text...)
	}
	return append(dst, quoted...)
}

// streamParts are the members of an event's data_stream.
var streamParts = [...]string{"type", "dataset", "namespace"}

// nameStream puts the name of an event's data stream in l.text, and if it is to, in the event.
func (l *actionLines) nameStream(e *event.Event) {
	stream := l.bulk.DataStream
	root := event.PathOf("data_stream")
	if stream.Synced && e.Get(root).Kind() != event.Object {
		e.Remove(root)
	}
	l.text = l.text[:0]
	for i, name := range streamParts {
		path := root.Child(name)
		own := ""
		if v := e.Get(path); v.Kind() > event.Null {
			own = v.String()
		}
		part := stream.Parts[i]
		if stream.Routed {
			part = cmp.Or(own, part)
		}
		if stream.Synced && part != own {
			e.Set(path, event.Text(part))
		}
		if i > 0 {
			l.text = append(l.text, '-')
		}
		l.text = append(l.text, part...)
	}
}
