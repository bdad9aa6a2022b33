// Package wal is a write-ahead log of entries: opaque payloads, each with a count of events and a
// writer's stamp. One [Log] serves a pipeline, and each of its outputs keeps a [Cursor] in it.
//
// A [Position] counts the bytes of the frames ever written, and an offset counts their events.
// Both only rise, and an entry keeps both for good. Reading is by position and keeps no state, so
// there is no reader to close and none to leak. docs/data-directory.md gives the format.
//
// # Invariants
//
//   - An entry is acknowledged, and can be read, only once it is synced. One sync covers every
//     entry written before it began, and appends go on while it runs.
//   - A segment is named by the position and offset where it starts, and ends where the next one
//     starts, whatever its file holds beyond. It is created only when all before it is synced, and
//     its name is durable before it takes a frame. So only the last segment can have a torn tail.
//   - A segment is never appended to after a restart or a failed write or sync. Entries whose sync
//     failed are written again, at the same positions, to a fresh segment. That ends the old one
//     before them, so recovery cannot find them twice.
//   - Every frame, and the saved state, says how far the log was synced. Damage past the furthest
//     such mark is a torn tail, and is cut. Damage before it is corruption: whoever first meets it
//     keeps it aside and reports it, and from then on all readers skip it.
//   - The state (identity, cursors, writers, known damage) is saved within a second of a change,
//     in place and to each of two files in turn, so it needs no free space. Recovery reads only the
//     frames that are newer. An old or lost state means replay, never a skip.
//   - Segments are deleted oldest first, and only when every cursor is past them.
//   - An idle log has no goroutine and, unless retention is due, no timer.
package wal
