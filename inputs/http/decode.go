package http

import (
	"github.com/pipeline/pipeline/inputs/internal/codec"
	"github.com/pipeline/pipeline/inputs/internal/httpingest"
)

// decoder reads a body of lines or JSON.
type decoder struct {
	bodyType
	request  *httpingest.Request
	codec    *codec.Decoder
	reframer *reframer // nil if each line is a frame as it stands
	started  bool
}

func (b bodyType) newDecoder(r *httpingest.Request) httpingest.Decoder {
	return &decoder{bodyType: b, request: r, codec: r.NewCodec(b.format)}
}

func (d *decoder) Write(piece []byte) error {
	if !d.started && d.needsReframing(piece) {
		d.reframer = &reframer{out: d, joins: d.content == jsonValues, leads: d.format.LeadBytes()}
	}
	d.started = true
	if d.reframer != nil {
		d.reframer.write(piece)
	} else {
		d.write(piece)
	}
	return nil
}

func (d *decoder) needsReframing(start []byte) bool {
	if d.content == textLines || start[0] >= 0xFE || d.format.IsUTF16(start) {
		return false
	}
	// One short line needs no scan here: an array's elements are told apart when it is parsed.
	return !d.request.IsOneLine(d.format.MaxEventSize())
}

// write passes text to the codec. That takes less than all only if the request has failed.
func (d *decoder) write(text []byte) { d.codec.Decode(text) }

func (d *decoder) Finish() error {
	if d.reframer != nil {
		d.reframer.finish()
	}
	d.codec.Finish()
	return nil
}

func (d *decoder) Close(kept bool) {
	if kept {
		d.request.Report(d.codec.Problems())
	}
	d.codec.Close()
}
