package aggregate

import (
	"container/list"
	"errors"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/filters/internal/state"
	"github.com/pipeline/pipeline/internal/lang/ruby"
)

var errFull = errors.New("the maps fill their share of the pipeline's memory: shorten timeout, or raise memory.limit")

// task is a map and its times. Those of ruby.Task may be the events', and these are the clock's.
type task struct {
	*ruby.Task
	id             string
	began, touched time.Time
	size           int // as the store counts it
	place          *list.Element
}

func newTask(id string, now time.Time) *task {
	return &task{Task: ruby.NewTask(id), id: id, began: now, touched: now}
}

// table is the tasks under one task_id.
type table struct {
	byID    map[string]*task
	order   list.List // the oldest first
	filters []*filter // as they were opened
	count   atomic.Int64
}

// owner returns the filter whose timeout settings count. During a reload that is the new one.
func (t *table) owner() *filter {
	for _, f := range slices.Backward(t.filters) {
		if f.given() {
			return f
		}
	}
	return t.filters[0]
}

func (t *table) oldest() *task {
	for task := range t.all() {
		return task
	}
	return nil
}

// all yields the tasks, the oldest first. The one that it yields may be removed.
func (t *table) all() iter.Seq[*task] {
	return func(yield func(*task) bool) {
		for place := t.order.Front(); place != nil; {
			next := place.Next()
			if !yield(place.Value.(*task)) {
				return
			}
			place = next
		}
	}
}

func (t *table) add(task *task) {
	t.byID[task.id] = task
	task.place = t.order.PushBack(task)
	t.count.Add(1)
}

func (t *table) remove(task *task) {
	delete(t.byID, task.id)
	t.order.Remove(task.place)
	t.count.Add(-1)
}

// store is the maps of one pipeline. It lasts for as long as any of its aggregate filters is open, and so
// through a reload that changes them.
type store struct {
	account *accounting.Account
	filters int // guarded by the lock of stores

	mu     sync.Mutex
	tables map[string]*table
	path   string // of the file to save to
	charge *state.Charge
	// size is what the tasks take. It passes the charge by one event's additions at most, since no map may
	// grow while it does.
	size int
}

// stores finds a pipeline's store by its account.
var stores struct {
	sync.Mutex
	byAccount map[*accounting.Account]*store
}

// join gives a filter its store and its table.
func join(f *filter, account *accounting.Account) error {
	stores.Lock()
	defer stores.Unlock()
	s := stores.byAccount[account]
	if s == nil {
		s = &store{account: account, tables: map[string]*table{}, charge: state.NewCharge(account)}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if path := string(f.MapsPath); path != "" && path != s.path {
		if err := s.load(path); err != nil {
			if s.filters == 0 {
				s.charge.Close()
			}
			return err
		}
		s.path = path
	}
	if stores.byAccount == nil {
		stores.byAccount = map[*accounting.Account]*store{}
	}
	stores.byAccount[account] = s
	s.filters++
	f.store = s
	f.table = s.table(f.TaskID.String())
	f.table.filters = append(f.table.filters, f)
	return nil
}

// leave undoes join. The last filter to leave saves the maps.
func leave(f *filter) error {
	stores.Lock()
	defer stores.Unlock()
	s := f.store
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range f.due {
		s.release(t)
	}
	f.table.filters = slices.DeleteFunc(f.table.filters, func(other *filter) bool { return other == f })
	s.filters--
	if s.filters > 0 {
		if len(f.table.filters) == 0 && s.path == "" { // nobody would expire them
			for t := range f.table.all() {
				f.table.remove(t)
				s.release(t)
			}
		}
		return nil
	}
	delete(stores.byAccount, s.account)
	defer s.charge.Close()
	return s.save()
}

func (s *store) table(taskID string) *table {
	if s.tables[taskID] == nil {
		s.tables[taskID] = &table{byID: map[string]*task{}}
	}
	return s.tables[taskID]
}

// admit adds a task to a table if there is room for it.
func (s *store) admit(table *table, t *task) bool {
	s.recharge(t)
	if s.isFull() {
		s.release(t)
		return false
	}
	table.add(t)
	return true
}

// recharge counts a task at its present size.
func (s *store) recharge(t *task) {
	const overhead = 256 // this package's part
	size := overhead + len(t.id) + t.Size()
	s.size += size - t.size
	t.size = size
	s.settle()
}

func (s *store) release(t *task) {
	s.size -= t.size
	t.size = 0
	s.settle()
}

// isFull reports whether the tasks take more than can be charged.
func (s *store) isFull() bool {
	s.settle()
	return s.size > s.charge.Used()
}

func (s *store) settle() {
	if lacking := s.size - s.charge.Used(); lacking > 0 {
		s.charge.Grow(lacking)
	} else {
		s.charge.Shrink(-lacking)
	}
}
