package reports

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/google/renameio/v2"
	"github.com/zeebo/xxh3"

	"healthctl/internal/store"
	"healthctl/rules"
)

// RuleBook holds the last good WeekRule of a location. With no location, it
// holds those that were saved in the store, or else the built-in ones.
type RuleBook struct {
	Location string
	Store    store.Records

	current atomic.Pointer[rules.WeekRules]
	reading sync.Mutex
	text    string
	trouble error
}

// kept labels the store's copy of the rules, which outlives a restart while their source is down.
func (b *RuleBook) kept() store.RecordKey {
	return store.RecordKey{Group: "weekrule", Name: fmt.Sprintf("%016x", xxh3.HashString(b.Location))}
}

// Open reads the rules. If they are broken and good ones were read before, it takes those and tells why.
func (b *RuleBook) Open(ctx context.Context, log *slog.Logger) error {
	refused := b.Reload(ctx)
	if refused == nil {
		return nil
	}
	text, err := store.Setting[string](ctx, b.Store, b.kept())
	if err != nil || text == "" || b.use(text) != nil {
		return refused
	}
	log.Warn(fmt.Sprintf("the last good rules stay in force: %v", refused))
	return nil
}

// Current returns the rules in force. The pointer changes only when they do.
func (b *RuleBook) Current() *rules.WeekRules { return b.current.Load() }

// Text returns the rules in force as they were written, and why newer ones are refused, if they are.
func (b *RuleBook) Text() (text string, trouble error) {
	b.reading.Lock()
	defer b.reading.Unlock()
	return cmp.Or(b.text, rules.BuiltInText), b.trouble
}

// Reload looks for a change. Broken rules give an error, and change nothing.
func (b *RuleBook) Reload(ctx context.Context) (err error) {
	b.reading.Lock()
	defer b.reading.Unlock()
	defer func() { b.trouble = err }()
	if b.Location == "" {
		text, err := store.Setting[string](ctx, b.Store, b.kept())
		if err != nil {
			return err
		}
		return b.use(cmp.Or(text, rules.BuiltInText))
	}
	text, name, err := readRules(ctx, b.Location)
	if err != nil || text == b.text && b.Current() != nil {
		return err
	}
	if err := b.use(text); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if err := b.keep(ctx, text); !errors.Is(err, store.ErrReadOnly) {
		return err
	}
	return nil
}

func (b *RuleBook) use(text string) error {
	if text == b.text && b.Current() != nil {
		return nil
	}
	parsed, err := rules.Parse(text, Metrics())
	if err == nil {
		b.text = text
		b.current.Store(&parsed)
	}
	return err
}

func (b *RuleBook) keep(ctx context.Context, text string) error {
	return store.SetSetting(ctx, b.Store, b.kept(), text)
}

// ErrRulesElsewhere says that the rules cannot be changed from here.
var ErrRulesElsewhere = errors.New("the rules come from a configuration centre; change them there")

// Editable reports whether Save can work.
func (b *RuleBook) Editable() bool { return !isURL(b.Location) }

// Save checks new rules, and puts them in force: in their file, or with no location in the store.
func (b *RuleBook) Save(ctx context.Context, given rules.WeekRules) error {
	if !b.Editable() {
		return ErrRulesElsewhere
	}
	before, _ := b.Text()
	text := given.Rewrite(before)
	if _, err := rules.Parse(text, Metrics()); err != nil {
		return err
	}
	var err error
	if b.Location == "" {
		err = b.keep(ctx, text)
	} else if path, missing := filepath.EvalSymlinks(b.Location); missing != nil {
		err = missing
	} else {
		err = renameio.WriteFile(path, []byte(text), 0o644)
	}
	if err != nil {
		return err
	}
	return b.Reload(ctx)
}
