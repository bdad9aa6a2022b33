package kafka

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/pipeline/pipeline/core/accounting"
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

func TestTinyRecordsAndHeadersTakeNoMemoryBeyondTheirBytes(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t, 1)
	for i, codec := range []string{"none", "zstd"} {
		records := numbered(i*20_000, (i+1)*20_000, 1, 1)
		records[0].Headers = make([]kgo.RecordHeader, 50_000)
		for _, record := range records {
			record.Timestamp = time.Unix(1e9, 0) // or a slow producer's longer time deltas would outgrow the budget
		}
		c.Produce(records, kgo.ProducerBatchCompression(codecs[codec]))
	}
	wantNumbered(t, join(t, c, logs, 1<<20).Await(40_000), 0, 40_000, 1)
}

func TestABatchThatCannotFitStopsItsPartitionAloneAndSaysSo(t *testing.T) {
	t.Parallel()
	for codec, count := range map[string]int{"zstd": 90, "none": 300} { // too large to inflate, and to fetch
		t.Run(codec, func(t *testing.T) {
			t.Parallel()
			c := kafkatest.Start(t, 2, kfake.BrokerConfigs(map[string]string{"message.max.bytes": "8000000"}))
			c.Produce(numbered(0, count, 1, 10_000), kgo.ProducerBatchCompression(codecs[codec]), kgo.ProducerBatchMaxBytes(4<<20))
			m := join(t, c, logs, 1<<20)
			m.log.Await("does not fit in the inputs budget")
			c.Produce([]*kgo.Record{{Partition: 1, Value: []byte("healthy")}})
			await(t, "the healthy record is committed", func() bool { return committed(c) > 0 })
			if got := m.metric("kafka_partition_blocked"); got != "map[partition:0 reason:batch_too_large topic:logs] 1" {
				t.Errorf("the blocked partitions are %q", got)
			}
			m.Stop()
			if len(m.Await(1)) != 1 || committed(c) != 1 {
				t.Fatalf("got %d events, and %d records are committed", len(m.Await(1)), committed(c))
			}
			wantNumbered(t, join(t, c, logs, 16<<20).Await(count), 0, count, 1)
		})
	}
}

func TestALargeBatchLeavesRoomForConnectionsAlthoughRecordsKeepComing(t *testing.T) {
	t.Parallel()
	const small, records, connection = 4 << 20, 170, 256 << 10
	c := kafkatest.Start(t, 1)
	c.Produce(numbered(0, records, 1, 10_000), kgo.ProducerBatchCompression(codecs["zstd"]), kgo.ProducerBatchMaxBytes(4<<20))
	m := join(t, c, logs, small)
	m.Await(records)
	await(t, "a connection fits", func() bool {
		c.Produce(numbered(0, 1, 1, 10))
		return m.Account.Reserve(connection, accounting.Pinned) == nil
	})
	m.Account.Release(connection, accounting.Pinned)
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

// windowOf returns a window that can come to hold so many bytes.
func windowOf(t testing.TB, limit int) *window {
	w := openWindow(accounting.NewPool(nil).NewBudget(2*int64(limit), accounting.Watermarks{}).Open("test"))
	t.Cleanup(w.close)
	return w
}

func TestEveryFramingInflatesWithinItsLimitOrIsRefused(t *testing.T) {
	noise := make([]byte, 70<<10)
	_, _ = rand.Read(noise)
	text := append(noise, bytes.Repeat([]byte("a line of a log\n"), 20_000)...)
	for i, s := range samples(text) {
		if got, err := windowOf(t, len(text)+len(s.compressed)+2*leastFetch).inflate(s.compressed, s.codec); err != nil || !bytes.Equal(got, text) {
			t.Errorf("sample %d, codec %d: got %d bytes of %d: %v", i, s.codec, len(got), len(text), err)
		}
		for _, limit := range []int{0, 100, len(text) - 1} {
			if _, err := windowOf(t, limit).inflate(s.compressed, s.codec); !errors.Is(err, errBatchTooLarge) {
				t.Errorf("sample %d, codec %d, limit %d: got %v", i, s.codec, limit, err)
			}
		}
		if _, err := windowOf(t, 8<<20).inflate(s.compressed[:len(s.compressed)/2], s.codec); !errors.Is(err, errDamaged) {
			t.Errorf("half of sample %d, codec %d: got %v", i, s.codec, err)
		}
	}
}

func FuzzInflate(f *testing.F) {
	for _, s := range samples(bytes.Repeat([]byte("\x08line"), 50)) {
		f.Add(s.compressed, int8(s.codec))
	}
	const limit = 16 << 10
	w := windowOf(f, limit)
	f.Fuzz(func(t *testing.T, compressed []byte, codec int8) {
		out, _ := w.inflate(compressed, kgo.CompressionCodecType(codec))
		if len(out) > max(limit, len(compressed)) || w.used > limit {
			t.Errorf("got %d bytes, in a window that holds %d", len(out), w.used)
		}
	})
}
