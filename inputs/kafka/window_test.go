package kafka

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/pipeline/pipeline/internal/transport/kafkaclient/kafkatest"
)

var codecs = map[string]kgo.CompressionCodec{
	"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
	"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

func TestABacklogManyTimesTheBudgetPassesInOrderInEveryCodec(t *testing.T) {
	t.Parallel()
	for name, codec := range codecs {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := kafkatest.Start(t, 4, kfake.NumBrokers(2))
			// Records that hardly compress raise the fetch size, and those that follow overflow it.
			noise := numbered(0, 200, 4, 1)
			for _, r := range noise {
				r.Key = make([]byte, 1000)
				_, _ = rand.Read(r.Key)
			}
			c.Produce(noise, kgo.ProducerBatchCompression(codec), kgo.ProducerBatchMaxBytes(4<<10))
			c.Produce(numbered(200, 2000, 4, 2000), kgo.ProducerBatchCompression(codec), kgo.ProducerBatchMaxBytes(64<<10))
			m := join(t, c, logs, 1<<20)
			wantNumbered(t, m.Await(2000), 0, 2000, 4)
			if strings.Contains(m.log.String(), "level=WARN msg=\"a batch") {
				t.Error("a batch that fits was reported as too large")
			}
		})
	}
}

func TestALargeBudgetFetchesFromSeveralBrokersAtOnceAndKeepsOrder(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t, 6, kfake.NumBrokers(3))
	c.Produce(numbered(0, 6000, 6, 500), kgo.ProducerBatchMaxBytes(16<<10))
	m := join(t, c, logs, 64<<20)
	m.Await(100)
	c.Produce(numbered(6000, 12_000, 6, 500), kgo.ProducerBatchMaxBytes(16<<10))
	wantNumbered(t, m.Await(12_000), 0, 12_000, 6)
}

func TestUnderPressureFetchingStopsAndTheMemberStaysInItsGroup(t *testing.T) {
	t.Parallel()
	const small = 1 << 20
	c := kafkatest.Start(t, 2)
	m := join(t, c, logs, small)
	await(t, "it has its partitions", func() bool { _, partitions := m.lag(); return partitions == 2 })
	m.Stall()
	c.Produce(numbered(0, 2000, 2, 2000), kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.ProducerBatchMaxBytes(64<<10))
	await(t, "it pauses", func() bool { return m.Account.Usage().Paused })
	await(t, "the lag shows", func() bool { records, _ := m.lag(); return records == 2000 })

	count := func(key kmsg.Key) *kfake.FaultHandle {
		return c.Fault(kfake.Fault{Keys: []kmsg.Key{key}, Observe: true, Count: -1})
	}
	fetches, joins, heartbeats := count(kmsg.Fetch), count(kmsg.JoinGroup), count(kmsg.Heartbeat)
	await(t, "three heartbeats have passed", func() bool { return heartbeats.Hits() >= 3 })
	if usage := m.Account.Usage(); fetches.Hits() > 1 || joins.Hits() > 0 || usage.Used > small || usage.Pinned == 0 {
		t.Errorf("while paused: %d fetches, %d joins, %+v", fetches.Hits(), joins.Hits(), usage)
	}
	m.Resume()
	wantNumbered(t, m.Await(2000), 0, 2000, 2)
}

func TestABatchThatCannotFitStopsItsPartitionAlone(t *testing.T) {
	t.Parallel()
	manyHeaders := func() []*kgo.Record {
		return []*kgo.Record{{Value: []byte("0"), Headers: make([]kgo.RecordHeader, 50_000)}}
	}
	for name, batch := range map[string]struct {
		records []*kgo.Record
		codec   string
	}{
		"long records":               {numbered(0, 90, 1, 10_000), "zstd"},
		"many records":               {numbered(0, 20_000, 1, 1), "zstd"},
		"many records, uncompressed": {numbered(0, 20_000, 1, 1), "none"},
		"many headers":               {manyHeaders(), "zstd"},
		"many headers, uncompressed": {manyHeaders(), "none"},
	} {
		c, records := kafkatest.Start(t, 2), batch.records
		c.Produce(records, kgo.ProducerBatchCompression(codecs[batch.codec]))
		m := join(t, c, logs, 1<<20)
		m.log.Await("does not fit in the inputs budget")
		c.Produce([]*kgo.Record{{Partition: 1, Value: []byte("healthy")}})
		await(t, "the healthy record is committed", func() bool { return committed(c) > 0 })
		m.Stop()
		if len(m.Await(1)) != 1 || committed(c) != 1 {
			t.Fatalf("%s: got %d events, and %d records are committed", name, len(m.Await(1)), committed(c))
		}
		wantNumbered(t, join(t, c, logs, 16<<20).Await(len(records)), 0, len(records), 1)
	}
}

