package kafka

import (
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// spares are slices that were used for one batch and may fit another. Without them every batch would
// be garbage, and collecting that costs a quarter of a consumer's time.
type spares[T any] struct{ idle sync.Pool }

// get returns an empty slice with room for n, and for at most a quarter more.
func (s *spares[T]) get(n int) []T {
	if spare, ok := s.idle.Get().(*[]T); ok && cap(*spare) >= n && cap(*spare) <= n+n/4 {
		return (*spare)[:0]
	}
	return make([]T, 0, n)
}

func (s *spares[T]) put(slice []T) { s.idle.Put(&slice) }

// recycler is the client's pool. It gets a batch's memory back once all its records are recycled.
type recycler struct {
	records spares[kgo.Record]
	bytes   spares[byte]
}

// GetRecords implements kgo.PoolRecords.
func (r *recycler) GetRecords(n int) []kgo.Record { return r.records.get(n) }

// PutRecords implements kgo.PoolRecords.
func (r *recycler) PutRecords(records []kgo.Record) { r.records.put(records) }

// GetDecompressBytes implements kgo.PoolDecompressBytes. The client leaves it to the inflater.
func (*recycler) GetDecompressBytes([]byte, kgo.CompressionCodecType) []byte { return nil }

// PutDecompressBytes implements kgo.PoolDecompressBytes.
func (r *recycler) PutDecompressBytes(inflated []byte) { r.bytes.put(inflated) }
