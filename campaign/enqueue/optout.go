package campaign

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"healthctl/campaign/delivery"
	"healthctl/internal/engine"
	"healthctl/internal/store"
	"healthctl/rules/audience"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

const optOutColumn = tables.OptOut

var optedOut = tables.OptedOutSQL(optOutColumn)

// optOuts is how far this process has seen users.opt_out copied to the store, where workers on any machine read it.
type optOuts struct {
	mu   sync.Mutex
	head warehouse.Commit
	// mark is the outbox's at that time.
	mark delivery.Mark
}

// optOutLabel names how far the copy has got. Format 1 kept that under another name, for a copy that
// lacks the opt-outs which are stored under other spellings, so such a copy is made anew.
var optOutLabel = store.RecordKey{Group: "outbox", Name: "opt-outs-2"}

// shareOptOuts brings the store's copy up to date.
func (c *Campaigns) shareOptOuts(ctx context.Context) (err error) {
	o := &c.optOuts
	o.mu.Lock()
	defer o.mu.Unlock()
	board, boardErr := c.Outbox.CampaignStates.Get(ctx)
	head, err := c.Warehouse.Head(ctx)
	if err := errors.Join(boardErr, err); err != nil || head == o.head && board.Restored == o.mark.Restored {
		return err
	}
	unlock, err := c.Warehouse.Lock(ctx, "opt-outs")
	if err != nil {
		return err
	}
	defer unlock()
	s, err := c.Warehouse.Snapshot(ctx, tables.Users)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	known := slices.ContainsFunc(s.Columns(tables.Users), func(column warehouse.Column) bool { return column.Name == optOutColumn })
	if known && (len(s.Changed(tables.Users, warehouse.Region{}, o.head)) > 0 || board.Restored != o.mark.Restored) {
		err = c.copyOptOuts(ctx, s)
	}
	if err == nil {
		o.head, o.mark = s.Position.Commit, board.Mark
	}
	return err
}

func (c *Campaigns) copyOptOuts(ctx context.Context, s *warehouse.Snapshot) error {
	copied, err := store.Setting[warehouse.Checkpoint](ctx, c.Store, optOutLabel)
	if err != nil {
		return err
	}
	if passed, err := c.Warehouse.Passed(ctx, copied); err != nil {
		return err
	} else if !passed {
		copied.Commit = 0
	}
	if len(s.Changed(tables.Users, warehouse.Region{}, copied.Commit)) == 0 {
		return nil
	}
	e, err := c.Warehouse.WideEngine()
	if err != nil {
		return err
	}
	anyone, err := c.Store.List(ctx, store.Recipients, delivery.OptOuts, "", 1)
	if err != nil {
		return err
	}
	labels := map[bool][]store.RecordKey{}
	flush := func() error {
		defer clear(labels)
		return c.withoutErased(ctx, func(erased func(string) bool) error {
			unwilling := slices.DeleteFunc(labels[true], func(label store.RecordKey) bool { return erased(label.Name) })
			return errors.Join(c.Store.Delete(ctx, store.Recipients, labels[false]), store.Update(ctx, c.Store, store.Recipients, unwilling, func(r *store.Record) error {
				r.Value = "true"
				return nil
			}))
		})
	}
	var ssoid string
	var unwilling bool
	if err := e.Each(ctx, fmt.Sprintf(`SELECT ssoid, %s AS unwilling
		FROM (%s) SEMI JOIN (%s) USING (ssoid) WHERE unwilling OR %t ORDER BY ssoid`,
		optedOut, s.Rows(tables.Users, warehouse.Region{}), s.Changes(tables.Users, warehouse.Region{}, copied.Commit), len(anyone) > 0), []any{&ssoid, &unwilling}, func() error {
		if labels[unwilling] = append(labels[unwilling], store.RecordKey{Group: delivery.OptOuts, Name: ssoid}); len(labels[unwilling]) < batchUsers {
			return nil
		}
		return flush()
	}); err != nil {
		return err
	}
	if err := flush(); err != nil {
		return err
	}
	return store.SetSetting(ctx, c.Store, optOutLabel, s.Position)
}

// unwilling lists, in order, the users who have opted out.
func (k *facts) unwilling(ctx context.Context) ([]string, error) {
	if _, known := k.Schema.Find(audience.Users, optOutColumn); !known {
		return nil, nil
	}
	return engine.Column[string](ctx, k.engine, "SELECT ssoid FROM ("+k.Rows(tables.Users, warehouse.Region{})+") WHERE "+optedOut+" ORDER BY ssoid")
}
