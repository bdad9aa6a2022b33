package s3

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/scratch"
)

// errUnreadable marks a failure of the scratch file to give back what it took.
var errUnreadable = errors.New("an object cannot be read back from the scratch file")

// staging is the scratch file of an output's objects. It is safe for concurrent use.
type staging struct {
	disk *accounting.Share

	mu   sync.Mutex
	file *scratch.File
}

// hasRoom keeps new events within half of the pipeline's scratch disk. The rest is for compressing them,
// and for the inputs.
func (s *staging) hasRoom(n int) bool {
	usage := s.disk.Usage()
	return s.disk == nil || usage.Used+int64(n) <= usage.Room/2
}

// blob is a sequence of bytes in the scratch file.
type blob struct {
	staging *staging
	extent  scratch.Extent // guarded by staging.mu
}

func (b *blob) size() int {
	b.staging.mu.Lock()
	defer b.staging.mu.Unlock()
	return b.extent.Size()
}

func (b *blob) Write(p []byte) (int, error) {
	b.staging.mu.Lock()
	defer b.staging.mu.Unlock()
	if err := b.staging.file.Extend(&b.extent, p, nil); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (b *blob) ReadAt(p []byte, offset int64) (int, error) {
	b.staging.mu.Lock()
	defer b.staging.mu.Unlock()
	if int(offset)+len(p) > b.extent.Size() {
		return 0, io.ErrClosedPipe // it was released, and a request that has ended still reads
	}
	if err := b.staging.file.Read(b.extent, p, int(offset)); err != nil {
		return 0, fmt.Errorf("%w: %w", errUnreadable, err)
	}
	return len(p), nil
}

func (b *blob) release() {
	b.staging.mu.Lock()
	defer b.staging.mu.Unlock()
	b.staging.file.Release(&b.extent)
}
