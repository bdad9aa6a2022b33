package kafka

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// plainBatch returns a batch of one record that is not compressed.
func plainBatch(valueSize int) []byte {
	record := kmsg.Record{Value: make([]byte, valueSize)}
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	records := record.AppendTo(nil)
	batch := (&kmsg.RecordBatch{Length: int32(recordsAt - lengthAt - 4 + len(records)), Magic: 2, NumRecords: 1, Records: records}).AppendTo(nil)
	binary.BigEndian.PutUint32(batch[checksumAt:], checksum(batch))
	return batch
}

func TestLabellingTouchesOnlyDenseBatchesAndHidesNoDamage(t *testing.T) {
	sparse, dense, damaged := plainBatch(1000), plainBatch(10), plainBatch(10)
	damaged[len(damaged)-2]++
	for _, batch := range [][]byte{sparse, dense, damaged} {
		labelBatches(batch)
	}
	isWhole := func(batch []byte) bool { return binary.BigEndian.Uint32(batch[checksumAt:]) == checksum(batch) }
	if !bytes.Equal(sparse, plainBatch(1000)) {
		t.Error("a sparse batch was changed")
	}
	if dense[codecAt] != byte(codecDense) || !isWhole(dense) {
		t.Errorf("the dense batch is %x", dense)
	}
	if isWhole(damaged) {
		t.Error("a damaged batch got a good checksum")
	}
}

func FuzzLabelBatches(f *testing.F) {
	f.Add(append(plainBatch(10), plainBatch(300)...))
	f.Add(plainBatch(10)[:recordsAt+1])
	f.Fuzz(func(t *testing.T, fetched []byte) {
		once := bytes.Clone(fetched)
		labelBatches(once)
		twice := bytes.Clone(once)
		labelBatches(twice)
		if !bytes.Equal(once, twice) {
			t.Error("a batch was labelled twice")
		}
	})
}
