// Package logging writes the log that people read: a time and a sentence on each line, with no password in it.
//
// It imports only from internal.
package logging

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"

	"healthctl/internal/config"
	"healthctl/internal/layout"
)

// New returns a logger that writes to out. It takes the time from now, which may be a clock of a replay.
func New(out io.Writer, now func() time.Time) *slog.Logger {
	return slog.New(handler{out: out, now: now})
}

// Discard returns a logger that writes nothing.
func Discard() *slog.Logger { return slog.New(slog.DiscardHandler) }

// handler prints a record's message, and then the value of each attribute after a colon.
// So log.Warn("metrics", "error", err) reads as "metrics: the cause".
type handler struct {
	out        io.Writer
	now        func() time.Time
	attributes []slog.Attr
}

func (handler) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }

func (h handler) Handle(_ context.Context, r slog.Record) error {
	r = r.Clone()
	r.AddAttrs(h.attributes...)
	parts := []string{r.Message}
	for attribute := range r.Attrs {
		parts = append(parts, attribute.Value.Resolve().String())
	}
	line := strings.ReplaceAll(strings.Join(parts, ": "), "\n", "; ")
	_, err := fmt.Fprintln(h.out, h.now().Format(time.DateTime), layout.Safe(config.Redact(line)))
	return err
}

func (h handler) WithAttrs(attributes []slog.Attr) slog.Handler {
	h.attributes = slices.Concat(h.attributes, attributes)
	return h
}

// WithGroup changes nothing, since the names of attributes are not printed.
func (h handler) WithGroup(string) slog.Handler { return h }
