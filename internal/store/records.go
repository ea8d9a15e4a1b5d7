package store

import "context"

// Shelf is a kind of record.
type Shelf string

// The shelves. On all but Settings, a record's name is a user's id.
const (
	// Settings holds what every process must agree on: tokens, keys, campaigns.
	Settings Shelf = "settings"
	// Tickets holds one record for each time that a user has been given a campaign.
	Tickets Shelf = "tickets"
	// Recipients holds what decides whether a user may be sent more.
	Recipients Shelf = "recipients"
	// Reads holds who has opened which week's report.
	Reads Shelf = "reads"
)

// PersonalShelves lists those that an erasure must clear.
var PersonalShelves = []Shelf{Tickets, Recipients, Reads}

// Label identifies a record on its shelf. Its group has no line break.
type Label struct{ Group, Name string }

// Record is a small value that many processes may change safely.
type Record struct {
	Label
	Value string
	// Version counts its writes, so it is 0 for a record that is not stored.
	Version int64
}

// Records keeps records.
type Records interface {
	// Get returns those of the records that are stored.
	Get(ctx context.Context, s Shelf, labels []Label) (map[Label]Record, error)
	// Put writes each record whose stored version is still the one that it
	// carries, and returns the positions of the others. No label may be given twice.
	Put(ctx context.Context, s Shelf, records []Record) (lost []int, err error)
	// List returns up to limit of a group's records whose names follow after, in byte order.
	List(ctx context.Context, s Shelf, group, after string, limit int) ([]Record, error)
	// Groups lists the groups that have records, in byte order.
	Groups(ctx context.Context, s Shelf) ([]string, error)
	Delete(ctx context.Context, s Shelf, labels []Label) error
}
