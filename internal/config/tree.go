package config

import (
	"fmt"

	"github.com/pipeline/pipeline/internal/settings"
)

// Tree is a config as a front end has read it, in no particular syntax. [Build] checks it.
//
// The front end checks what belongs to its language: the syntax, variables, conditions, and which
// parts must be present. It goes on past an error, so that one run reports them all.
type Tree struct {
	// Settings has the keys of [Settings].
	Settings Table
	// LastAdminPort is [Admin.LastPort].
	LastAdminPort int
	Pipelines     []PipelineNode
	// Errors and Warnings are the front end's. Build adds its own.
	Errors, Warnings []Diagnostic
}

// PipelineNode is a pipeline of a [Tree].
type PipelineNode struct {
	// Settings has the keys of [PipelineSettings].
	Settings Table
	// Catalog has the types that this pipeline's nodes name.
	Catalog                  Catalog
	Inputs, Filters, Outputs []Node
	// Tests each have the keys of [TestSettings].
	Tests []Table
	// Logstash says that the nodes come from a Logstash config.
	Logstash bool
}

// GroupType is the type of a filter node that holds other filters.
const GroupType = "group"

// Node is an input, a filter or an output of a [Tree].
type Node struct {
	// Type is a spec's name or alias, or GroupType.
	Type string
	// Settings has the type's own keys, and those that every component of its kind takes.
	Settings Table
	// Condition selects the events of a filter or an output. It is nil for every event.
	Condition Condition
	// Then and Else are a group's filters, for the events that meet Condition and for the others.
	Then, Else []Node
	// TypeAdvice, if set, says what to do in case no spec has the name in Type.
	TypeAdvice string

	// The rest is for a language whose components are not simply those of the catalog.

	// Label, if set, is what errors call the type: its name in that language.
	Label string
	// Spec, if set, is an sdk.Spec of the node's kind, and stands in for the one that Type names.
	Spec any
	// Adjust, if set, gets a pointer to the type's decoded settings, and sets what has no key.
	Adjust func(settings any)
	// Identity differs between two nodes that differ in Spec or Adjust. See [Component.Same].
	Identity string
}

// Table is settings as they were written. A key within it joins names and list indexes with dots,
// as in "tls.cert" or "match.0".
type Table struct {
	// Values are strings, booleans, numbers, slices and map[string]any, with variables replaced.
	Values map[string]any
	// Dir is the absolute folder that relative paths start from.
	Dir string
	// DirOf, if set, gives that folder for each key, for a table that is joined from several files.
	DirOf func(key string) string
	// Advise, if set, may improve the advice on an unknown key.
	Advise func(*settings.UnknownKey)
	// Locate returns where a key is written or, if it is not, the nearest table around it. The empty
	// key is this table.
	Locate func(key string) Position
	// Reserved are keys that the front end reads itself. Build skips them, and offers them as
	// corrections of a misspelt key.
	Reserved []string
	// Unresolved are keys whose value the front end could not work out, and has reported. Build says
	// no more about them, and does not build their component.
	Unresolved []string
}

// Position is a place in a config's text.
type Position struct {
	File string
	Line int
	// Offset is in bytes from the start of the file. It orders the keys of a table.
	Offset int
	// TextBelow says that the key's value is text that begins on the next line.
	TextBelow bool
}

// String returns FILE:LINE.
func (p Position) String() string { return fmt.Sprintf("%s:%d", p.File, p.Line) }

// Diagnostic is an error or a warning about one place in a config.
type Diagnostic struct {
	Position Position
	Message  string
	// Cause is the error that a component gave, if that is what the message reports.
	Cause error
}

// Error returns FILE:LINE: MESSAGE.
func (d Diagnostic) Error() string { return d.Position.String() + ": " + d.Message }

// Diagnose returns a message about a key of the table, or about the table itself if key is empty.
// label says what the table is, such as "tcp input", and is empty for the top level.
func (t Table) Diagnose(label, key, message string) Diagnostic {
	if key != "" {
		message = key + ": " + message
	}
	if label != "" {
		message = label + ": " + message
	}
	return Diagnostic{Position: t.Locate(key), Message: message}
}
