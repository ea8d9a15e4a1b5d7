package store

import (
	"context"
	"errors"

	"healthctl/internal/calendar"
)

// Queue is what is to happen to a parcel.
type Queue string

// Batch is work for some users of one campaign. Queuing hundreds of users as
// one parcel spares the store a lease and an update for each.
type Batch struct {
	ID       string `bson:"_id"`
	Queue    Queue  `bson:"lane"`
	Campaign string `bson:"campaign"`
	// Due is on the jobs' clock, and Until, the end of its lease, on the real one.
	Due   calendar.Micros `bson:"due"`
	Until calendar.Micros `bson:"until"`
	// Size counts what it holds.
	Size int `bson:"size"`
	// Checked is when it was last compared with the tickets; 0 if never.
	Checked calendar.Micros `bson:"checked"`
	// Token changes whenever it changes hands. Only who knows it can save the parcel.
	Token string `bson:"token"`
	Body  []byte `bson:"body,omitempty"`
}

// Claim says which parcels a worker wants: those not under lease, the earliest first.
type Claim struct {
	Queues []Queue
	// The parcels fall due after After, and by Due.
	After, Due calendar.Micros
	// Only, unless empty, is the one campaign that is wanted, and Except those that are not.
	Only   string
	Except []string
	// Size is how much the parcels may hold together. One is taken whatever its size.
	Size int
	// Now and Until are the start and the end of the lease.
	Now, Until calendar.Micros
	Token      string
}

// MaxClaimed is how many parcels one claim takes.
const MaxClaimed = 256

// fill returns the ids of as many parcels as fit the claim.
func (c Claim) fill(candidates []Batch) (ids []string) {
	for _, p := range candidates {
		if c.Size -= p.Size; c.Size < 0 && len(ids) > 0 {
			break
		}
		ids = append(ids, p.ID)
	}
	return ids
}

// Depth is how much a campaign has in a lane.
type Depth struct {
	Queue    Queue  `bson:"lane"`
	Campaign string `bson:"campaign"`
	Size     int64  `bson:"size"`
}

// ErrTaken says that a parcel has changed hands.
var ErrTaken = errors.New("another worker has taken over the same messages")

// Batches is a queue that several machines may work on.
type Batches interface {
	// Add makes the parcels, and all earlier writes, durable.
	Add(ctx context.Context, parcels []Batch) error
	Claim(ctx context.Context, c Claim) ([]Batch, error)
	// Save replaces the parcels whose token is still held, as durably as Add,
	// and fails with ErrTaken if any is not. A nil body leaves the stored one.
	Save(ctx context.Context, held string, parcels []Batch) error
	Remove(ctx context.Context, ids []string) error
	// Depths sums up the parcels that fall due after one time and by another.
	Depths(ctx context.Context, after, due calendar.Micros) ([]Depth, error)
	// Browse returns some of the parcels whose ids follow after, in order, leased or not.
	Browse(ctx context.Context, after string) ([]Batch, error)
}

const browsed = 100
