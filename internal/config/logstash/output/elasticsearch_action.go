package output

import (
	"slices"
	"strings"

	"github.com/pipeline/pipeline/internal/compat"
)

// readAction reads what is done with each document.
func (s *search) readAction() {
	action := s.String("action", "index")
	switch {
	case strings.Contains(action, "%{"):
		s.bulk.Action = readTemplate(s.Options, "action", action)
	case slices.Contains([]string{"index", "create", "update", "delete"}, action):
		s.native.Set("action", "action", action)
	default:
		s.Fail("action", "%q is not one of index, create, update, delete", action)
	}
	s.native.Set("id", "document_id", s.NativeTemplate("document_id", ""))
	s.native.Set("routing", "routing", s.NativeTemplate("routing", ""))
	s.native.Set("pipeline", "pipeline", s.NativeTemplate("pipeline", ""))
	s.bulk.Version = readTemplate(s.Options, "version", s.String("version", ""))
	s.bulk.VersionType = readTemplate(s.Options, "version_type", s.String("version_type", ""))
	s.Renamed("index_type", "document_type")
	s.Ignore("Elasticsearch 8 and OpenSearch 2 have no types, and Logstash sends them none either", "document_type")
	s.Refuse("set the join field with mutate, and routing to the parent's ID", "parent", "join_field")

	updates := action == "update" || !s.bulk.Action.IsZero()
	if s.Bool("doc_as_upsert", false) && updates {
		s.native.Set("upsert", "doc_as_upsert", true)
	}
	s.bulk.RetryOnConflict = s.Int("retry_on_conflict", 1)
	s.bulk.Upsert = readTemplate(s.Options, "upsert", s.String("upsert", ""))
	keys := map[string]string{"inline": "source", "indexed": "id", "file": "file"}
	script := compat.Script{
		Key:      keys[s.Enum("script_type", "inline", "inline", "indexed", "file")],
		Text:     s.String("script", ""),
		Lang:     s.String("script_lang", "painless"),
		Variable: s.String("script_var_name", "event"),
		Upsert:   s.Bool("scripted_upsert", false),
	}
	if script.Key == "id" {
		script.Lang = "" // a stored script has its own
	}
	if script.Text == "" || !updates {
		return
	}
	if strings.Contains(script.Text, "%{") {
		s.Fail("script", "cannot hold %%{field}, which would run a sender's text as code: read the field as params.%s.get('field')", script.Variable)
	}
	s.bulk.Script = &script
}
