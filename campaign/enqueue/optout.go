package enqueue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"healthctl/campaign/delivery"
	"healthctl/campaign/history"
	"healthctl/internal/calendar"
	"healthctl/internal/store"
	"healthctl/sql"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// optOutConsumer copies users.opt_out to the store, where workers on any machine read it. Its position is a
// checkpoint in that store and not a cursor, so a store that was emptied or restored gets what it lacks.
var optOutConsumer = warehouse.Consumer{Name: "opt-outs", Inputs: []*warehouse.Table{tables.Users}}

// optOutCheckpoint names that checkpoint. Format 1 kept it under another name, for a copy that
// lacks the opt-outs which are stored under other spellings, so such a copy is made anew.
var optOutCheckpoint = store.RecordKey{Group: "outbox", Name: "opt-outs-2"}

// optOutProgress is how far this process has seen the copy get. It saves a read of the store while no user changes.
type optOutProgress struct {
	mu   sync.Mutex
	head warehouse.Commit
	// restored is when the outbox had last been restored at that time.
	restored calendar.Micros
}

// shareOptOuts brings the store's copy up to date.
func (e *Enqueuer) shareOptOuts(ctx context.Context) (err error) {
	seen := &e.optOuts
	seen.mu.Lock()
	defer seen.mu.Unlock()
	states, statesErr := e.Outbox.CampaignStates.Get(ctx)
	head, headErr := e.Warehouse.Head(ctx)
	if err := errors.Join(statesErr, headErr); err != nil {
		return err
	}
	restored := states.Restored != seen.restored
	if head == seen.head && !restored {
		return nil
	}
	unlock, err := e.Warehouse.Lock(ctx, optOutConsumer.Name)
	if err != nil {
		return err
	}
	defer unlock()
	tx, err := e.Warehouse.Consume(ctx, optOutConsumer)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, tx.Close()) }()
	hasOptOuts := slices.ContainsFunc(tx.Columns(tables.Users), func(c warehouse.Column) bool {
		return c.Name == tables.OptOut
	})
	if hasOptOuts && (restored || usersChanged(tx, seen.head)) {
		if err := e.copyOptOuts(ctx, tx); err != nil {
			return err
		}
	}
	seen.head = tx.Position.Commit
	seen.restored = states.Restored
	return nil
}

// usersChanged ignores purges, since an erasure removes the user from the store itself.
func usersChanged(tx *warehouse.ConsumerTx, since warehouse.Commit) bool {
	return len(tx.ChangesSince(tables.Users, since).Files) > 0
}

// optOutsCopied returns the commit up to which the store has the opt-outs.
func (e *Enqueuer) optOutsCopied(ctx context.Context) (warehouse.Commit, error) {
	checkpoint, err := store.Setting[warehouse.Checkpoint](ctx, e.Store, optOutCheckpoint)
	if err != nil {
		return 0, err
	}
	copied, err := e.Warehouse.Resume(ctx, checkpoint)
	if warehouse.Diverged(err) {
		// The copy was made from another history, so it is made anew.
		return 0, nil
	}
	return copied, err
}

func (e *Enqueuer) copyOptOuts(ctx context.Context, tx *warehouse.ConsumerTx) error {
	since, err := e.optOutsCopied(ctx)
	if err != nil || !usersChanged(tx, since) {
		return err
	}
	engine, err := e.Warehouse.WideEngine()
	if err != nil {
		return err
	}
	stored, err := e.Store.List(ctx, store.Recipients, delivery.OptOuts, "", 1)
	if err != nil {
		return err
	}
	all := warehouse.Region{}
	optOuts := fmt.Sprintf("SELECT ssoid, %s AS opted_out FROM (%s)",
		tables.OptedOutSQL(tables.OptOut), tx.Rows(tables.Users, all))
	query := sql.With([]sql.Step{
		{Name: "user_opt_outs", Query: optOuts, Reread: true},
		{Name: "changed_users", Query: tx.Changes(tables.Users, all, since), Reread: true},
	}, sql.Text("campaign/changed_opt_outs"))

	var added, removed []store.RecordKey
	var ssoid string
	var optedOut bool
	err = engine.Each(ctx, query, []any{&ssoid, &optedOut}, func() error {
		key := store.RecordKey{Group: delivery.OptOuts, Name: ssoid}
		if optedOut {
			added = append(added, key)
		} else {
			removed = append(removed, key)
		}
		if len(added) < BatchUsers && len(removed) < BatchUsers {
			return nil
		}
		err := e.storeOptOuts(ctx, added, removed)
		added, removed = nil, nil
		return err
	}, len(stored) > 0)
	if err != nil {
		return err
	}
	if err := e.storeOptOuts(ctx, added, removed); err != nil {
		return err
	}
	return store.SetSetting(ctx, e.Store, optOutCheckpoint, tx.Position)
}

func (e *Enqueuer) storeOptOuts(ctx context.Context, added, removed []store.RecordKey) error {
	return history.WithoutErased(ctx, e.Warehouse, func(erased func(string) bool) error {
		added = slices.DeleteFunc(added, func(key store.RecordKey) bool { return erased(key.Name) })
		removeErr := e.Store.Delete(ctx, store.Recipients, removed)
		addErr := store.Update(ctx, e.Store, store.Recipients, added, func(r *store.Record) error {
			r.Value = "true"
			return nil
		})
		return errors.Join(removeErr, addErr)
	})
}
