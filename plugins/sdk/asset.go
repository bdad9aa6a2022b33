package sdk

// Asset is something that a component keeps in memory whatever the load, such as a dictionary or a
// compiled pattern.
type Asset struct {
	// ID is comparable, and usually a pointer to the thing. Components that share one give the same ID,
	// and it is counted once. An asset whose ID is nil is never shared.
	ID any
	// Size is the bytes that it keeps resident, touched pages of a mapped file included.
	Size int
	// Mapped is the part of Size that is a mapped file, and so is not on the Go heap.
	Mapped int
	// Loading is how many more bytes are needed for a while when a reload builds its replacement.
	Loading int
}

// AssetHolder is a filter that declares its assets, so that the daemon sets memory aside for them within
// memory.limit.
type AssetHolder interface {
	// Assets is called after the filter is built and before it is opened, also by `pipeline check`.
	Assets() []Asset
}
