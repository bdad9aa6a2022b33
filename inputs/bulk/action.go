package bulk

import (
	"errors"
	"fmt"
	"net/url"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/inputs/internal/transcode"
)

// maxAction bounds an action's line, and what a URL adds to it.
const maxAction = 4 << 10

// target is where a document is meant to go. Each part is JSON, or nil.
type target struct{ index, id, routing, pipeline []byte }

// defaultTarget returns what the URL says for all of a request's documents.
func defaultTarget(path []string, query url.Values) (t target, err error) {
	quote := func(text string) []byte {
		if text == "" {
			return nil
		}
		return event.Text(text).AppendJSON(nil)
	}
	if len(path) > 1 {
		t.index = quote(path[0])
	}
	t.routing = quote(query.Get("routing"))
	t.pipeline = quote(query.Get("pipeline"))
	if len(t.index)+len(t.routing)+len(t.pipeline) > maxAction/4 {
		return t, fmt.Errorf("the URL's index, routing and pipeline are longer than %d bytes", maxAction/4)
	}
	return t, nil
}

// parseAction reads a line such as {"index":{"_index":"logs"}}. The target may point into it.
func parseAction(line []byte, defaults target) (name string, t target, err error) {
	if !transcode.IsObject(line) {
		return "", t, errors.New("it is not a JSON object")
	}
	var options []byte
	for key, value := range transcode.Members(line) {
		if options != nil {
			return "", t, errors.New("it has more than one action")
		}
		options = value
		for _, known := range [...]string{"index", "create", "update", "delete"} {
			if string(key) == known {
				name = known
			}
		}
	}
	if name == "" || options[0] != '{' {
		return "", t, errors.New(`it must be one of index, create, update and delete, as in {"index":{}}`)
	}
	t = defaults
	for key, value := range transcode.Members(options) {
		var part *[]byte
		switch string(key) {
		case "_index":
			part = &t.index
		case "_id":
			part = &t.id
		case "routing", "_routing":
			part = &t.routing
		case "pipeline":
			part = &t.pipeline
		}
		switch first := value[0]; {
		case part == nil, first == 'n':
		case first == '{', first == '[':
			return "", t, fmt.Errorf("its %s must be a string", key)
		case first == '"':
			*part = value
		default:
			*part = fmt.Appendf(nil, `"%s"`, value)
		}
	}
	return name, t, nil
}

// appendMetadata appends the members that an action gives "@metadata".
func (t target) appendMetadata(dst []byte, action string) []byte {
	dst = append(append(append(dst, `"action":"`...), action...), '"')
	dst = appendMember(dst, `,"index":`, t.index)
	dst = appendMember(dst, `,"id":`, t.id)
	dst = appendMember(dst, `,"routing":`, t.routing)
	return appendMember(dst, `,"pipeline":`, t.pipeline)
}

// appendItem appends the start of an action's result, up to the status.
func (t target) appendItem(dst []byte, action string) []byte {
	dst = append(append(append(dst, `{"`...), action...), `":{"_index":`...)
	if t.index == nil {
		dst = append(dst, `""`...) // typed clients need one
	}
	return appendMember(append(dst, t.index...), `,"_id":`, t.id)
}

func appendMember(dst []byte, opening string, value []byte) []byte {
	if value == nil {
		return dst
	}
	return append(append(dst, opening...), value...)
}
