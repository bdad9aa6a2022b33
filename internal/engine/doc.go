// Package engine runs a config: it connects inputs, filters, logs and outputs, and owns all that
// they have in common, which is order, retries, reloading and stopping.
//
//	input ─Emit─► lane ──► workers ──► lane ─Append─► log ─► queue ─Next─► runner ─Write─► output
//
// Where to read on:
//
//	lane.go       how batches keep their order while they are filtered in parallel
//	scheduler.go  which batch is filtered next; task.go, what a worker does with it
//	chain/        how a group of events passes the filters, each stateful one exactly once
//	pack.go       what memory filtering may take beyond the pipeline's account
//	prepare.go    a reload, up to the point of no return; commit.go, the rest
//	shutdown.go   the phases of a stop; links.go, of pipelines that feed each other
//
// # Invariants
//
//   - Emit never blocks. An input is slowed only by its memory account, which a batch is charged to
//     until the log has taken it.
//   - A worker never waits for memory, a queue, a plugin or a backoff, and stays with one pipeline
//     for a few milliseconds.
//   - The head of a lane can always advance: when it has nothing to publish it may overdraw by one
//     buffer. So a full account cannot stop the work that empties it.
//   - A reload opens everything new before it changes anything old, unless the two need the same
//     resource.
//   - An idle pipeline has a parked goroutine for each input and output, and no timer but those of
//     its emitters.
package engine
