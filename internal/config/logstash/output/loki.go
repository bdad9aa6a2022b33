package output

import (
	"bytes"
	"io"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/compat"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
	"github.com/pipeline/pipeline/internal/lang/field"
	"github.com/pipeline/pipeline/internal/settings"
	"github.com/pipeline/pipeline/internal/transport/tlsconfig"
)

func loki(o *plugin.Options) plugin.Output {
	n := plugin.NewNative("loki")
	o.Require("url")
	url := o.String("url", "")
	n.Set("url", "url", url)
	setLogin(&n, o.String("username", ""), o.String("password", ""))
	n.Set("tenant", "tenant_id", o.String("tenant_id", ""))
	n.Set("batch.linger", "batch_wait", o.Duration("batch_wait", time.Second, time.Second).String())
	secure := strings.HasPrefix(url, "https:")
	for option, key := range map[string]string{"ca_cert": "tls.ca", "cert": "tls.cert", "key": "tls.key"} {
		if path := o.File(option); secure {
			n.Set(key, option, path)
		}
	}
	if o.Bool("insecure_skip_verify", false) && secure {
		skipVerification(&n)
	}
	o.Value("codec") // which the plugin does not use either
	o.Ignore("a request has up to 1 MiB, and is retried with a backoff for as long as it takes", "batch_size", "min_delay", "max_delay", "retries")

	line := o.Field("message_field", "message")
	codec{encoding: compat.Encoding{Write: func(w io.Writer, e *event.Event) { writeLokiLine(w, e, line) }}}.apply(&n)
	lineKey := strings.Trim(o.String("message_field", "message"), "[]")
	included, metadata := o.Strings("include_fields"), o.Strings("metadata_fields")
	fields := compat.Loki{Labels: topFields(func(key string) bool {
		return key != lineKey && !slices.Contains(metadata, key) && (len(included) == 0 || slices.Contains(included, key))
	})}
	if len(metadata) > 0 {
		fields.Metadata = topFields(func(key string) bool { return slices.Contains(metadata, key) })
	}
	plugin.Adjust(&n, func(s interface{ SetLoki(compat.Loki) }) { s.SetLoki(fields) })
	return plugin.Output{Native: n}
}

// writeLokiLine writes the whole event if it lacks the field. Logstash would drop it.
func writeLokiLine(w io.Writer, e *event.Event, line field.Ref) {
	switch v := line.Get(e); v.Kind() {
	case event.Missing:
		_ = e.WriteJSON(w) // the writer keeps the error
	case event.String:
		_, _ = w.Write(v.Bytes())
	default:
		_, _ = w.Write(field.AppendString(nil, v))
	}
}

// topFields yields those of an event's top-level fields that are wanted, but for hashes and names with @.
func topFields(wanted func(key string) bool) compat.Fields {
	return func(e *event.Event) iter.Seq2[[]byte, []byte] {
		return func(yield func([]byte, []byte) bool) {
			var text []byte
			for key, v := range e.Get(event.Path{}).Members() {
				if bytes.HasPrefix(key, []byte("@")) || v.Kind() == event.Object || !wanted(string(key)) {
					continue
				}
				text = field.AppendString(text[:0], v)
				if !yield(key, text) {
					return
				}
			}
		}
	}
}

// skipVerification has an output take any certificate from its server.
func skipVerification(n *plugin.Native) {
	n.Table("tls")
	plugin.Adjust(n, func(decoded any) {
		for _, found := range settings.Find[interface{ SetExtra(tlsconfig.Extra) }](decoded) {
			found.Table.SetExtra(tlsconfig.Extra{Unverified: true})
		}
	})
}
