package mutate

import (
	"fmt"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/lang/expression"
)

// step is an operation, and the entry of the config that it comes from.
type step struct {
	apply   operation
	key     string
	path    event.Path
	setting any // what the entry gives the field, if the key is a table
}

// goesOn reports whether the filter goes on after the step has failed. Logstash's convert never fails, so a
// config from there counts on what follows it, such as the removal of a secret, when a log has "-" for a number.
func (s *step) goesOn() bool { return s.key == "convert" }

// whyNot says why the step has failed on an event.
func (s *step) whyNot(e *event.Event) string {
	return fmt.Sprintf("%s %s: %s", s.key, s.path, s.cause(e))
}

func (s *step) cause(e *event.Event) string {
	switch setting := s.setting.(type) {
	case event.Path:
		return edit.WhyNotSet(e, setting)
	case expression.Expression:
		if _, err := setting.Eval(e); err != nil {
			return err.Error()
		}
	}
	switch {
	case edit.Obstacle(e, s.path) != "":
	case s.key == "convert":
		return fmt.Sprintf("%s is not of the type %s", edit.Describe(e.Get(s.path)), s.setting)
	case s.key == "gsub":
		return edit.SubstitutionLimits
	case s.key == "merge":
		return "an object can be merged only with another object"
	}
	return edit.WhyNotSet(e, s.path)
}
