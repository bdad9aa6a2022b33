package kafka

import (
	"encoding/binary"
	"hash/crc32"
	"io"
	"net"
	"sync/atomic"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// recordCharge is the client's view of a record, and the pointer to that.
	recordCharge = int(unsafe.Sizeof(kgo.Record{})) + 8
	// headerCharge is its view of a header, and the least that a copy of the name takes.
	headerCharge = int(unsafe.Sizeof(kgo.RecordHeader{})) + 8

	// codecDense is no codec of Kafka's. It labels a batch that is not compressed, and whose records
	// are so small that the client's views of them outweigh it.
	codecDense kgo.CompressionCodecType = 7

	// Positions in a batch.
	lengthAt, magicAt, checksumAt, attributesAt, codecAt, recordsAt = 8, 16, 17, 21, 22, 61
)

// viewCost returns what the client allocates to decode a batch's records.
func viewCost(records []byte) (cost int) {
	for all := (kbin.Reader{Src: records}); len(all.Src) > 0; {
		r := kbin.Reader{Src: all.VarintBytes()}
		r.Int8()        // attributes
		r.Varlong()     // timestamp
		r.Varint()      // offset
		r.VarintBytes() // key
		r.VarintBytes() // value
		headers := int(r.VarintArrayLen())
		if !r.Ok() {
			break
		}
		cost += recordCharge + max(headers, 0)*headerCharge
	}
	return cost
}

// labeller is a connection that labels the dense batches in fetch responses as compressed. The client
// asks leave of the window for a compressed batch alone, and a dense one can grow twentyfold.
type labeller struct {
	net.Conn
	fetchVersion atomic.Int32 // of the latest request, or -1 if that was no fetch
	size, left   int          // of the response that is being read
}

func newLabeller(conn net.Conn) net.Conn { return &labeller{Conn: conn} }

// Write is given one whole request: its length, key and version come first.
func (l *labeller) Write(p []byte) (int, error) {
	header, version := kbin.Reader{Src: p}, int32(-1)
	header.Int32()
	if header.Int16() == kmsg.Fetch.Int16() {
		version = int32(header.Int16())
	}
	l.fetchVersion.Store(version)
	return l.Conn.Write(p)
}

// Read returns a response's length by itself. The client then offers room for all the rest, which can
// so be labelled where it lies.
func (l *labeller) Read(p []byte) (int, error) {
	if l.left == 0 {
		const lengthSize = 4
		if len(p) < lengthSize {
			return 0, io.ErrShortBuffer
		}
		n, err := io.ReadFull(l.Conn, p[:lengthSize])
		l.size = int(binary.BigEndian.Uint32(p))
		l.left = l.size
		return n, err
	}
	n, err := io.ReadFull(l.Conn, p[:min(len(p), l.left)])
	l.left -= n
	if version := l.fetchVersion.Load(); n == l.size && version >= 0 {
		labelResponse(p[:n], int16(version))
	}
	return n, err
}

func labelResponse(body []byte, version int16) {
	response, r := kmsg.FetchResponse{Version: version}, kbin.Reader{Src: body}
	r.Int32()
	if response.IsFlexible() { // the correlation ID
		kmsg.SkipTags(&r)
	}
	if response.UnsafeReadFrom(r.Src) != nil {
		return // for the client to report
	}
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			labelBatches(partition.RecordBatches)
		}
	}
}

func labelBatches(batches []byte) {
	for len(batches) >= recordsAt {
		size := lengthAt + 4 + int(binary.BigEndian.Uint32(batches[lengthAt:]))
		if size < recordsAt || size > len(batches) {
			return
		}
		batch, records := batches[:size], batches[recordsAt:size]
		batches = batches[size:]
		if batch[magicAt] != 2 || batch[codecAt]&byte(codecDense) != 0 || viewCost(records) <= len(records) {
			continue
		}
		// A checksum that was wrong stays wrong.
		damage := binary.BigEndian.Uint32(batch[checksumAt:]) ^ checksum(batch)
		batch[codecAt] |= byte(codecDense)
		binary.BigEndian.PutUint32(batch[checksumAt:], checksum(batch)^damage)
	}
}

func checksum(batch []byte) uint32 {
	return crc32.Checksum(batch[attributesAt:], crc32.MakeTable(crc32.Castagnoli))
}
