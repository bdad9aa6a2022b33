package memo

import (
	"fmt"
	"sync"
	"testing"
)

func TestValuesStayWithTheirKeysAndWithinTheLimit(t *testing.T) {
	const limit = 64 << 10
	table := New[int](limit, 200)
	var workers sync.WaitGroup
	for worker := range 4 {
		workers.Go(func() {
			for i := range 5000 {
				n := i * (worker + 1) % 1000
				key := fmt.Append(nil, n)
				value := table.Get(key)
				if value == nil {
					value = table.Put(key, n, n)
				}
				if *value != n {
					t.Errorf("%s gives %d", key, *value)
				}
			}
		})
	}
	workers.Wait()
	held := 0
	for n := range 1000 {
		if table.Get(fmt.Append(nil, n)) != nil {
			held += n
		}
	}
	if held > limit || held < limit/2 {
		t.Errorf("it holds %d bytes of values", held)
	}
}
