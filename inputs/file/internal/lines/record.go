package lines

import (
	"bytes"

	"github.com/pipeline/pipeline/core/event"
)

// record is a line of the file.
type record struct {
	text   []byte
	time   []byte
	end    int // in the window, after the delimiter
	stream Stream
	// partial says that the stream's next record goes on with the same line.
	partial bool
	// overlong says that the record itself goes on past the largest window.
	overlong bool
}

// record returns the record that starts at an index of the window. It reports false if that is unfinished.
func (c *cutter) record(at int) (r record, ok bool) {
	rest := c.Data[at:]
	length := index(rest, c.delimiter, c.Order)
	switch {
	case length >= 0:
		r.end = at + length + len(c.delimiter)
	case len(rest) > 0 && c.Final:
		length = len(rest)
		r.end = len(c.Data)
	case at == 0 && c.Full:
		length = (len(rest) - len(c.delimiter)) &^ 1 // a delimiter or a unit of UTF-16 may lie across the end
		r.end = length
		r.overlong = true
	default:
		return r, false
	}
	r.text = rest[:length]
	if c.format.container == Plain || at == c.position && c.cursor.Skipping[NoStream] {
		return r, true
	}
	line := bytes.TrimPrefix(r.text, []byte(utf8Mark))
	if c.format.container == CRI {
		r.parseCRI(line)
	} else {
		r.parseDocker(line)
	}
	return r, true
}

func streamNamed(name []byte) Stream {
	switch string(name) {
	case "stdout":
		return Stdout
	case "stderr":
		return Stderr
	}
	return NoStream
}

// parseCRI reads a line such as
//
//	2026-01-05T12:00:00.123456789Z stdout F the text
//
// where P in place of F marks a part, and a colon may bring more flags. Any other line is left as it is.
func (r *record) parseCRI(line []byte) {
	time, rest, _ := bytes.Cut(line, []byte(" "))
	name, rest, _ := bytes.Cut(rest, []byte(" "))
	flags, text, _ := bytes.Cut(rest, []byte(" "))
	flags = bytes.TrimSuffix(flags, []byte("\r"))
	stream := streamNamed(name)
	if stream == NoStream || len(flags) == 0 || flags[0] != 'P' && flags[0] != 'F' || len(flags) > 1 && flags[1] != ':' {
		return
	}
	r.text = text
	r.time = time
	r.stream = stream
	r.partial = flags[0] == 'P'
}

// parseDocker reads a line such as
//
//	{"log":"the text\n","stream":"stdout","time":"2026-01-05T12:00:00.123456789Z"}
//
// where a text without its newline is a part. Any other line is left as it is.
func (r *record) parseDocker(line []byte) {
	var log, name, time event.Value
	for key, value := range event.ParseJSON(line).Members() {
		switch string(key) {
		case "log":
			log = value
		case "stream":
			name = value
		case "time":
			time = value
		}
	}
	stream := streamNamed(name.Bytes())
	if log.Kind() != event.String || stream == NoStream {
		return
	}
	text, whole := bytes.CutSuffix(log.Bytes(), []byte("\n"))
	r.text = text
	r.time = time.Bytes()
	r.stream = stream
	r.partial = !whole
}
