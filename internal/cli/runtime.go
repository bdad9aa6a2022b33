package cli

import "runtime/debug"

// tuneRuntime prepares the process to stay within its limit, and returns how to bound the Go heap.
func tuneRuntime() (limitHeap func(bytes int64)) {
	keepResidentSetSmall()
	return func(bytes int64) { debug.SetMemoryLimit(bytes) }
}
