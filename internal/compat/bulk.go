package compat

import (
	"fmt"
	"strings"

	"github.com/pipeline/pipeline/core/event"
)

// Bulk is for the elasticsearch output. Settings take it with SetBulk.
type Bulk struct {
	// Action, unless it is zero, names each event's action.
	Action               event.Template
	Version, VersionType event.Template

	// These three are for updates. Upsert is the JSON of the document to make if there is none.
	RetryOnConflict int
	Upsert          event.Template
	Script          *Script

	// DataStream, if set, stands in for the name that the settings give.
	DataStream *DataStream
	// Lifecycle, if set, has events written to a rollover alias where the cluster has ILM.
	Lifecycle *Lifecycle
	// Template is about the index template of the settings, and what to install without one.
	Template Template
	// AnyIndex accepts an index that CheckIndex does not, since Logstash starts with one.
	AnyIndex bool
}

// CheckIndex reports an index template whose fixed start no server would accept.
func CheckIndex(template string) error {
	fixed, _, _ := strings.Cut(template, "%{")
	isDateMath := strings.HasPrefix(template, "<")
	if isDateMath || fixed == strings.ToLower(fixed) && !strings.ContainsAny(fixed, ` "*\<|,>/?#`) {
		return nil
	}
	return fmt.Errorf(`%q would be refused: a name is in lower case, with no space and none of "*\<|,>/?#`, template)
}

// Script updates a document, and gets the event as a parameter.
type Script struct {
	// Key is "source", "id" or "file", and says what Text is.
	Key, Text      string
	Lang, Variable string
	// Upsert runs the script on an empty document if there is none.
	Upsert bool
}

// DataStream names a data stream by its type, its dataset and its namespace.
type DataStream struct {
	Parts [3]string
	// Routed lets the members of an event's data_stream override the parts.
	Routed bool
	// Synced writes the parts that were used to the event's data_stream.
	Synced bool
}

// Lifecycle is a rollover alias and its policy.
type Lifecycle struct {
	// Alias and Pattern name the first index: <ALIAS-PATTERN>.
	Alias, Pattern, Policy string
	// DefaultPolicy, unless empty, is the JSON of the policy to make if the cluster has none of that name.
	DefaultPolicy string
	// Required makes it an error if the cluster has no ILM.
	Required bool
	// NamesTemplate gives the index template the name of the alias.
	NamesTemplate bool
}

// Template is an index template.
type Template struct {
	// API is "legacy" or "composable". Empty goes by the shape of the file, or else by the cluster's version.
	API string
	// Mappings, unless empty, is the JSON of the mappings to install for Pattern, under Name, if the
	// settings have no template.
	Name, Pattern, Mappings string
	Overwrite               bool
}
