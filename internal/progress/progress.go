// Package progress draws bars for long work. A nil Display or Bar draws
// nothing, so callers need not ask whether there is a terminal.
//
// It imports nothing from this module.
package progress

import (
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

const (
	// Work that ends sooner than showAfter shows no bar.
	showAfter = 300 * time.Millisecond
	refresh   = 100 * time.Millisecond
)

// Display is a terminal on which bars are drawn.
type Display struct{ out io.Writer }

// On returns a display that draws on the terminal.
func On(terminal io.Writer) *Display { return &Display{out: terminal} }

// Bar shows how much of one piece of work is done.
type Bar struct {
	done     atomic.Int64
	finished chan struct{}
	drawing  sync.WaitGroup
}

// Start begins a bar for work of the given size. End it with Finish.
func (d *Display) Start(label string, total int64) *Bar {
	if d == nil {
		return nil
	}
	b := &Bar{finished: make(chan struct{})}
	b.drawing.Go(func() {
		select {
		case <-b.finished:
		case <-time.After(showAfter):
			b.draw(d.out, label, total)
		}
	})
	return b
}

func (b *Bar) draw(out io.Writer, label string, total int64) {
	bars := mpb.New(mpb.WithOutput(out), mpb.WithWidth(40), mpb.WithRefreshRate(refresh), mpb.WithAutoRefresh())
	bar := bars.AddBar(total, mpb.BarRemoveOnComplete(),
		mpb.PrependDecorators(decor.Name(label+" ")),
		mpb.AppendDecorators(decor.Percentage(decor.WCSyncSpace), decor.Elapsed(decor.ET_STYLE_GO, decor.WCSyncSpace)))
	defer bars.Wait()
	for {
		bar.SetCurrent(min(b.done.Load(), total-1))
		select {
		case <-b.finished:
			bar.Abort(true)
			return
		case <-time.After(refresh):
		}
	}
}

// Add records that n more units are done.
func (b *Bar) Add(n int64) {
	if b != nil {
		b.done.Add(n)
	}
}

// Finish takes the bar off the screen.
func (b *Bar) Finish() {
	if b != nil {
		close(b.finished)
		b.drawing.Wait()
	}
}
