package campaign

import (
	"context"
	"fmt"

	"healthctl/campaign/delivery"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// offersState names the warehouse's note of where the rows of deliveries in format 1 end.
const offersState = "outbox/offers"

// offers is that note. Without it, every row is in format 1.
type offers struct {
	After *warehouse.Commit `json:"after"`
}

// noteOffers marks the start of the rows whose messages can be offered again, unless it is marked already.
func (c *Campaigns) noteOffers(ctx context.Context, tx *warehouse.Tx) error {
	var known offers
	if err := c.Warehouse.State(ctx, offersState, &known); err != nil || known.After != nil {
		return err
	}
	tx.SetState(offersState, offers{new(tx.Position.Commit)})
	return nil
}

// outcomes returns a query for the rows of deliveries in a region, with the further column had.
// Every row in format 1 counts as had, whatever its outcome, so that an upgrade sends nothing.
func (c *Campaigns) outcomes(ctx context.Context, s *warehouse.Snapshot, region warehouse.Region) (string, error) {
	var known offers
	if err := c.Warehouse.State(ctx, offersState, &known); err != nil {
		return "", err
	}
	had := "true"
	if known.After != nil {
		had = fmt.Sprintf("%s <= %d OR outcome = '%s' OR reason IS NOT DISTINCT FROM '%s'",
			warehouse.CommitColumn, *known.After, delivery.Sent, delivery.HeldOut)
	}
	return fmt.Sprintf("SELECT *, %s AS had FROM (%s) WHERE NOT %s",
		had, s.Changes(tables.Deliveries, region, 0), warehouse.DeletedColumn), nil
}
