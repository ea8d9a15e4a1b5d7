package recent

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheLastValueOutlastsAnOutageUpToItsLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stored atomic.Int64
		errDown := errors.New("down")
		c := Of(func(context.Context, int64) (int64, error) {
			if stored.Load() == 0 {
				return 0, errDown
			}
			return stored.Load(), nil
		})
		expect := func(limit time.Duration, want int64, wantErr error) {
			t.Helper()
			got, err := c.GetOrLast(t.Context(), limit)
			if !errors.Is(err, wantErr) || err == nil && got != want {
				t.Fatalf("got %d and %v, want %d and %v", got, err, want, wantErr)
			}
			synctest.Wait()
		}
		expect(OutageGrace, 0, errDown) // there is no last value yet
		stored.Store(7)
		time.Sleep(time.Second)
		expect(OutageGrace, 7, nil)

		stored.Store(0)
		time.Sleep(59 * time.Minute)
		expect(OutageGrace, 7, nil)
		time.Sleep(2 * time.Minute)
		expect(OutageGrace, 0, errDown)
		expect(24*time.Hour, 7, nil)

		stored.Store(8)
		time.Sleep(time.Second)
		expect(24*time.Hour, 7, nil) // this call starts the reading, and does not wait for it
		expect(24*time.Hour, 8, nil)
	})
}
