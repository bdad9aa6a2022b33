package http

import (
	"bytes"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/inputs/internal/codec"
	"github.com/pipeline/pipeline/inputs/internal/httpingest"
	"github.com/pipeline/pipeline/internal/compat"
	"github.com/pipeline/pipeline/internal/transport/httpserver"
)

// largeJSON is the size past which a body of JSON is cut between its values. A smaller one stays one line,
// and a worker turns that into events.
const largeJSON = 256 << 10

// SetFraming is for a Logstash config.
func (s *settings) SetFraming(framing compat.Framing) { s.framing = framing }

// SetEndpoint is for a Logstash config.
func (s *settings) SetEndpoint(endpoint compat.Endpoint) { s.endpoint = &endpoint }

// serveVerbatim answers a request as a [compat.Endpoint].
func (in *input) serveVerbatim(w http.ResponseWriter, message *http.Request, conn *httpserver.Conn) {
	refusal := in.Ingest(message, conn, func(r *httpingest.Request) error { return in.takeVerbatim(r, message) })
	if refusal != nil {
		conn.Refuse(w, refusal)
		return
	}
	w.WriteHeader(in.settings.endpoint.Status)
	_, _ = w.Write(okBody) // 204 takes none, and a sender that misses it sends again
}

func (in *input) takeVerbatim(r *httpingest.Request, message *http.Request) error {
	media, parameters, _ := strings.Cut(message.Header.Get("Content-Type"), ";")
	media = strings.ToLower(strings.TrimSpace(media))
	framing, own := in.settings.endpoint.Framings[media]
	if !own {
		framing = in.settings.framing
	}
	format := in.lines
	if name := charsetIn(parameters); name != "" {
		if named, known := format.InCharset(name); known {
			format = named
		}
	}
	size := message.ContentLength
	if message.Header.Get("Content-Encoding") != "" {
		size = -1
	}
	metadata := in.describe(message, media)

	r.SetMetadata(metadata)
	empty := true
	err := r.Decode(func(r *httpingest.Request) httpingest.Decoder {
		empty = false
		return &verbatimDecoder{request: r, format: format, framing: framing, metadata: metadata, size: size}
	})
	if err == nil && empty {
		return r.EmitEmpty()
	}
	return err
}

// describe returns the member "request" of "@metadata".
func (in *input) describe(message *http.Request, media string) []byte {
	m := event.Text(message.Method).AppendJSON([]byte(`"request":{"method":`))
	m = event.Text(message.RequestURI).AppendJSON(append(m, `,"target":`...))
	m = event.Text(message.Proto).AppendJSON(append(m, `,"protocol":`...))
	m = event.Text(message.Host).AppendJSON(append(m, `,"host":`...))
	m = event.Text(media).AppendJSON(append(m, `,"type":`...))
	m = append(m, `,"headers":{`...)
	for _, name := range slices.Sorted(maps.Keys(message.Header)) {
		if name == "Authorization" && in.settings.Auth != nil {
			continue
		}
		m = append(event.Text(strings.ToLower(name)).AppendJSON(m), ':')
		m = append(event.Text(message.Header.Get(name)).AppendJSON(m), ',')
	}
	return append(bytes.TrimSuffix(m, []byte(",")), "}}"...)
}

// verbatimDecoder reads one body. How it does so depends on the first bytes.
type verbatimDecoder struct {
	request  *httpingest.Request
	format   *codec.Format
	framing  compat.Framing
	metadata []byte
	size     int64 // of the body, or -1 if that is not known

	*decoder // nil until the first bytes
}

func (d *verbatimDecoder) Write(piece []byte) error {
	if d.decoder == nil {
		d.begin(piece)
	}
	return d.decoder.Write(piece)
}

func (d *verbatimDecoder) begin(start []byte) {
	mayBeLarge := d.size > largeJSON || d.size < 0 && bytes.HasPrefix(bytes.TrimSpace(start), bracket)
	split := d.framing.JSON && d.framing.Delimiter == "" && mayBeLarge && !d.format.IsUTF16(start)
	if split {
		d.framing.Delimiter = "\n"
		d.metadata = append(slices.Clip(d.metadata), `,"split":true`...)
	}
	d.request.SetMetadata(d.metadata)
	d.decoder = &decoder{request: d.request, codec: d.request.NewCodec(d.format.WithFraming(d.framing)), started: true}
	if split {
		d.reframer = &reframer{out: d.decoder, joins: true, leads: d.format.LeadBytes()}
	}
}

func (d *verbatimDecoder) Finish() error {
	if d.decoder == nil {
		return nil
	}
	return d.decoder.Finish()
}

func (d *verbatimDecoder) Close(kept bool) {
	if d.decoder != nil {
		d.decoder.Close(kept)
	}
}
