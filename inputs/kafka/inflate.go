package kafka

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
)

var (
	errNoRoom     = errors.New("no memory to decompress the batch")
	errBadFraming = errors.New("its compressed blocks are not whole")
)

// inflater decompresses batches straight into a buffer whose size was granted beforehand. The client's
// own decompressor has one fixed limit, and takes what it needs up to that.
type inflater struct {
	gzip gzip.Reader
	zstd *zstd.Decoder
}

// into fails with errNoRoom if dst's capacity is too small.
func (f *inflater) into(dst, src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	switch codec {
	case kgo.CodecGzip:
		return f.inflateGzip(dst, src)
	case kgo.CodecSnappy:
		return inflateSnappy(dst, src)
	case kgo.CodecLz4:
		return inflateLZ4(dst, src)
	case kgo.CodecZstd:
		return f.inflateZstd(dst, src)
	}
	return nil, fmt.Errorf("compression codec %d is unknown", codec)
}

func (f *inflater) inflateGzip(dst, src []byte) ([]byte, error) {
	defer func() { _ = f.gzip.Reset(bytes.NewReader(nil)) }() // lets go of the response
	err := f.gzip.Reset(bytes.NewReader(src))
	for err == nil {
		if len(dst) == cap(dst) {
			return nil, errNoRoom
		}
		var n int
		n, err = f.gzip.Read(dst[len(dst):cap(dst)])
		dst = dst[:len(dst)+n]
	}
	if !errors.Is(err, io.EOF) {
		return nil, err
	}
	return dst, nil
}

func (f *inflater) inflateZstd(dst, src []byte) (out []byte, err error) {
	if f.zstd == nil {
		f.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecodeAllCapLimit(true))
		if err != nil {
			return nil, err
		}
	}
	// A block that does not fit can fail as if it were damaged, or grow the buffer.
	const largestBlock = 128 << 10
	out, err = f.zstd.DecodeAll(src, dst)
	if free := cap(dst) - len(out); free < 0 || err != nil && free < largestBlock || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return nil, errNoRoom
	}
	return out, err
}

// inflateSnappy reads one bare block, or the Java client's framing: a header of 16 bytes, then blocks
// that each follow their big-endian length.
func inflateSnappy(dst, src []byte) ([]byte, error) {
	const magic, headerSize = "\x82SNAPPY\x00", 16
	if len(src) < headerSize || string(src[:len(magic)]) != magic {
		return appendSnappyBlock(dst, src)
	}
	for src = src[headerSize:]; len(src) > 0; {
		if len(src) < 4 || int64(binary.BigEndian.Uint32(src)) > int64(len(src)-4) {
			return nil, errBadFraming
		}
		end := 4 + int(binary.BigEndian.Uint32(src))
		var err error
		if dst, err = appendSnappyBlock(dst, src[4:end]); err != nil {
			return nil, err
		}
		src = src[end:]
	}
	return dst, nil
}

func appendSnappyBlock(dst, block []byte) ([]byte, error) {
	n, err := s2.DecodedLen(block)
	if err != nil {
		return nil, err
	}
	if n > cap(dst)-len(dst) {
		return nil, errNoRoom
	}
	_, err = s2.Decode(dst[len(dst):len(dst)+n], block)
	return dst[:len(dst)+n], err
}

// inflateLZ4 reads one frame. The library's reader would hold two blocks of up to 4 MiB beside dst.
// The frame's checksums are passed over, since the batch's own covers the same bytes.
func inflateLZ4(dst, src []byte) ([]byte, error) {
	const (
		magic      = "\x04\x22\x4d\x18"
		headerSize = 7
		// The header's flags.
		independent = 0x20
		summed      = 0x10
		withSize    = 0x08
		// stored, in a block's length, marks a block that is not compressed.
		stored = 1 << 31
	)
	if len(src) < headerSize || string(src[:len(magic)]) != magic {
		return nil, errBadFraming
	}
	flags := src[4]
	largestBlock := 1 << (8 + 2*(src[5]>>4&7))
	at := headerSize
	if flags&withSize != 0 {
		at += 8
	}
	for at+4 <= len(src) {
		word := binary.LittleEndian.Uint32(src[at:])
		length, free := int(word&^stored), dst[len(dst):cap(dst)]
		at += 4
		if word == 0 {
			return dst, nil
		} else if length > len(src)-at {
			break
		}
		var history []byte
		if flags&independent == 0 {
			history = dst
		}
		n, err := length, error(nil)
		if word&stored == 0 {
			n, err = lz4.UncompressBlockWithDict(src[at:at+length], free, history)
		} else if copy(free, src[at:at+length]) < length {
			return nil, errNoRoom
		}
		switch { // the library has one error for both
		case err != nil && len(free) < largestBlock:
			return nil, errNoRoom
		case err != nil:
			return nil, errBadFraming
		}
		dst = dst[:len(dst)+n]
		at += length
		if flags&summed != 0 {
			at += 4
		}
	}
	return nil, errBadFraming
}
