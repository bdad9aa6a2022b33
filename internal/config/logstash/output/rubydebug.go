package output

import (
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/lang/field"
)

// rubydebug is the codec that prints an event as a Ruby hash, with its arrows in line.
type rubydebug struct{ metadata bool }

const (
	rubyIndent = 4
	// mostPadding keeps one very long key from being paid for on every other line.
	mostPadding = 256
)

func (c rubydebug) write(w io.Writer, e *event.Event) {
	p := rubyPrinter{w: w}
	fields := e.Get(event.Path{})
	var metadata event.Value
	if c.metadata {
		metadata = e.Get(event.PathOf("@metadata"))
	}
	p.hash(0, func(yield func([]byte, event.Value) bool) {
		fields.Members()(yield)
		if metadata.JSONSize() > len("{}") && metadata.Exists() {
			yield([]byte("@metadata"), metadata)
		}
	})
}

type rubyPrinter struct {
	w       io.Writer // it keeps its first error
	scratch []byte
}

func (p *rubyPrinter) text(text string) { _, _ = io.WriteString(p.w, text) }

func (p *rubyPrinter) newline(separator string, indent int) {
	p.text(separator + "\n" + strings.Repeat(" ", min(indent, mostPadding)))
}

func (p *rubyPrinter) value(indent int, v event.Value) {
	switch v.Kind() {
	case event.Null:
		p.text("nil")
	case event.String:
		p.quoted(v.Bytes())
	case event.Object:
		p.hash(indent, v.Members())
	case event.Array:
		p.list(indent, v)
	default:
		_, _ = p.w.Write(v.Bytes())
	}
}

func (p *rubyPrinter) hash(indent int, members iter.Seq2[[]byte, event.Value]) {
	widest := -1
	for key := range members {
		widest = max(widest, utf8.RuneCount(key))
	}
	if widest < 0 {
		p.text("{}")
		return
	}
	separator := "{"
	for key, v := range members {
		p.newline(separator, indent+rubyIndent+widest-utf8.RuneCount(key))
		p.quoted(key)
		p.text(" => ")
		if indent == 0 && string(key) == "@timestamp" {
			_, _ = p.w.Write(v.Bytes())
		} else {
			p.value(indent+rubyIndent, v)
		}
		separator = ","
	}
	p.newline("", indent)
	p.text("}")
}

func (p *rubyPrinter) list(indent int, list event.Value) {
	length := field.Len(list)
	if length == 0 {
		p.text("[]")
		return
	}
	width := len(strconv.Itoa(length - 1))
	separator := "["
	i := 0
	for v := range list.Elements() {
		p.newline(separator, indent+rubyIndent)
		p.text(fmt.Sprintf("[%*d] ", width, i))
		p.value(indent+rubyIndent, v)
		separator = ","
		i++
	}
	p.newline("", indent)
	p.text("]")
}

// quoted writes text in pieces, so that a large field needs no copy of its size.
func (p *rubyPrinter) quoted(text []byte) {
	const pieceSize = 4 << 10
	p.text(`"`)
	for len(text) > 0 {
		end := min(len(text), pieceSize)
		for end < min(len(text), pieceSize+utf8.UTFMax) && !utf8.RuneStart(text[end]) {
			end++
		}
		p.scratch = field.AppendEscaped(p.scratch[:0], text[:end])
		_, _ = p.w.Write(p.scratch)
		text = text[end:]
	}
	p.text(`"`)
}