func TestAResponseThatCannotFitIsExplained(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t, 1, kfake.BrokerConfigs(map[string]string{"message.max.bytes": "8000000"}))
	c.Produce([]*kgo.Record{{Value: make([]byte, 3<<20)}}, kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(4<<20))
	join(t, c, logs, 1<<20).log.Await("does not fit in the inputs budget")
}

type sample struct {
	codec      kgo.CompressionCodecType
	compressed []byte
}

// samples returns text in each framing that clients use.
func samples(text []byte) (all []sample) {
	for _, codec := range codecs {
		if compressor, _ := kgo.DefaultCompressor(codec); compressor != nil {
			compressed, used := compressor.Compress(new(bytes.Buffer), text)
			all = append(all, sample{used, compressed})
		}
	}
	framed := []byte("\x82SNAPPY\x00\x00\x00\x00\x01\x00\x00\x00\x01")
	for _, half := range [][]byte{text[:len(text)/2], text[len(text)/2:]} {
		block := s2.EncodeSnappy(nil, half)
		framed = append(binary.BigEndian.AppendUint32(framed, uint32(len(block))), block...)
	}
	var summed, streamed bytes.Buffer
	l := lz4.NewWriter(&summed)
	_ = l.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.BlockChecksumOption(true), lz4.SizeOption(uint64(len(text))))
	_, _ = l.Write(text)
	z, _ := zstd.NewWriter(&streamed, zstd.WithWindowSize(4<<20), zstd.WithEncoderConcurrency(1))
	_, _ = z.Write(text)
	_, _, _ = z.Flush(), z.Close(), l.Close()
	return append(all, sample{kgo.CodecSnappy, framed}, sample{kgo.CodecLz4, summed.Bytes()}, sample{kgo.CodecZstd, streamed.Bytes()})
}

func always(int) bool { return true }

func TestEveryFramingInflatesWithinItsLimitOrIsRefused(t *testing.T) {
	noise := make([]byte, 70<<10)
	_, _ = rand.Read(noise)
	text := append(noise, bytes.Repeat([]byte("a line of a log\n"), 20_000)...)
	for i, s := range samples(text) {
		if got, err := new(inflater).inflate(s.compressed, s.codec, len(text)+64, always); err != nil || !bytes.Equal(got, text) {
			t.Errorf("sample %d, codec %d: got %d bytes of %d: %v", i, s.codec, len(got), len(text), err)
		}
		for _, limit := range []int{0, 100, len(text) - 1} {
			if _, err := new(inflater).inflate(s.compressed, s.codec, limit, always); !errors.Is(err, errNoRoom) {
				t.Errorf("sample %d, codec %d, limit %d: got %v", i, s.codec, limit, err)
			}
		}
		if _, err := new(inflater).inflate(s.compressed[:len(s.compressed)/2], s.codec, 8<<20, always); err == nil || errors.Is(err, errNoRoom) {
			t.Errorf("half of sample %d, codec %d: got %v", i, s.codec, err)
		}
	}
}

func FuzzInflate(f *testing.F) {
	for _, s := range samples(bytes.Repeat([]byte("\x08line"), 50)) {
		f.Add(s.compressed, int8(s.codec))
	}
	var shared inflater
	f.Fuzz(func(t *testing.T, compressed []byte, codec int8) {
		const limit = 16 << 10
		out, _ := shared.inflate(compressed, kgo.CompressionCodecType(codec), limit, always)
		if len(out) > limit || viewCost(out) > recordCharge*len(out) {
			t.Errorf("got %d bytes, and views of %d", len(out), viewCost(out))
		}
	})
}
