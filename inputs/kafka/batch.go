package kafka

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Positions in a batch. The messages of Kafka before 0.11 share those up to the magic byte.
const (
	lengthAt     = 8
	lengthEnd    = 12
	magicAt      = 16
	attributesAt = 21
	lastDeltaAt  = 23
	recordsAt    = 61
)

// The bits of a batch's attributes.
const (
	codecBits        = 0x07
	appendTimeBit    = 0x08
	transactionalBit = 0x10
	controlBit       = 0x20
)

var errDamaged = errors.New("the batch is damaged")

// rawBatch is one whole batch as a broker sent it.
type rawBatch []byte

// cutBatch returns the first batch of data, or nil. A broker may cut a response's last batch short.
func cutBatch(data []byte) (batch rawBatch, rest []byte) {
	if len(data) <= magicAt {
		return nil, nil
	}
	size := lengthEnd + int64(binary.BigEndian.Uint32(data[lengthAt:]))
	if size <= magicAt || size > int64(len(data)) {
		return nil, nil
	}
	return data[:size], data[size:]
}

func (b rawBatch) legacy() bool { return b[magicAt] < 2 }

// end returns the position after the batch, which holds even if compaction has removed its last record.
func (b rawBatch) end() kgo.EpochOffset {
	offset := int64(binary.BigEndian.Uint64(b))
	if b.legacy() || len(b) < recordsAt {
		return kgo.EpochOffset{Epoch: -1, Offset: offset + 1}
	}
	return kgo.EpochOffset{
		Epoch:  int32(binary.BigEndian.Uint32(b[lengthEnd:])),
		Offset: offset + int64(binary.BigEndian.Uint32(b[lastDeltaAt:])) + 1,
	}
}

// record is a view of one record, valid until the next is read.
type record struct {
	offset     int64
	epoch      int32
	millis     int64
	key, value []byte
	headers    []kgo.RecordHeader // incomplete if labelBytes is above maxLabelBytes
	labelBytes int                // about what the key and the headers take as JSON
}

func (r *record) setKey(key []byte) {
	r.key = key
	r.labelBytes = len(key)
	r.headers = r.headers[:0]
}

// batchReader reads the batches that one fetch brought for one partition, a record at a time.
type batchReader struct {
	window *window
	// aborted lists the transactions whose abort markers are still to come.
	aborted []kmsg.FetchResponseTopicPartitionAbortedTransaction
	record  record
}

// read calls visit for each of a batch's records, unless they are aborted or a transaction's marker.
func (r *batchReader) read(raw rawBatch, visit func(*record) error) error {
	defer r.forget()
	if raw.legacy() {
		return r.readLegacy(raw, visit)
	}
	var batch kmsg.RecordBatch
	switch {
	case raw[magicAt] != 2:
		return fmt.Errorf("%w, or its format %d is new", errDamaged, raw[magicAt])
	case batch.ReadFrom(raw) != nil:
		return fmt.Errorf("%w: it has no whole header", errDamaged)
	case uint32(batch.CRC) != crc32.Checksum(raw[attributesAt:], crc32.MakeTable(crc32.Castagnoli)):
		return fmt.Errorf("%w: its checksum is wrong", errDamaged)
	}
	aborted := r.abortedIndex(&batch)
	switch {
	case aborted < 0 && batch.Attributes&controlBit == 0:
	case aborted >= 0 && batch.Attributes&controlBit != 0:
		r.aborted = slices.Delete(r.aborted, aborted, aborted+1) // this is the marker that ends it
		return nil
	default:
		return nil
	}
	records, err := r.window.inflate(batch.Records, kgo.CompressionCodecType(batch.Attributes&codecBits))
	if err != nil {
		return err
	}
	all := kbin.Reader{Src: records}
	for range batch.NumRecords {
		if !r.parse(&batch, all.VarintBytes()) {
			return fmt.Errorf("%w: it lacks some of its %d records", errDamaged, batch.NumRecords)
		}
		if err := visit(&r.record); err != nil {
			return err
		}
	}
	return nil
}

// forget drops the last record's views, which would keep a whole response from being collected.
func (r *batchReader) forget() {
	headers := r.record.headers
	clear(headers[:cap(headers)])
	r.record = record{headers: headers}
}

// abortedIndex returns the aborted transaction that a batch belongs to, or -1.
func (r *batchReader) abortedIndex(batch *kmsg.RecordBatch) int {
	if batch.Attributes&transactionalBit == 0 {
		return -1
	}
	return slices.IndexFunc(r.aborted, func(t kmsg.FetchResponseTopicPartitionAbortedTransaction) bool {
		return t.ProducerID == batch.ProducerID && t.FirstOffset <= batch.FirstOffset
	})
}

func (r *batchReader) parse(batch *kmsg.RecordBatch, data []byte) bool {
	in, out := kbin.Reader{Src: data}, &r.record
	in.Int8() // attributes, of which there are none
	out.millis = batch.FirstTimestamp + in.Varlong()
	if batch.Attributes&appendTimeBit != 0 {
		out.millis = batch.MaxTimestamp
	}
	out.offset = batch.FirstOffset + int64(in.Varint())
	out.epoch = batch.PartitionLeaderEpoch
	out.setKey(in.VarintBytes())
	out.value = in.VarintBytes()
	for range in.VarintArrayLen() {
		header := kgo.RecordHeader{Key: in.UnsafeVarintString(), Value: in.VarintBytes()}
		out.labelBytes += len(header.Key) + len(header.Value) + len(`"":"",`)
		if out.labelBytes <= maxLabelBytes {
			out.headers = append(out.headers, header)
		}
	}
	return in.Ok()
}

// readLegacy leaves a message of the old formats to the client's decoder.
func (r *batchReader) readLegacy(raw rawBatch, visit func(*record) error) error {
	inflater := legacyInflater{window: r.window}
	defer func() { r.window.release(inflater.charged) }()
	fetched := kmsg.FetchResponseTopicPartition{RecordBatches: raw}
	decoded, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, &fetched, &inflater, nil)
	if inflater.err != nil {
		return inflater.err
	}
	if decoded.Err != nil {
		return fmt.Errorf("%w: %w", errDamaged, decoded.Err)
	}
	for _, message := range decoded.Records {
		r.record = record{offset: message.Offset, epoch: -1, millis: message.Timestamp.UnixMilli(), value: message.Value}
		r.record.setKey(message.Key)
		if err := visit(&r.record); err != nil {
			return err
		}
	}
	return nil
}

// legacyInflater also charges what the client is about to allocate for the messages inside.
type legacyInflater struct {
	window  *window
	charged int
	err     error
}

// Decompress implements kgo.Decompressor.
func (l *legacyInflater) Decompress(src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	const messageCharge = 320
	var messages []byte
	messages, l.err = l.window.inflate(src, codec)
	cost := 0
	for message, rest := cutBatch(messages); message != nil; message, rest = cutBatch(rest) {
		cost += messageCharge
	}
	if l.err == nil {
		l.err = l.window.reserve(cost, len(src))
	}
	if l.err != nil {
		return nil, l.err
	}
	l.charged += cost
	return messages, nil
}
