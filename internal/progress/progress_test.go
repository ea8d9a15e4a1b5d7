package progress_test

import (
	"bytes"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"healthctl/internal/progress"
)

func TestQuickWorkAndNoDisplayDrawNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		for _, display := range []*progress.Display{nil, progress.On(&out)} {
			bar := display.Start("loading", 10)
			bar.Add(10)
			bar.Finish()
		}
		if out.Len() > 0 {
			t.Errorf("it drew %q", out.String())
		}
	})
}

// watcher is a terminal that calls seen when it shows a text.
type watcher struct {
	text string
	seen func()
}

func (w watcher) Write(p []byte) (int, error) {
	if bytes.Contains(p, []byte(w.text)) {
		w.seen()
	}
	return len(p), nil
}

func TestLongWorkShowsItsLabel(t *testing.T) {
	shown := make(chan struct{})
	bar := progress.On(watcher{"loading", sync.OnceFunc(func() { close(shown) })}).Start("loading", 10)
	defer bar.Finish()
	select {
	case <-shown:
	case <-time.After(time.Minute):
		t.Error("no bar was drawn")
	}
}
