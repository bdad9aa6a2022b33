package httpingest

import "errors"

// DecodeWhole takes the body of a protocol that needs it in one piece, such as protobuf, up to the limit
// of [Request.ReceiveWhole]. Its events are expected to take growth times its size.
//
// decode appends them to [Request.Room], and must not wait. It starts at from, which is 0 or what it
// returned earlier, and returns where it stopped for want of room. For an empty body it is not called.
//
// Events that fit in one batch are taken whole or not at all: if they outgrow theirs, they are discarded
// and decode starts again in a larger one. More than that are taken in parts, as those of a stream are.
func (r *Request) DecodeWhole(growth float64, decode func(body []byte, from int) (next int, err error)) error {
	size, err := r.ReceiveWhole()
	if err != nil || size == 0 {
		return err
	}
	var from, next int
	fill := func() error {
		return r.view(&r.text, 0, size, func(body []byte) (err error) {
			next, err = decode(body, from)
			return err
		})
	}
	expected := max(size, min(int(float64(size)*growth), r.largestBatch()))
	if fitted, err := r.takeWhole(expected, fill); fitted {
		return err
	}

	r.whole = true // so that Room does not wait while the body is in view
	for part := max(size, r.largestBatch()/4); ; from = next {
		if err := r.startBatch(part); err != nil {
			return err
		}
		if err := fill(); err != nil {
			return err
		}
		short, more := errors.AsType[*outgrown](r.err)
		if more && next == from {
			part = short.needed // one event is larger than a part
		}
		r.err = nil
		if err := r.emit(); err != nil || !more {
			return err
		}
	}
}

// Convert replaces the body, ahead of [Request.DecodeWhole], with another encoding of it that is no
// longer. convert appends that to dst, and must not wait. For an empty body it is not called.
func (r *Request) Convert(convert func(dst, body []byte) ([]byte, error)) error {
	size, err := r.ReceiveWhole()
	if err != nil || size == 0 {
		return err
	}
	// Only the batch's buffer is used. As nothing is taken yet, the request can still be refused.
	if err := r.startBatch(size); err != nil {
		return err
	}
	defer func() {
		r.batch.Free()
		r.batch = nil
		r.admitted = false
	}()
	var converted []byte
	err = r.view(&r.text, 0, size, func(body []byte) (err error) {
		converted, err = convert(r.batch.Buffer().Bytes()[:0], body)
		return err
	})
	if err != nil {
		return err
	}
	r.text.Reset()
	return r.spool(&r.text, converted)
}
