package elasticsearch

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/pipeline/pipeline/outputs/internal/httpclient"
)

// restTime is how long a node that failed is passed over, while others answer.
const restTime = 30 * time.Second

// nodes takes turns among a cluster's URLs.
type nodes struct {
	urls []*url.URL

	mu       sync.Mutex
	turn     int
	failedAt []time.Time
}

func newNodes(urls []*url.URL) *nodes {
	return &nodes{urls: urls, failedAt: make([]time.Time, len(urls))}
}

// try calls send for one node after another, until one gives an answer that another would not better.
func (n *nodes) try(ctx context.Context, send func(*url.URL) error) (err error) {
	for range n.urls {
		i := n.pick()
		err = send(n.urls[i])
		down := isDown(err) && ctx.Err() == nil
		n.note(i, down)
		if !down {
			break
		}
	}
	return err
}

// pick returns the next node that is not resting, or else the one that has rested longest.
func (n *nodes) pick() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	oldest := 0
	for range n.urls {
		i := n.turn
		n.turn = (i + 1) % len(n.urls)
		if time.Since(n.failedAt[i]) > restTime {
			return i
		}
		if n.failedAt[i].Before(n.failedAt[oldest]) {
			oldest = i
		}
	}
	return oldest
}

func (n *nodes) note(i int, down bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.failedAt[i] = (time.Time{})
	if down {
		n.failedAt[i] = time.Now()
	}
}

// isDown reports whether a failure is the node's own, and not the cluster's or the events'.
func isDown(err error) bool {
	if err == nil || errors.As(err, new(*itemsError)) {
		return false
	}
	status := httpclient.Status(err)
	return status == 0 || status == http.StatusNotFound || status >= http.StatusInternalServerError
}
