package socket

import "time"

// To wake for each line costs far more than to handle it. So while many small writes keep coming, a loop
// reads only once in each period, and takes all that has gathered in the kernel meanwhile. Only loops whose
// senders wait for no answer do this. A quiet loop, and one with a fast sender, read at once.
const (
	// shortPeriod is the longest that a line waits for the loop. longPeriod replaces it while all of the
	// loop's connections feed a WAL, where each round of reads costs a sync as well.
	shortPeriod, longPeriod = 14 * time.Millisecond, 30 * time.Millisecond
	// steadyCount is how many wake-ups in one period start coalescing, and how many events keep it going.
	steadyCount = 16
	// fastBytes, from one connection in one period, mark a sender whose receive buffer could fill before the
	// next. It is a quarter of the smallest buffer that is chosen by default.
	fastBytes = smallBuffer / 4
)

// coalescer measures a loop's traffic period by period, and decides when the loop next reads.
type coalescer struct {
	period uint64 // the number of the current one
	ends   time.Time
	active bool
	// withoutWAL counts the open connections whose pipeline has no WAL.
	withoutWAL int

	// In the current period:
	wakeUps, events int
	fast            bool
}

// periodBytes is what one connection has sent in a period.
type periodBytes struct {
	period uint64
	bytes  int
}

// noteRead counts n bytes from a connection that is fast if it sends limit in a period.
func (c *coalescer) noteRead(sent *periodBytes, n, limit int) {
	if sent.period != c.period {
		*sent = periodBytes{period: c.period}
	}
	sent.bytes += n
	if sent.bytes >= limit {
		c.fast = true
		c.active = false
	}
}

// delay is called when the loop has read everything. It returns how long to let more gather.
func (c *coalescer) delay(now time.Time) time.Duration {
	c.wakeUps++
	if !now.Before(c.ends) {
		c.startPeriod(now)
	}
	if !c.active {
		return 0
	}
	return c.ends.Sub(now)
}

func (c *coalescer) startPeriod(now time.Time) {
	steady := c.wakeUps >= steadyCount || c.active && c.events >= steadyCount
	afterSilence := now.Sub(c.ends) > longPeriod
	length := longPeriod
	if c.withoutWAL > 0 {
		length = shortPeriod
	}
	*c = coalescer{
		period:     c.period + 1,
		ends:       now.Add(length),
		withoutWAL: c.withoutWAL,
		active:     steady && !c.fast && !afterSilence,
	}
}
