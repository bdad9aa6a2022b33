package elasticsearch

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/core/delivery"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// deadLetters are the settings that give up on documents which would be retried.
type deadLetters struct {
	Statuses   []int    `toml:"dead_letter_statuses" help:"More per-document statuses that turn an event into a dead letter, in addition to the built-in ones."`
	ErrorTypes []string `toml:"dead_letter_error_types" help:"Error types that turn an event into a dead letter, matched against a document's error and its causes, such as security_exception."`
}

func (d deadLetters) check() error {
	for i, status := range d.Statuses {
		if status < 400 || status > 599 {
			return sdk.Invalid(fmt.Sprintf("dead_letter_statuses.%d", i), "%d is not the status of an error, which is from 400 to 599", status)
		}
	}
	if i := slices.Index(d.ErrorTypes, ""); i >= 0 {
		return sdk.Invalid(fmt.Sprintf("dead_letter_error_types.%d", i), "is empty: write a type, such as security_exception")
	}
	return nil
}

// judge returns what becomes of a document. It is a dead letter if the fault is its own or that of the
// index it must go to, and is retried if the fault is a state of the cluster.
func (o *output) judge(i item) delivery.Verdict {
	switch {
	case i.Status/100 == 2, i.Status == http.StatusConflict && (i.creates || o.actions.verb == "create"):
		return delivery.Accepted
	case i.Status == http.StatusNotFound && i.deletes: // it is gone already
		return delivery.Accepted
	case slices.Contains(o.deadLetters.Statuses, i.Status), slices.ContainsFunc(o.deadLetters.ErrorTypes, i.hasType):
		return delivery.Rejected
	case i.Status == http.StatusForbidden && isIndexReadOnly(i.Error.Reason):
		return delivery.Rejected
	case i.Status == http.StatusInternalServerError && (i.hasType("fail_processor_exception") || i.Error.Header.ProcessorType != nil):
		return delivery.Rejected
	case i.Status/100 != 4, i.hasType("index_closed_exception"), i.isShardLimit():
		return delivery.Retry
	}
	switch i.Status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusRequestTimeout, http.StatusTooManyRequests:
		return delivery.Retry
	}
	return delivery.Rejected
}

// isIndexReadOnly recognises the blocks that retire an index: index.blocks.read_only and
// index.blocks.write. The block for a full disk is number 12, and lifts by itself.
func isIndexReadOnly(reason string) bool {
	return strings.Contains(reason, "FORBIDDEN/5/") || strings.Contains(reason, "FORBIDDEN/8/")
}

// isShardLimit recognises the cluster's limit on shards, which has no type of its own. The reasons of
// other types can quote the document.
func (i item) isShardLimit() bool {
	general := i.Error.Type == "validation_exception" || i.Error.Type == "illegal_argument_exception"
	return general && strings.HasPrefix(i.Error.Reason, "Validation Failed") && strings.Contains(i.Error.Reason, "shards open")
}

func (i item) hasType(name string) bool {
	for c := &i.Error; c != nil; c = c.CausedBy {
		if c.Type == name {
			return true
		}
	}
	return false
}

// deadLetterReason adds the remedy to the server's words, where those do not lead to it.
func (i item) deadLetterReason() string {
	if strings.Contains(i.Error.Reason, "op_type of create") {
		return i.String() + "; the index name matches a data stream's template: use data_stream in place of index, or another name"
	}
	return i.String()
}

// remedy says how to get a document taken that is being retried, and how to get past it.
func (i item) remedy() string {
	remedy := "wait for the cluster to recover"
	switch {
	case i.hasType("index_closed_exception"):
		remedy = "open the index"
	case i.isShardLimit():
		remedy = "delete indices or raise cluster.max_shards_per_node"
	case i.hasType("cluster_block_exception"):
		remedy = "lift the block"
	case i.Status == http.StatusUnauthorized, i.Status == http.StatusForbidden:
		remedy = "check what the credentials are allowed to do"
	}
	setting := fmt.Sprintf("%d to dead_letter_statuses", i.Status)
	if i.Error.Type != "" {
		setting = fmt.Sprintf("%.80q to dead_letter_error_types", i.Error.Type)
	}
	return remedy + ", or to continue without such documents add " + setting + " and reload"
}
