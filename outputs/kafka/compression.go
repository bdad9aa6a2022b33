package kafka

import (
	"bytes"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
)

func compression(name string) kgo.Opt {
	switch name {
	case "gzip":
		return kgo.ProducerBatchCompression(kgo.GzipCompression().WithLevel(gzip.BestSpeed))
	case "snappy":
		return kgo.ProducerBatchCompression(kgo.SnappyCompression())
	case "lz4":
		return kgo.WithCompressor(smallLZ4{})
	case "zstd":
		return kgo.ProducerBatchCompression(kgo.ZstdCompression().WithLevel(int(zstd.SpeedFastest)), kgo.NoCompression())
	}
	return kgo.ProducerBatchCompression(kgo.NoCompression())
}

// compressorCharge is about what a compressor's tables and window take.
func compressorCharge(name string) int {
	switch name {
	case "gzip", "zstd":
		return 1 << 20
	case "snappy", "lz4":
		return 256 << 10
	}
	return 0
}

// smallLZ4 writes blocks of 64 KiB, as the Java client does. franz-go's have 4 MiB, which the writer
// and every reader must then hold twice.
type smallLZ4 struct{}

var idleLZ4 = sync.Pool{New: func() any {
	w := lz4.NewWriter(nil)
	_ = w.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false)) // constants that it accepts
	return w
}}

func (smallLZ4) Compress(dst *bytes.Buffer, src []byte, _ ...kgo.CompressFlag) ([]byte, kgo.CompressionCodecType) {
	w := idleLZ4.Get().(*lz4.Writer)
	defer idleLZ4.Put(w)
	w.Reset(dst)
	if _, err := w.Write(src); err != nil || w.Close() != nil {
		return src, kgo.CodecNone
	}
	return dst.Bytes(), kgo.CodecLz4
}
