package accounting

import "fmt"

// Reason is the code that names why something was refused, in logs, metrics and HTTP answers.
type Reason string

// The reason codes.
const (
	MemoryQuota     Reason = "SUBSCRIPTION_MEMORY_QUOTA"
	BudgetExhausted Reason = "SUBSCRIPTION_BUDGET_EXHAUSTED"
	OversizedEntry  Reason = "SUBSCRIPTION_OVERSIZED_ENTRY"
	QueueCapacity   Reason = "SUBSCRIPTION_QUEUE_CAPACITY"
	WriterBacklog   Reason = "SUBSCRIPTION_WRITER_BACKLOG"
	SeekInProgress  Reason = "SUBSCRIPTION_SEEK_IN_PROGRESS"
	Closed          Reason = "SUBSCRIPTION_CLOSED"
	InputPressure   Reason = "INPUT_MEMORY_PRESSURE"
	ConnectionLimit Reason = "CONNECTION_LIMIT" // an input has as many connections as it may
	DescriptorLimit Reason = "DESCRIPTOR_LIMIT" // a pipeline has used its share of file descriptors
	ScratchFull     Reason = "SCRATCH_FULL"     // a pipeline has used its share of disk for temporary files
	WALFull         Reason = "WAL_FULL"
	WALFailed       Reason = "WAL_FAILED"
	ShuttingDown    Reason = "SHUTTING_DOWN"
)

// Refusal says why a request was not granted.
type Refusal struct {
	Reason Reason
	// Detail replaces the byte counts in the message when memory is not the cause.
	Detail string
	// Requested, Held and Allowed are the bytes asked for, already in the account, and permitted.
	Requested, Held, Allowed int64
	// Retry is closed when asking again may succeed, which for an oversized request takes a larger
	// budget or fewer accounts. It is nil if that will never be.
	Retry <-chan struct{}
}

func (r *Refusal) Error() string {
	if r.Detail != "" {
		return fmt.Sprintf("%s: %s", r.Reason, r.Detail)
	}
	if r.Reason == InputPressure && r.Held+r.Requested <= r.Allowed { // a watermark, or the bound on pinned bytes
		return fmt.Sprintf("%s: %d of %d bytes are in use, and no more can be used until some are freed", r.Reason, r.Held, r.Allowed)
	}
	return fmt.Sprintf("%s: %d bytes requested with %d held and %d allowed",
		r.Reason, r.Requested, r.Held, r.Allowed)
}
