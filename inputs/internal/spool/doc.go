// Package spool keeps unfinished frames: the half lines and half windows that senders have yet to
// complete.
//
// Draining does not free them, so they are pinned bytes, and they must not fill an account. A short
// frame lives on the heap, as part of its connection's charge. A longer one has a slab. When slabs
// take too much of the account, the frames that have waited longest move to a scratch file, whose
// size is charged to the pipeline's share of scratch disk.
//
// # When both are full
//
// Appending never fails: what the scratch file does not take stays in memory, by overdraft, and the
// store is then full. Its user must bound that overdraft in one of three ways:
//
//   - An input with one stream need do nothing, since a frame has a largest size.
//   - An input that can refuse a request does so on [Store.Refusal], which frees that request's frames.
//   - An input that can only wait must not stop reading, since only reading finishes a frame. It
//     gives each connection a [Sender], which says who may read.
package spool
