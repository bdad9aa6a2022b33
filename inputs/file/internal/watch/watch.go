// Package watch says which files of some folders have changed.
//
// It uses inotify itself, because a library would wake a goroutine for every write, and on macOS would
// open every file. Here the kernel's queue is read only when the caller asks, so a busy file costs one
// look for many writes. Where changes are not reported, the caller must poll.
package watch

// Changes is what has happened since the last call of [Watcher.Read], beside writes.
type Changes struct {
	// Appeared says that a file or a folder has a new name in a watched folder.
	Appeared bool
	// Unknown says that anything may have changed: the kernel's queue overflowed, or a folder moved.
	Unknown bool
}
