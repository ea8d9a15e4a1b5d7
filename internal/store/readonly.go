package store

import (
	"context"

	"healthctl/internal/sqlite"
)

// ErrReadOnly is the failure of a write to a store that was opened with OpenReadOnly.
var ErrReadOnly = sqlite.ErrReadOnly

// readOnly refuses every write to a store.
type readOnly struct{ Store }

// refuseWriting fails unless there is nothing to write.
func refuseWriting(items int) error {
	if items > 0 {
		return ErrReadOnly
	}
	return nil
}

func (readOnly) Write(context.Context, Collection, Changes) error { return ErrReadOnly }
func (readOnly) Erase(context.Context, []string) (int64, error)   { return 0, ErrReadOnly }
func (readOnly) SaveLedger(context.Context, string, Ledger) error { return ErrReadOnly }
func (r readOnly) Batches() Batches                               { return readOnlyBatches{r.Store.Batches()} }

func (readOnly) Put(_ context.Context, _ Namespace, records []Record) ([]int, error) {
	return nil, refuseWriting(len(records))
}

func (readOnly) Delete(_ context.Context, _ Namespace, keys []RecordKey) error {
	return refuseWriting(len(keys))
}

type readOnlyBatches struct{ Batches }

func (readOnlyBatches) Add(context.Context, []Batch) error            { return ErrReadOnly }
func (readOnlyBatches) Claim(context.Context, Claim) ([]Batch, error) { return nil, ErrReadOnly }
func (readOnlyBatches) Save(context.Context, string, []Batch) error   { return ErrReadOnly }
func (readOnlyBatches) Remove(context.Context, []string) error        { return ErrReadOnly }
