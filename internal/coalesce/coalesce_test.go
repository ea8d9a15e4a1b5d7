package coalesce

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
)

// squares is a source whose queries each wait for an element of answer.
type squares struct {
	answer  chan error
	mu      sync.Mutex
	queries [][]int
}

func (s *squares) load(ctx context.Context, keys []int) (map[int]int, error) {
	s.mu.Lock()
	s.queries = append(s.queries, keys)
	s.mu.Unlock()
	values := map[int]int{}
	for _, key := range keys {
		values[key] = key * key
	}
	select {
	case err := <-s.answer:
		return values, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// ask starts a call, and returns once it waits. The channel gets its result.
func ask(ctx context.Context, l *Loader[int, int], key int) <-chan string {
	result := make(chan string, 1)
	go func() { result <- fmt.Sprint(l.Get(ctx, key)) }()
	synctest.Wait()
	return result
}

func expect(t *testing.T, result <-chan string, want string) {
	t.Helper()
	if got := <-result; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestKeysThatArriveDuringAQueryShareTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := &squares{answer: make(chan error)}
		l := NewLoader(1, 3, source.load)
		var results []<-chan string
		// The second 2 must not get the answer of a query that had begun before it.
		for _, key := range []int{2, 2, 3, 4, 5} {
			results = append(results, ask(t.Context(), l, key))
		}
		source.answer <- nil
		source.answer <- nil
		source.answer <- errors.New("down")
		for i, want := range []string{"4 <nil>", "4 <nil>", "9 <nil>", "16 <nil>", "25 down"} {
			expect(t, results[i], want)
		}
		if got := fmt.Sprint(source.queries); got != "[[2] [2 3 4] [5]]" {
			t.Errorf("the queries were %s", got)
		}
	})
}

func TestACallerThatGivesUpHarmsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := &squares{answer: make(chan error)}
		l := NewLoader(1, 10, source.load)
		running, stopRunning := context.WithCancel(t.Context())
		waiting, stopWaiting := context.WithCancel(t.Context())
		first, alone := ask(running, l, 1), ask(waiting, l, 2)
		stopWaiting()
		expect(t, alone, "0 context canceled")
		leaving, staying := ask(running, l, 3), ask(t.Context(), l, 4)
		stopRunning()
		expect(t, first, "0 context canceled")
		expect(t, leaving, "0 context canceled")
		synctest.Wait()
		source.answer <- nil
		expect(t, staying, "16 <nil>")
		if got := fmt.Sprint(source.queries); got != "[[1] [3 4]]" {
			t.Errorf("the queries were %s", got)
		}
	})
}
