package engine

import (
	"math"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/config"
)

// Descriptors that are set aside, so that no number of senders can take them.
const (
	// processDescriptors covers the standard streams, the pollers and the admin listener's connections.
	processDescriptors = 64
	// pipelineDescriptors covers a WAL's open segments, its cursors and the dead letters.
	pipelineDescriptors = 8
	// componentDescriptors covers an input's listener, or an output's connections and files.
	componentDescriptors = 4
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
	q.scratch = accounting.NewQuota(accounting.ScratchFull, "bytes of scratch disk", func(used int64) int64 {
		return scratchLimit(dataDir, used)
	})
	return q
}

func (q *quotas) resize(c *config.Config) {
	setAside := processDescriptors
	for _, p := range c.Pipelines {
		setAside += pipelineDescriptors + componentDescriptors*(len(p.Inputs)+len(p.Outputs))
	}
	q.setAside.Store(int64(setAside))
}

// descriptorLimit is the process's limit less what is set aside, which is at most half of it.
func (q *quotas) descriptorLimit(int64) int64 {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32
	}
	total := int64(min(limit.Cur, math.MaxInt32))
	return total - min(q.setAside.Load(), total/2)
}

// scratchLimit is a quarter of the disk that scratch could have, which leaves the rest to the WALs.
func scratchLimit(dataDir string, used int64) int64 {
	const most = 4 << 30
	var disk unix.Statfs_t
	if unix.Statfs(dataDir, &disk) != nil {
		return most
	}
	free := int64(disk.Bavail) * int64(disk.Bsize) //nolint:unconvert // the types differ by system
	return min((free+used)/4, most)
}

func (q *quotas) open(pipeline string) shares {
	return shares{descriptors: q.descriptors.Open(pipeline), scratch: q.scratch.Open(pipeline)}
}

func (s shares) close() {
	s.descriptors.Close()
	s.scratch.Close()
}
