package compat

// File is what Logstash's file input asks of the file input.
//
// Settings take it with SetFile.
type File struct {
	// Sincedbs are where Logstash may have saved its positions. The first that exists is read, at the input's
	// first start.
	Sincedbs []string
	// Forget keeps no positions, so that every start is the first.
	Forget bool
	// KeepWatching has read mode wait for more files, and not end.
	KeepWatching bool
	// DeleteCompleted has read mode delete each file once its events are safe.
	DeleteCompleted bool
	// CompletedLog, if set, is a file to which read mode then adds the path.
	CompletedLog string
}
