package audit

import (
	"context"
	"time"

	"healthctl/internal/calendar"
	"healthctl/warehouse"
)

// Status is what the audit has done for one table.
type Status struct {
	// Checked is when the latest finished pass over the table began. A copy counts as a pass.
	Checked time.Time `json:"checked,omitzero"`
	// Repaired counts all the rows that the audit has repaired, and LastRepair is when it last did.
	Repaired   int64     `json:"repaired"`
	LastRepair time.Time `json:"lastRepair,omitzero"`
	// Failure is why the latest step failed.
	Failure string `json:"failure,omitempty"`
	// Began is when the present pass began. It is zero between passes.
	Began time.Time `json:"began,omitzero"`
}

// state is the status, and how far the present pass has got.
type state struct {
	Status
	// Column divides the table into parts. After is its last value in the parts that are done.
	Column string `json:"column,omitempty"`
	After  string `json:"after,omitempty"`
}

func stateKey(table string) string { return "audit/" + table }

func readState(ctx context.Context, w *warehouse.Warehouse, table string) (s state, err error) {
	err = w.State(ctx, stateKey(table), &s)
	if calendar.IsFromWrongClock(s.Checked, w.Now()) {
		s.Checked = time.Time{}
	}
	return s, err
}

// ReadStatus returns the status of a table. It is zero for one that was never audited.
func ReadStatus(ctx context.Context, w *warehouse.Warehouse, table string) (Status, error) {
	s, err := readState(ctx, w, table)
	return s.Status, err
}

// NoteCopy has a commit record that a table was copied whole, which leaves nothing to audit for a while.
func NoteCopy(tx *warehouse.Tx, table string, at time.Time) {
	tx.EditStates(func(states warehouse.StateTx) error {
		var old state
		if err := states.Get(stateKey(table), &old); err != nil {
			return err
		}
		copied := Status{Checked: at.UTC(), Repaired: old.Repaired, LastRepair: old.LastRepair}
		return states.Set(stateKey(table), state{Status: copied})
	})
}
