package wire

import (
	"fmt"
	"io"
	"math/bits"
	"slices"
	"sync"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

const recordsTag = 1<<3 | byte(protowire.BytesType)

// Carrier is a message whose field 1 is `bytes records`.
type Carrier interface {
	proto.Message
	GetRecords() []byte
}

// Receiver is the receiving half of a gRPC stream that uses [Codec].
type Receiver interface{ RecvMsg(message any) error }

// Receive reads the next message. Its records are appended to dst, and not left in the message.
func Receive(stream Receiver, message Carrier, dst []byte) ([]byte, error) {
	target := appending{message, dst}
	err := stream.RecvMsg(&target)
	return target.records, err
}

type appending struct {
	message Carrier
	records []byte
}

// Codec speaks plain protobuf, but copies a batch's bytes once at each end, and allocates nothing
// for them. gRPC's own codec clears, copies and allocates them again.
type Codec struct{ Buffers *Buffers }

// Name is that of gRPC's own codec, which the other end may well be using.
func (Codec) Name() string { return "proto" }

// gathering is a message, or nil for an empty one, whose records lie apart from it in several parts.
type gathering struct {
	message proto.Message
	parts   [][]byte
	size    int
}

// Marshal copies the message, so the caller may reuse its records as soon as Send returns.
func (c Codec) Marshal(v any) (mem.BufferSlice, error) {
	switch v := v.(type) {
	case *gathering:
		return c.marshal(v)
	case proto.Message:
		return c.marshal(&gathering{message: v})
	}
	return nil, fmt.Errorf("%T is not a protobuf message", v)
}

func (c Codec) marshal(g *gathering) (mem.BufferSlice, error) {
	size := proto.Size(g.message)
	if g.size > 0 {
		size += 1 + protowire.SizeBytes(g.size)
	}
	buffer := c.Buffers.Get(size)
	data := (*buffer)[:0]
	if g.size > 0 {
		data = protowire.AppendVarint(append(data, recordsTag), uint64(g.size))
		for _, part := range g.parts {
			data = append(data, part...)
		}
	}
	if _, err := (proto.MarshalOptions{UseCachedSize: true}).MarshalAppend(data, g.message); err != nil {
		c.Buffers.Put(buffer)
		return nil, err
	}
	return mem.BufferSlice{mem.NewBuffer(buffer, c.Buffers)}, nil
}

// Unmarshal fills a protobuf message, or the target of [Receive].
func (Codec) Unmarshal(data mem.BufferSlice, v any) error {
	switch v := v.(type) {
	case *appending:
		return v.unmarshal(data)
	case proto.Message:
		return proto.Unmarshal(data.Materialize(), v)
	}
	return fmt.Errorf("%T is not a protobuf message", v)
}

func (a *appending) unmarshal(data mem.BufferSlice) error {
	reader := data.Reader()
	defer func() { _ = reader.Close() }()
	start := len(a.records)
	if prefix, size := leadingRecords(data); prefix > 0 {
		a.records = slices.Grow(a.records, size)[:start+size]
		_, _ = reader.Discard(prefix) // leadingRecords has seen that these bytes exist
		_, _ = io.ReadFull(reader, a.records[start:])
	}
	rest := make([]byte, reader.Remaining())
	_, _ = io.ReadFull(reader, rest)
	if err := proto.Unmarshal(rest, a.message); err != nil {
		return err
	}
	// An encoder may put fields in any order, and the last of a kind wins.
	if hasRecords(rest) {
		a.records = append(a.records[:start], a.message.GetRecords()...)
		reflected := a.message.ProtoReflect()
		reflected.Clear(reflected.Descriptor().Fields().ByNumber(1))
	}
	return nil
}

// hasRecords reports whether a valid message has a field 1, even an empty one.
func hasRecords(message []byte) bool {
	for len(message) > 0 {
		number, wireType, n := protowire.ConsumeField(message)
		if n < 0 || number == 1 && wireType == protowire.BytesType {
			return n > 0
		}
		message = message[n:]
	}
	return false
}

// leadingRecords measures the tag and length, and the contents, of a field 1 that opens a message.
func leadingRecords(data mem.BufferSlice) (prefix, size int) {
	var room [11]byte
	head := room[:data.CopyTo(room[:])]
	if len(head) == 0 || head[0] != recordsTag {
		return 0, 0
	}
	length, n := protowire.ConsumeVarint(head[1:])
	if n < 0 || length > uint64(data.Len()-1-n) {
		return 0, 0
	}
	return 1 + n, int(length)
}

// Buffers is a gRPC buffer pool that does not clear what it hands out, and has a tier for each power
// of two up to [MaxMessageSize]. Its zero value is ready.
type Buffers struct{ tiers [18]sync.Pool }

// Get returns a buffer of the given length, with undefined contents.
func (b *Buffers) Get(length int) *[]byte {
	tier := bits.Len(uint(max(length, 1) - 1))
	if tier >= len(b.tiers) {
		return new(make([]byte, length))
	}
	if buffer, ok := b.tiers[tier].Get().(*[]byte); ok {
		*buffer = (*buffer)[:length]
		return buffer
	}
	return new(make([]byte, length, 1<<tier))
}

// Put takes back a buffer.
func (b *Buffers) Put(buffer *[]byte) {
	if tier := bits.Len(uint(cap(*buffer))) - 1; tier >= 0 && tier < len(b.tiers) {
		b.tiers[tier].Put(buffer)
	}
}
