package xml

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/antchfx/xpath"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/lang/field"
)

// query is an XPath expression, and the field for its results.
type query struct {
	target       event.Path
	truePrefixes bool
	compiled     sync.Pool // of *xpath.Expr, which is not safe for concurrent use
}

func newQuery(source string, namespaces map[string]string, target event.Path) (*query, error) {
	if len(namespaces) == 0 {
		namespaces = nil // and so the document's own prefixes count
	}
	if _, err := xpath.CompileWithNS(source, namespaces); err != nil {
		return nil, err
	}
	q := &query{target: target, truePrefixes: strings.Count(source, "name(") > strings.Count(source, "local-name(")}
	q.compiled.New = func() any {
		expression, _ := xpath.CompileWithNS(source, namespaces)
		return expression
	}
	return q, nil
}

// run leaves the results' texts in s.List, and returns how many there are. It reports false if the
// expression fails, or takes too long or too much memory.
func (q *query) run(e *event.Event, d document, c *config, s *edit.Scratch) (results int, ok bool) {
	// The library also panics at a function's argument of the wrong type.
	defer func() { ok = recover() == nil && ok }()
	root := &navigator{search: &search{d, c.RemoveNamespaces, q.truePrefixes, d.steps()}}
	expression := q.compiled.Get().(*xpath.Expr)
	s.List = s.List[:0]
	add := func(text []byte) {
		s.List = edit.AppendElement(s.List, event.TextBytes(text))
		results++
	}
	switch result := expression.Evaluate(root).(type) {
	case string:
		add([]byte(result))
	case bool:
		if result || !c.FollowsLogstash() {
			add(strconv.AppendBool(nil, result))
		}
	case float64:
		add(numberText(result, c.FollowsLogstash()))
	case *xpath.NodeIterator:
		var found []int32
		for result.MoveNext() {
			found = append(found, result.Current().(*navigator).at)
		}
		slices.Sort(found)
		for _, id := range slices.Compact(found) {
			s.Text = printer{d, c}.appendResult(s.Text[:0], id)
			add(s.Text)
			if !edit.Fits(e, s.List) {
				return 0, false
			}
		}
	}
	q.compiled.Put(expression)
	return results, true
}

func numberText(f float64, asLogstash bool) []byte {
	if v := field.Float(f); asLogstash && v.Kind() == event.Number {
		return v.Bytes()
	}
	return strconv.AppendFloat(nil, f, 'f', -1, 64)
}
