package store

import "context"

// Namespace is a kind of record.
type Namespace string

// The namespaces. In all but Settings, a record's name is a user's id.
const (
	// Settings holds what every process must agree on: tokens, keys, campaigns.
	Settings Namespace = "settings"
	// IdempotencyKeys holds one record for each time that a user has been given a campaign.
	IdempotencyKeys Namespace = "tickets"
	// Recipients holds what decides whether a user may be sent more.
	Recipients Namespace = "recipients"
	// Reads holds who has opened which week's report.
	Reads Namespace = "reads"
)

// PersonalNamespaces lists the namespaces that an erasure must clear.
var PersonalNamespaces = []Namespace{IdempotencyKeys, Recipients, Reads}

// RecordKey identifies a record in its namespace. Its group has no line break.
type RecordKey struct{ Group, Name string }

// Record is a small value that many processes may change safely.
type Record struct {
	RecordKey
	Value string
	// Version counts its writes, so it is 0 for a record that is not stored.
	Version int64
}

// Records stores small records, with optimistic locking by version.
type Records interface {
	// Get returns those of the records that are stored.
	Get(ctx context.Context, s Namespace, keys []RecordKey) (map[RecordKey]Record, error)
	// Put writes each record whose Version is still the stored one, and returns
	// the indexes of the others. No key may be given twice.
	Put(ctx context.Context, s Namespace, records []Record) (lost []int, err error)
	// List returns up to limit of a group's records whose names follow after, in byte order.
	List(ctx context.Context, s Namespace, group, after string, limit int) ([]Record, error)
	// Groups lists the groups that have records, in byte order.
	Groups(ctx context.Context, s Namespace) ([]string, error)
	Delete(ctx context.Context, s Namespace, keys []RecordKey) error
}
