package engine

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/engine/chain"
)

// Descriptors that are set aside, so that no number of senders can take them.
const (
	// processDescriptors covers the standard streams and the Go runtime (8), name lookups and files
	// that a reload reads (8), and the admin listener with its 64 connections.
	processDescriptors = 8 + 8 + 66
	// loopDescriptors covers a processor's two event loops, for at most loopProcessors processors.
	loopDescriptors, loopProcessors = 2 * 4, 8
	// pipelineDescriptors covers the dead letters, and a file and its folder while they are saved.
	pipelineDescriptors = 4
	// walDescriptors covers the cache of segments being read (8), the active segment and the next, a
	// segment being searched, and the cursors' file and its folder.
	walDescriptors = 8 + 5
	// inputDescriptors covers a listener, a scratch file and a first connection, or a plugin's pipes.
	inputDescriptors = 5
	// outputDescriptors covers an output's first connections or files, or a plugin's pipes, and a
	// segment that it is still reading when the WAL's cache drops it.
	outputDescriptors = 6
	// blockingFilterDescriptors covers a plugin's pipes, or the connections of a lookup.
	blockingFilterDescriptors = 5
)

const (
	// maxScratch bounds the scratch files on a large disk.
	maxScratch = 4 << 30
	// diskReadingLife is how long a reading of the disk's free space is used.
	diskReadingLife = 100 * time.Millisecond
)

// quotas is what pipelines share beside memory.
type quotas struct {
	descriptors, scratch *accounting.Quota

	setAside atomic.Int64 // descriptors
}

// shares is one pipeline's part of the quotas.
type shares struct{ descriptors, scratch *accounting.Share }

func newQuotas(dataDir string) *quotas {
	q := new(quotas)
	q.descriptors = accounting.NewQuota(accounting.DescriptorLimit, "file descriptors", q.descriptorLimit)
	disk := &scratchDisk{dataDir: dataDir}
	q.scratch = accounting.NewQuota(accounting.ScratchFull, "bytes of scratch disk", disk.limit)
	return q
}

func (q *quotas) resize(c *config.Config) {
	setAside := processDescriptors + loopDescriptors*min(runtime.GOMAXPROCS(0), loopProcessors)
	for _, p := range c.Pipelines {
		setAside += pipelineDescriptors + inputDescriptors*len(p.Inputs) + outputDescriptors*len(p.Outputs)
		if p.Durable() {
			setAside += walDescriptors
		}
		for _, f := range chain.Leaves(p.Filters) {
			if f.Spec.Blocking {
				setAside += blockingFilterDescriptors
			}
		}
	}
	q.setAside.Store(int64(setAside))
}

// descriptorLimit is the process's limit less what is set aside, which is at most half of it. It is
// lower when descriptors are open that the quota knows nothing of, as in a program that embeds the
// daemon: the last few are then still kept from senders.
func (q *quotas) descriptorLimit(used int64) int64 {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return math.MaxInt32
	}
	total := int64(min(limit.Cur, math.MaxInt32))
	planned := total - min(q.setAside.Load(), total/2)
	lastFew := min(64, total/8)
	available := total - lastFew - nextDescriptor(total)
	return max(min(planned, used+available), 0)
}

// nextDescriptor returns the lowest free descriptor, or total if there is none. The kernel hands them
// out lowest first, so this nears total only when nearly all are open.
func nextDescriptor(total int64) int64 {
	fd, err := unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.EMFILE) {
		return total
	}
	if err != nil {
		return 0
	}
	_ = unix.Close(fd)
	return int64(fd)
}

// scratchDisk sizes the scratch quota, which asks at every write.
type scratchDisk struct {
	dataDir string

	mu     sync.Mutex
	size   int64
	readAt time.Time
}

// limit is a quarter of the disk that scratch could have, which leaves the rest to the WALs. Writing
// to scratch moves bytes from free to used, so only others' writes make a reading stale.
func (d *scratchDisk) limit(used int64) int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.readAt) < diskReadingLife {
		return d.size
	}
	d.readAt = time.Now()
	d.size = maxScratch
	var disk unix.Statfs_t
	if err := unix.Statfs(scratchFolder(d.dataDir), &disk); err == nil {
		free := int64(disk.Bavail) * int64(disk.Bsize) //nolint:unconvert // the types differ by system
		d.size = min((free+used)/4, maxScratch)
	}
	return d.size
}

// scratchFolder returns a folder on the disk where scratch files go. The data directory is made only
// when it is needed, and the system's temporary folder stands in if it cannot be.
func scratchFolder(dataDir string) string {
	for dir := dataDir; ; dir = filepath.Dir(dir) {
		err := unix.Access(dir, unix.W_OK)
		if err == nil {
			return dir
		}
		if !errors.Is(err, unix.ENOENT) || dir == filepath.Dir(dir) {
			return os.TempDir()
		}
	}
}

func (q *quotas) open(pipeline string) shares {
	return shares{descriptors: q.descriptors.Open(pipeline), scratch: q.scratch.Open(pipeline)}
}

func (s shares) close() {
	s.descriptors.Close()
	s.scratch.Close()
}
