package aggregate

import (
	"context"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/lang/field"
)

// finalTag marks an event that was made at a stop.
const finalTag = "_aggregatefinalflush"

// end deletes a task while e is being filtered. If it pushes, the map follows e as an event, made by the
// settings of maker.
func (f *filter) end(t *task, e *event.Event, maker *filter, pushes bool) {
	const scratchForByte = 8
	f.table.remove(t)
	if pushes && scratchForByte*t.Size() > e.Room() { // too large to follow e, but not for Emit
		maker.due = append(maker.due, t)
		return
	}
	if pushes {
		for _, made := range maker.eventsOf(t) {
			e.Insert(made)
		}
	}
	f.store.release(t)
}

// eventsOf returns the event of a task's map, unless timeout_code cancels it, and those that the code adds.
func (f *filter) eventsOf(t *task) []*event.Event {
	e := event.New()
	if err := t.Fill(e); err != nil {
		f.report(e, err)
	}
	if f.FollowsLogstash() {
		field.NewStamps().AddVersion(e)
	}
	if !f.TaskIDField.IsZero() {
		e.Set(f.TaskIDField, event.Text(t.id))
	}
	edit.Tag(e, f.TimeoutTags)
	if f.timeoutCode == nil {
		return []*event.Event{e}
	}
	extra, keep, err := f.timeoutCode.RunDetached(e)
	if err != nil {
		f.report(e, err)
	}
	if !keep {
		return extra
	}
	return append([]*event.Event{e}, extra...)
}

// Interval implements sdk.Emitter.
func (f *filter) Interval() time.Duration { return time.Second }

// Emit implements sdk.Emitter.
func (f *filter) Emit(_ context.Context, out *event.Batch, last bool) (more bool, _ error) {
	f.store.mu.Lock()
	defer f.store.mu.Unlock()
	if f.table.owner() == f && (last || len(f.due) == 0) {
		f.expire(last)
	}
	for len(f.ready) > 0 || len(f.due) > 0 {
		if len(f.ready) == 0 {
			f.ready = f.eventsOf(f.due[0])
			f.store.release(f.due[0])
			f.due[0] = nil
			f.due = f.due[1:]
			continue
		}
		e := f.ready[0]
		if last {
			e.Tag(finalTag)
		}
		if out.Len() > 0 && !out.Fits(e.PackedSize()) {
			return true, nil
		}
		out.Append(e)
		f.ready[0] = nil
		f.ready = f.ready[1:]
	}
	return false, nil
}

// expire ends the tasks whose time is up by the clock. At the filter's end it also pushes the maps that
// would otherwise be lost. Logstash does so only for push_previous_map_as_event, and a trial of its config,
// which loses nothing, shows what Logstash would give.
func (f *filter) expire(last bool) {
	wouldBeLost := f.store.path == "" && (!f.inTrial || !f.FollowsLogstash())
	all := last && (f.PushPrevious || f.PushOnTimeout && wouldBeLost)
	now := time.Now()
	for t := range f.table.all() {
		if !all && now.Sub(t.began) <= t.Timeout && now.Sub(t.touched) <= t.InactivityTimeout {
			continue
		}
		f.table.remove(t)
		if f.pushes() {
			f.due = append(f.due, t)
		} else {
			f.store.release(t)
		}
	}
}
