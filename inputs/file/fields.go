package file

import (
	"bytes"
	"path/filepath"
	"strings"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/inputs/file/internal/lines"
)

// fields is what a file's events get beside their text.
type fields struct {
	bare      bool // they get only metadata, since a Logstash config adds the rest itself
	container bool

	path     string
	metadata []byte
	members  []byte // as for event.Batch.AppendMessage
	values   []field

	scratch []byte
	time    [len("2006-01-02T15:04:05.000000000Z")]byte

	paths struct{ path, stream, timestamp, namespace, pod, uid, container, id event.Path }
}

type field struct {
	path  event.Path
	value string
}

func newFields(bare, container bool) fields {
	f := fields{bare: bare, container: container}
	f.paths.path = event.PathOf("log", "file", "path")
	f.paths.stream = event.PathOf("stream")
	f.paths.timestamp = event.PathOf("@timestamp")
	f.paths.namespace = event.PathOf("kubernetes", "namespace")
	f.paths.pod = event.PathOf("kubernetes", "pod", "name")
	f.paths.uid = event.PathOf("kubernetes", "pod", "uid")
	f.paths.container = event.PathOf("kubernetes", "container", "name")
	f.paths.id = event.PathOf("container", "id")
	return f
}

// describe makes the fields those of a source.
func (f *fields) describe(input, path string) {
	if path == f.path {
		return
	}
	f.path = path
	f.metadata = appendMember(f.metadata[:0], `{"input":`, input)
	f.metadata = append(appendMember(f.metadata, `,"path":`, path), '}')
	if f.bare {
		return
	}
	f.values = append(f.values[:0], field{f.paths.path, path})
	f.members = append(appendMember(f.members[:0], `,"log":{"file":{"path":`, path), "}}"...)
	if !f.container {
		return
	}
	c := containerOf(path)
	if c.pod != "" {
		f.values = append(f.values, field{f.paths.namespace, c.namespace}, field{f.paths.pod, c.pod}, field{f.paths.container, c.name})
		f.members = appendMember(f.members, `,"kubernetes":{"namespace":`, c.namespace)
		f.members = appendMember(f.members, `,"pod":{"name":`, c.pod)
		if c.uid != "" {
			f.values = append(f.values, field{f.paths.uid, c.uid})
			f.members = appendMember(f.members, `,"uid":`, c.uid)
		}
		f.members = append(appendMember(f.members, `},"container":{"name":`, c.name), "}}"...)
	}
	if c.id != "" {
		f.values = append(f.values, field{f.paths.id, c.id})
		f.members = append(appendMember(f.members, `,"container":{"id":`, c.id), '}')
	}
}

func appendMember(dst []byte, opening, value string) []byte {
	return event.Text(value).AppendJSON(append(dst, opening...))
}

// membersOf returns the members of an event that has its text in "message". stamped says that they hold its time.
func (f *fields) membersOf(e *lines.Event) (members []byte, stamped bool) {
	if e.Stream == lines.NoStream && e.Faults == 0 && e.Tag == "" && e.LimitTag == "" {
		return f.members, false
	}
	members = f.scratch[:0]
	if timestamp := f.timestampOf(e); timestamp.Exists() {
		members = timestamp.AppendJSON(append(members, `,"@timestamp":`...))
		stamped = true
	}
	if e.Stream != lines.NoStream {
		members = appendMember(members, `,"stream":`, e.Stream.String())
	}
	members = append(members, f.members...)
	separator := `,"tags":[`
	for _, tag := range tagsOf(e) {
		if tag != "" {
			members = appendMember(members, separator, tag)
			separator = ","
		}
	}
	if separator == "," {
		members = append(members, ']')
	}
	f.scratch = members
	return members, stamped
}

// addTo gives the fields to an event that a codec has decoded from a line. What the event has itself stays.
func (f *fields) addTo(e *event.Event, line *lines.Event) {
	add := func(path event.Path, value string) {
		if !e.Get(path).Exists() {
			e.Set(path, event.Text(value))
		}
	}
	if line.Stream != lines.NoStream {
		if e.Time().Equal(e.Received()) {
			e.Set(f.paths.timestamp, f.timestampOf(line))
		}
		add(f.paths.stream, line.Stream.String())
	}
	for _, v := range f.values {
		add(v.path, v.value)
	}
	for _, tag := range tagsOf(line) {
		if tag != "" {
			e.Tag(tag)
		}
	}
}

func tagsOf(e *lines.Event) [4]string {
	tags := [4]string{2: e.Tag, 3: e.LimitTag}
	if e.Faults&event.Truncated != 0 {
		tags[0] = "_truncated"
	}
	if e.Faults&event.BadCharset != 0 {
		tags[1] = "_charsetfailure"
	}
	return tags
}

// timestampOf returns the time that the container runtime gave a line, in UTC. It is Missing if there is none.
func (f *fields) timestampOf(e *lines.Event) event.Value {
	const seconds = len("2006-01-02T15:04:05")
	text := e.Time
	if len(text) <= seconds {
		return event.Value{}
	}
	parsed, ok := event.ParseTime(event.TextBytes(text))
	switch {
	case !ok:
		return event.Value{}
	case len(text) <= len(f.time) && text[4] == '-' && text[10] == 'T' && text[seconds] == '.' && bytes.HasSuffix(text, []byte("Z")):
		return event.TextBytes(text)
	}
	return event.Timestamp(f.time[:0], parsed)
}

// container is what the path of a container's log says of it.
type container struct{ namespace, pod, uid, name, id string }

// containerOf knows the paths that the kubelet and Docker make:
//
//	/var/log/pods/NAMESPACE_POD_UID/CONTAINER/0.log
//	/var/log/containers/POD_NAMESPACE_CONTAINER-ID.log
//	/var/lib/docker/containers/ID/ID-json.log
func containerOf(path string) container {
	stem, _, _ := strings.Cut(filepath.Base(path), ".log")
	folder := filepath.Dir(path)
	if pod := strings.Split(filepath.Base(filepath.Dir(folder)), "_"); len(pod) == 3 && isDigits(stem) {
		return container{namespace: pod[0], pod: pod[1], uid: pod[2], name: filepath.Base(folder)}
	}
	if id, found := strings.CutSuffix(stem, "-json"); found && id == filepath.Base(folder) {
		return container{id: id}
	}
	stem = strings.TrimSuffix(filepath.Base(path), ".log") // a pod's name may have dots
	names := strings.Split(stem, "_")
	if dash := strings.LastIndexByte(names[len(names)-1], '-'); len(names) == 3 && dash > 0 {
		return container{pod: names[0], namespace: names[1], name: names[2][:dash], id: names[2][dash+1:]}
	}
	return container{}
}

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }
