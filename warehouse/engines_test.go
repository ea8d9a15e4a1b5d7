package warehouse

import (
	"testing"
	"time"

	"healthctl/internal/engine"
)

func TestTwoEnginesShareWhatOneMayHaveAlone(t *testing.T) {
	type starter func(*Warehouse) (*engine.Engine, error)
	for alone, order := range map[string][2]starter{
		"600.0 MiB": {(*Warehouse).Engine, (*Warehouse).WideEngine},
		"450.0 MiB": {(*Warehouse).WideEngine, (*Warehouse).Engine},
	} {
		w, err := Create(t.Context(), Options{Dir: t.TempDir(), Memory: 1000 << 20, Clock: time.Now})
		must(t, err)
		expectLimit := func(start starter, want string) {
			t.Helper()
			e, err := start(w)
			must(t, err)
			got, err := engine.Column[string](t.Context(), e, "SELECT current_setting('memory_limit')")
			must(t, err)
			if got[0] != want {
				t.Errorf("the limit is %s, not %s", got[0], want)
			}
		}
		expectLimit(order[0], alone)
		_, err = order[1](w)
		must(t, err)
		expectLimit((*Warehouse).Engine, "200.0 MiB")
		expectLimit((*Warehouse).WideEngine, "400.0 MiB")
		must(t, w.Close())
	}
}
