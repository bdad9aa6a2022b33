package file

import "time"

// never is a time that does not come.
const never = time.Duration(1<<63 - 1)

// clock measures the time since the input was opened.
type clock struct {
	began time.Time
	// now is the time at the start of the tracker's current step, so all decisions of one step agree on it.
	now time.Duration
}

func (c *clock) elapsed() time.Duration { return time.Since(c.began) }

func (c *clock) advance() { c.now = c.elapsed() }
