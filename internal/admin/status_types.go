package admin

import (
	"time"

	"github.com/pipeline/pipeline/core/accounting"
)

// Status is the answer of /api/v1/status. It holds counters, from which clients work out rates.
type Status struct {
	Node    string    `json:"node"`
	Version string    `json:"version"`
	Time    time.Time `json:"time"`
	Started time.Time `json:"started"`
	Ready   bool      `json:"ready"`
	Memory  struct {
		Limit   int64 `json:"limit_bytes"`
		Reserve int64 `json:"reserve_bytes"`
		// Resident is 0 where the system does not tell.
		Resident int64 `json:"resident_bytes,omitempty"`
	} `json:"memory"`
	Budgets []Budget `json:"budgets"`
	Reloads struct {
		Succeeded int64     `json:"succeeded"`
		Failed    int64     `json:"failed"`
		Last      time.Time `json:"last,omitzero"`
		// LastFailed says that the reload at Last was refused.
		LastFailed bool `json:"last_failed,omitempty"`
	} `json:"reloads"`
	Problems  []Problem  `json:"problems,omitempty"`
	Pipelines []Pipeline `json:"pipelines,omitempty"`
}

// Budget is the inputs, the queues or the delivery budget.
type Budget struct {
	Name string `json:"name"`
	Used int64  `json:"used_bytes"`
	Size int64  `json:"size_bytes"`
}

// Account is one's part in a budget.
type Account struct {
	Used   int64 `json:"used_bytes"`
	Pinned int64 `json:"pinned_bytes,omitempty"`
	Floor  int64 `json:"floor_bytes"`
	Max    int64 `json:"max_bytes"`
}

// Pipeline is a pipeline in a [Status].
type Pipeline struct {
	Name string `json:"name"`
	// State is the worst severity among its problems, or OK.
	State         Severity         `json:"state"`
	Problems      []Problem        `json:"problems,omitempty"`
	Queue         string           `json:"queue"`
	Paused        bool             `json:"paused"`
	PausedSeconds float64          `json:"paused_seconds"`
	Memory        Account          `json:"memory"`
	WAL           *WAL             `json:"wal,omitempty"`
	DeadLetters   int64            `json:"dead_letters"`
	Dropped       map[string]int64 `json:"dropped,omitempty"`
	Inputs        []Input          `json:"inputs"`
	Filters       []Filter         `json:"filters,omitempty"`
	Outputs       []Output         `json:"outputs"`
	// ConditionFailures counts the times that a condition had no answer for an event.
	ConditionFailures int64 `json:"condition_failures,omitempty"`
}

// WAL is a pipeline's log on disk. It holds the offsets from First up to Next.
type WAL struct {
	Size    int64  `json:"size_bytes"`
	MaxSize int64  `json:"max_size_bytes"`
	First   uint64 `json:"first_offset"`
	Next    uint64 `json:"next_offset"`
}

// Component names an input, a filter or an output.
type Component struct {
	Name   string `json:"name"`
	Type   string `json:"type"`
	Listen string `json:"listen,omitempty"`
}

// Input is an input in a [Status].
type Input struct {
	Component
	Events      int64                       `json:"events"`
	Connections *int64                      `json:"connections,omitempty"`
	Files       *Files                      `json:"files,omitempty"`
	Rejections  map[accounting.Reason]int64 `json:"rejections,omitempty"`
	Ended       bool                        `json:"ended,omitempty"`
	Activity
	CodecFailures int64 `json:"codec_failures,omitempty"`
	// Refusals counts requests and connections, and Dropped the events that were lost or truncated.
	Refusals map[accounting.Reason]int64 `json:"refusals,omitempty"`
	Dropped  map[string]int64            `json:"dropped,omitempty"`
}

// Activity is when events have passed an input or an output.
type Activity struct {
	// Rate is the average of the last minute.
	Rate      float64   `json:"recent_events_per_second"`
	LastEvent time.Time `json:"last_event_time,omitzero"`
}

// Filter is a filter in a [Status].
type Filter struct {
	Component
	Events   int64   `json:"events"`
	Failures int64   `json:"failures"`
	Dropped  int64   `json:"dropped"`
	Seconds  float64 `json:"seconds"`
	// RecentEvents and RecentFailures count the last one to two minutes, under the current settings.
	RecentEvents   int64     `json:"recent_events"`
	RecentFailures int64     `json:"recent_failures"`
	LastFailure    time.Time `json:"last_failure_time,omitzero"`
	// Note explains a filter that is not in the config.
	Note string `json:"note,omitempty"`
}

// Output is an output and its queue in a [Status].
type Output struct {
	Component
	Events        int64                       `json:"events"`
	Committed     uint64                      `json:"committed_offset"`
	Lag           int64                       `json:"lag_events"`
	OldestSeconds float64                     `json:"oldest_event_age_seconds"`
	Unacked       int                         `json:"unacked_deliveries"`
	Redeliveries  int64                       `json:"redeliveries"`
	Memory        Account                     `json:"memory"`
	Delivery      Account                     `json:"delivery_memory"`
	Stopped       bool                        `json:"stopped,omitempty"`
	BlockedOn     string                      `json:"blocked_on,omitempty"`
	Rejections    map[accounting.Reason]int64 `json:"rejections,omitempty"`
	LatestReason  accounting.Reason           `json:"latest_reason,omitempty"`
	LatestAt      time.Time                   `json:"latest_reason_time,omitzero"`
	Activity
	// Waiting is Lag without the events that were dropped, or that the output's condition left out.
	Waiting int64 `json:"waiting_events"`
	// Dropped counts the events lost to when_full = "drop".
	Dropped int64 `json:"dropped_events,omitempty"`
	// DeadLetters counts those on disk. DeadLetterReason is that of the latest since the start.
	DeadLetters      int64  `json:"dead_letters,omitempty"`
	DeadLetterReason string `json:"latest_dead_letter_reason,omitempty"`
}
