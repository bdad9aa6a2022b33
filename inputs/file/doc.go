// Package file is the input that follows files as they grow and are rotated, or reads them once.
//
// One goroutine, the tracker, does all of it, and waits in one place. Backpressure only stops it from
// reading: it goes on looking, so a paused input still opens each new file before that can be deleted.
//
// # Parts
//
// The tracker (tracker.go, start.go) is the loop. It drives these parts, each of which calls only those below it:
//
//	searcher    which paths match                          search.go
//	checker     what has happened at a path                check.go, rotation.go
//	            where a new file starts                    admit.go
//	            the rotations that nobody saw              missed.go, sequence.go
//	            waiting for a late mount                   folder.go
//	locator     how long a file is, and where it went      locate.go
//	reader      one turn of reading                        read.go
//	scheduler   what is read next, and what is done with   schedule.go
//	catalog     the sources, and their files' records      catalog.go, source.go
//	inspector   what a file's samples say that it is       inspect.go, copies.go
//	listings    which files are named as rotations         siblings.go, naming.go
//	openFiles   which files stay open                      descriptors.go
//	saver       storing the safe positions                 save.go
//	output      batches, and when they are safe            output.go, events.go
//
// # Identity
//
// A source is a path that matches, with the files that have been at it, oldest first. Only the last can be
// there now; the others are rotated. A file is known by its inode, and by the inode's time of birth where
// the filesystem has one. So it keeps its position when renamed, and files that start alike stay apart.
//
// An inode can be reused, and its content replaced. So a file also has two hashes: the head, of its first
// KiB, and the anchor, of the KiB before its position. Each read fetches the anchor's bytes in the same
// system call as the new ones. No truncation can therefore come between the check and the read. While
// little has been read, the next file could start with all of it, so the KiB that a file was last seen to end
// with, its tail, must stay the same too.
//
// # Positions
//
// A position is the first byte that is in no event. Unfinished lines and multiline events are not kept in
// memory, but read again, so there is no other state to lose. A file has the position up to which it has been
// read, and the one up to which its events are safe. Only the second is saved, and it is synced. So a crash
// repeats events and loses none, and an orderly stop, which waits for the two to meet, repeats none.
//
// The first search is saved before the daemon is ready. From then on, a file without a record is new, and is
// read from its start. At the very first start, Logstash's sincedb can take the place of saved positions (import.go).
//
// # Rotation
//
// What is noticed is the same whether the daemon was running, paused or down:
//
//   - Another file is at the path, or none. The old one is read through its descriptor if it is open, even
//     when deleted, and is otherwise looked for beside the path by its inode.
//   - The file's hashes no longer match. It was truncated, and starts again as a new file. Its old record
//     moves to the file beside it that has those hashes: the copy. A compressed file is found in the same way.
//
// In both cases there may have been more rotations than one. Files that are named as rotations of the path,
// have no record, and were written later than the last file that has one, are taken in between. A compressed
// file's time may be that of its compression, so it is corrected by the order of the names. The names also
// decide for a file that was last written at the same time as that one, or up to a minute before it.
//
// A source reads a file only when its older files have nothing more. Sizes are taken from the newest file to
// the oldest, and no read goes past the size taken. So a writer that goes on with a renamed file, and then
// turns to the new one, has its lines delivered in the order that it wrote them.
//
// A record is dropped only when all that was read from it is safe. If its file has gone with bytes unread,
// or without a last look at it, that is logged and counted.
package file
