package compat

import (
	"io/fs"

	"github.com/pipeline/pipeline/core/event"
)

// Requests is for the http output. Settings take it with SetRequests.
type Requests struct {
	// Method and ContentType, unless empty, replace the usual ones.
	Method, ContentType string
	// Target, unless it is zero, is the path and the query of an event's URL. It needs one event a
	// request, and so do Headers.
	Target  event.Template
	Headers map[string]event.Template
	// Retried and Ignored are statuses that fail a request for now, and that count as success.
	Retried, Ignored []int
}

// Modes are the permissions of what the file output makes. Settings take them with SetModes.
type Modes struct{ File, Folder fs.FileMode }
