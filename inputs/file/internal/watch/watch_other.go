//go:build !linux

package watch

// Watcher reports no changes on this system.
type Watcher struct{}

// New returns a watcher.
func New() *Watcher { return new(Watcher) }

// Add reports false: the folder must be polled.
func (*Watcher) Add(string) (bool, error) { return false, nil }

// Prune does nothing.
func (*Watcher) Prune() {}

// Ready returns a channel that never has a value.
func (*Watcher) Ready() <-chan struct{} { return nil }

// Read finds no changes.
func (*Watcher) Read(func(path []byte)) Changes { return Changes{} }

// Close does nothing.
func (*Watcher) Close() {}
