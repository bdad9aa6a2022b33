package kafka

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"
)

// seal sets a batch's length and checksum.
func seal(batch []byte) []byte {
	binary.BigEndian.PutUint32(batch[lengthAt:], uint32(len(batch)-lengthEnd))
	binary.BigEndian.PutUint32(batch[magicAt+1:], crc32.Checksum(batch[attributesAt:], crc32.MakeTable(crc32.Castagnoli)))
	return batch
}

func encodeBatch(batch kmsg.RecordBatch, records ...kmsg.Record) []byte {
	for _, r := range records {
		r.Length = int32(len(r.AppendTo(nil)) - 1)
		batch.Records = r.AppendTo(batch.Records)
		batch.LastOffsetDelta = max(batch.LastOffsetDelta, r.OffsetDelta)
	}
	batch.Magic = 2
	batch.NumRecords = int32(len(records))
	return seal(batch.AppendTo(nil))
}

func encodeLegacy(message kmsg.MessageV1) []byte {
	message.Magic = 1
	raw := message.AppendTo(nil)
	binary.BigEndian.PutUint32(raw[lengthAt:], uint32(len(raw)-lengthEnd))
	binary.BigEndian.PutUint32(raw[lengthEnd:], crc32.ChecksumIEEE(raw[magicAt:]))
	return raw
}

// readAll returns each record as text.
func readAll(w *window, fetched kmsg.FetchResponseTopicPartition) (records []string, err error) {
	reader := batchReader{window: w, aborted: slices.Clone(fetched.AbortedTransactions)}
	for batch, rest := cutBatch(fetched.RecordBatches); batch != nil && err == nil; batch, rest = cutBatch(rest) {
		err = reader.read(batch, func(r *record) error {
			records = append(records, fmt.Sprintf("%d %d %q %q %q", r.offset, r.millis, r.key, r.value, r.headers))
			return nil
		})
	}
	return records, err
}

// drawLog returns the batches of old and new producers, and of transactions that interleave.
func drawLog(t *rapid.T) (fetched kmsg.FetchResponseTopicPartition) {
	text := rapid.SliceOfN(rapid.Byte(), 0, 5)
	openAt := map[int64]int64{} // each producer's transaction
	for i := range int64(rapid.IntRange(0, 12).Draw(t, "batches")) {
		batch := kmsg.RecordBatch{FirstOffset: 10 * i, FirstTimestamp: 1000, MaxTimestamp: 2000, ProducerID: rapid.Int64Range(0, 1).Draw(t, "producer")}
		var records []kmsg.Record
		for n := range int32(rapid.IntRange(0, 3).Draw(t, "records")) {
			records = append(records, kmsg.Record{
				OffsetDelta: 2 * n, TimestampDelta64: int64(n), Key: text.Draw(t, "key"), Value: text.Draw(t, "value"),
				Headers: slices.Repeat([]kmsg.Header{{Key: "h", Value: text.Draw(t, "header")}}, int(n)),
			})
		}
		first, open := openAt[batch.ProducerID]
		switch kind := rapid.SampledFrom([]string{"plain", "stamped", "legacy", "transaction", "abort", "commit"}).Draw(t, "kind"); {
		case kind == "legacy":
			inner := append(encodeLegacy(kmsg.MessageV1{Value: []byte("a")}), encodeLegacy(kmsg.MessageV1{Offset: 1, Key: []byte("b")})...)
			compressor, _ := kgo.DefaultCompressor(kgo.SnappyCompression())
			compressed, codec := compressor.Compress(new(bytes.Buffer), inner)
			fetched.RecordBatches = append(fetched.RecordBatches, encodeLegacy(kmsg.MessageV1{Offset: 10*i + 1, Attributes: int8(codec), Value: compressed})...)
			continue
		case kind == "stamped":
			batch.Attributes = appendTimeBit
		case kind == "transaction":
			batch.Attributes = transactionalBit
			if !open {
				openAt[batch.ProducerID] = batch.FirstOffset
			}
		case kind != "plain" && open:
			batch.Attributes = transactionalBit | controlBit
			records = []kmsg.Record{{Key: []byte{0, 0, 0, 1}}}
			delete(openAt, batch.ProducerID)
			if kind == "abort" {
				records[0].Key[3] = 0
				aborted := kmsg.FetchResponseTopicPartitionAbortedTransaction{ProducerID: batch.ProducerID, FirstOffset: first}
				fetched.AbortedTransactions = slices.Insert(fetched.AbortedTransactions, 0, aborted)
			}
		}
		fetched.RecordBatches = append(fetched.RecordBatches, encodeBatch(batch, records...)...)
	}
	fetched.RecordBatches = fetched.RecordBatches[:max(len(fetched.RecordBatches)-rapid.IntRange(0, 80).Draw(t, "cut"), 0)]
	return fetched
}

func TestBatchesAreReadAsTheClientsOwnDecoderReadsThem(t *testing.T) {
	w := windowOf(t, 1<<20)
	rapid.Check(t, func(t *rapid.T) {
		fetched := drawLog(t)
		got, err := readAll(w, fetched)
		decoded, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{IsolationLevel: kgo.ReadCommitted()}, &fetched, kgo.DefaultDecompressor(), nil)
		var want []string
		for _, r := range decoded.Records {
			want = append(want, fmt.Sprintf("%d %d %q %q %q", r.Offset, r.Timestamp.UnixMilli(), r.Key, r.Value, r.Headers))
		}
		if err != nil || decoded.Err != nil || !slices.Equal(got, want) || w.used != cap(w.buffer) {
			t.Fatalf("got  %s, %v\nwant %s, %v", got, err, want, decoded.Err)
		}
	})
}

func TestADamagedBatchIsAnError(t *testing.T) {
	whole := func() []byte { return encodeBatch(kmsg.RecordBatch{}, kmsg.Record{Value: []byte("value")}) }
	flipped, short := whole(), whole()
	flipped[len(flipped)-2]++
	for name, batch := range map[string][]byte{
		"a flipped bit":    flipped,
		"a short record":   seal(short[:len(short)-2]),
		"an unknown codec": encodeBatch(kmsg.RecordBatch{Attributes: 7}, kmsg.Record{}),
	} {
		if _, err := readAll(windowOf(t, 1<<20), kmsg.FetchResponseTopicPartition{RecordBatches: batch}); !errors.Is(err, errDamaged) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func FuzzReadBatch(f *testing.F) {
	f.Add(encodeBatch(kmsg.RecordBatch{}, kmsg.Record{Value: []byte("value"), Headers: []kmsg.Header{{Key: "h"}}}))
	w := windowOf(f, 64<<10)
	f.Fuzz(func(t *testing.T, batch []byte) {
		if len(batch) >= recordsAt {
			batch = seal(bytes.Clone(batch))
		}
		_, err := readAll(w, kmsg.FetchResponseTopicPartition{RecordBatches: batch})
		if err != nil && !errors.Is(err, errDamaged) && !errors.Is(err, errBatchTooLarge) {
			t.Errorf("got %v, which the consumer would not report", err)
		}
	})
}
