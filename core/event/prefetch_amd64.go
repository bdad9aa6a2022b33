package event

// prefetch asks the processor to bring data into its cache, and does not wait for that.
//
//go:noescape
func prefetch(data []byte)
