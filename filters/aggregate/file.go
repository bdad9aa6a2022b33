package aggregate

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/pipeline/pipeline/core/event"
)

// savedTask is a line of the file at maps_path.
type savedTask struct {
	TaskID            string          `json:"task_id"`
	ID                string          `json:"id"`
	Began             time.Time       `json:"began"`
	Touched           time.Time       `json:"touched"`
	Created           time.Time       `json:"created"`
	LastEvent         time.Time       `json:"last_event"`
	Timeout           time.Duration   `json:"timeout_ns"`
	InactivityTimeout time.Duration   `json:"inactivity_timeout_ns"`
	Map               json.RawMessage `json:"map"`
	Metadata          json.RawMessage `json:"metadata"`
}

// save writes the maps whole or not at all.
func (s *store) save() error {
	if s.path == "" || s.size == 0 {
		return nil
	}
	file, err := os.OpenFile(s.path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return fmt.Errorf("saving the maps: %w", err)
	}
	buffer := bufio.NewWriter(file)
	encoder := json.NewEncoder(buffer)
	var unsaved error // a value that JSON cannot hold
	for taskID, table := range s.tables {
		for t := range table.all() {
			e := bareEvent()
			unsaved = cmp.Or(unsaved, t.Fill(e))
			fields := e.Get(event.Path{}).AppendJSON(nil)
			metadata := e.Get(event.PathOf("@metadata")).AppendJSON(nil)
			saved := savedTask{taskID, t.id, t.began, t.touched, t.Created, t.LastEvent, t.Timeout, t.InactivityTimeout, fields, metadata}
			unsaved = cmp.Or(unsaved, encoder.Encode(saved))
		}
	}
	err = errors.Join(buffer.Flush(), file.Sync(), file.Close())
	if err == nil {
		err = os.Rename(file.Name(), s.path)
	}
	err = cmp.Or(err, unsaved)
	if err != nil {
		return fmt.Errorf("saving the maps: %w", err)
	}
	return nil
}

// load takes the maps out of a file, and removes it lest a crash bring them back once they have been pushed.
func (s *store) load(path string) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		_, err = os.Stat(filepath.Dir(path)) // better to learn now that they could not be saved
		return err
	}
	if err != nil {
		return err
	}
	defer file.Close()
	for decoder := json.NewDecoder(file); decoder.More(); {
		var saved savedTask
		if err := decoder.Decode(&saved); err != nil || saved.TaskID == "" {
			return fmt.Errorf("%s does not hold maps that this program saved, and Logstash's cannot be read: move it away", path)
		}
		table := s.table(saved.TaskID)
		if table.byID[saved.ID] != nil {
			continue
		}
		t, err := saved.restore()
		if err == nil && !s.admit(table, t) {
			err = errFull
		}
		if err != nil {
			return fmt.Errorf("reading %s: %w", path, err)
		}
	}
	return os.Remove(path)
}

func (s *savedTask) restore() (*task, error) {
	t := newTask(s.ID, s.Began)
	t.touched = s.Touched
	t.Created = s.Created
	t.LastEvent = s.LastEvent
	t.Timeout = s.Timeout
	t.InactivityTimeout = s.InactivityTimeout
	e := bareEvent()
	timestamp, _, _ := e.MergeJSON(s.Map)
	e.Set(event.PathOf("@timestamp"), timestamp)
	e.Set(event.PathOf("@metadata"), event.ParseJSON(s.Metadata))
	return t, t.Load(e)
}

// bareEvent has no field at all.
func bareEvent() *event.Event {
	e := event.New()
	e.Remove(event.PathOf("@timestamp"))
	return e
}
