// Package kafka follows a topic of change messages, as a consumer group. Its Topic is a change.Log.
// It imports change, messages and internal, and it stores nothing itself.
package kafka

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"healthctl/etl/cdc/change"
	"healthctl/etl/cdc/messages"
	"healthctl/internal/kafkaurl"
)

// Topic is a log of messages.
type Topic struct {
	name, group string
	options     []kgo.Opt
	admin       *kadm.Client
	decoder     *messages.Decoder
	history     History
	// id tells the topic from an earlier one of the same name. It is empty if the brokers give none.
	id string
	// ends is where each partition ended when End was last asked.
	ends offsets
}

// History says which of the messages that a topic has when it is first read are wanted.
type History int

const (
	// NoHistory wants only later messages.
	NoHistory History = iota
	// WholeHistory wants every message that the topic has ever had.
	WholeHistory
	// RetainedHistory wants those that it still has.
	RetainedHistory
)

// checkpoint is the Detail of a position.
type checkpoint struct {
	TopicID string  `json:"topic,omitempty"`
	Offsets offsets `json:"offsets"`
}

func parseCheckpoint(p change.Position) (c checkpoint, err error) {
	// Format 1 has only the offsets.
	if json.Unmarshal([]byte(p.Detail), &c.Offsets) == nil {
		return c, nil
	}
	c = checkpoint{}
	if json.Unmarshal([]byte(p.Detail), &c) != nil || c.Offsets == nil {
		return c, fmt.Errorf("%w: the source is another than before", change.ErrLost)
	}
	return c, nil
}

// offsets gives, for each partition, the next message to read.
type offsets map[int32]int64

// metadataAge is how long the client may answer from its cache when it is asked for the topic's id.
const metadataAge = 100 * time.Millisecond

// Open prepares to read the topic at a URL. readerID must be the same in every run that follows one source.
func Open(address string, decoder *messages.Decoder, history History, readerID string) (*Topic, error) {
	parsed, err := kafkaurl.Parse(address)
	if err != nil {
		return nil, err
	}
	admin, err := kadm.NewOptClient(append(slices.Clone(parsed.Options), kgo.MetadataMinAge(metadataAge))...)
	if err != nil {
		return nil, err
	}
	return &Topic{
		name:    parsed.Topic,
		group:   cmp.Or(parsed.Group, "healthctl-"+readerID),
		options: parsed.Options,
		admin:   admin,
		decoder: decoder,
		history: history,
	}, nil
}

// Close ends the connections.
func (t *Topic) Close() error {
	t.admin.Close()
	return nil
}

// offsetLister is one of the admin client's methods that list offsets.
type offsetLister func(ctx context.Context, topics ...string) (kadm.ListedOffsets, error)

func (t *Topic) listOffsets(ctx context.Context, list offsetLister) (offsets, error) {
	listed, err := list(ctx, t.name)
	err = cmp.Or(err, listed.Error())
	hasNoPartitions := err == nil && len(listed[t.name]) == 0
	if hasNoPartitions || errors.Is(err, kerr.UnknownTopicOrPartition) {
		return nil, change.Refuse(fmt.Errorf("there is no topic %q; create it, or mend the URL", t.name))
	}
	at := offsets{}
	listed.Each(func(o kadm.ListedOffset) { at[o.Partition] = o.Offset })
	return at, withRemedy(err)
}

// Check reports whether the topic can be read.
func (t *Topic) Check(ctx context.Context) error {
	_, err := t.listOffsets(ctx, t.admin.ListCommittedOffsets)
	return err
}

// CheckTable accepts every table, since only the messages tell of them.
func (t *Topic) CheckTable(context.Context, string) error { return nil }

// Partitions returns how many partitions the topic had when End was last asked.
func (t *Topic) Partitions() int { return len(t.ends) }

func (t *Topic) readID(ctx context.Context) (string, error) {
	topics, err := t.admin.ListTopics(ctx, t.name)
	id := topics[t.name].ID
	if id == (kadm.TopicID{}) {
		return "", withRemedy(err)
	}
	return id.String(), err
}

// checkID fails if the topic is not the one with a known id.
func (t *Topic) checkID(ctx context.Context, known string) error {
	id, err := t.readID(ctx)
	if err != nil {
		return err
	}
	if known != "" && id != "" && id != known {
		return fmt.Errorf("%w: the topic %s was deleted and made again", change.ErrLost, t.name)
	}
	t.id = cmp.Or(id, known)
	return nil
}

// Locate makes sure that the topic is the same, and still has all that follows the stored position.
func (t *Topic) Locate(ctx context.Context, stored change.Position) (change.Position, bool, error) {
	from, err := parseCheckpoint(stored)
	if err != nil {
		return stored, false, err
	}
	if err := t.checkID(ctx, from.TopicID); err != nil {
		return stored, false, err
	}
	if _, err := t.End(ctx); err != nil {
		return stored, false, err
	}
	return stored, false, t.checkRange(ctx, from.Offsets)
}

// CheckComplete refuses a topic whose whole history is wanted, if retention has removed any of it.
func (t *Topic) CheckComplete(ctx context.Context) error {
	if t.history != WholeHistory {
		return nil
	}
	oldest, err := t.listOffsets(ctx, t.admin.ListStartOffsets)
	if err != nil {
		return err
	}
	for _, partition := range slices.Sorted(maps.Keys(oldest)) {
		if oldest[partition] > 0 {
			return change.Refuse(fmt.Errorf("the topic %s is not complete: "+
				"partition %d has lost its first %d messages; "+
				"declare the source with `read_from`, or load a dump of its tables and add `after_dump: true`",
				t.name, partition, oldest[partition]))
		}
	}
	return nil
}

// Oldest returns the offset of the oldest message that each partition still has.
func (t *Topic) Oldest(ctx context.Context) (map[int32]int64, error) {
	return t.listOffsets(ctx, t.admin.ListStartOffsets)
}

// position returns a position whose Offset is the sum of the partitions' offsets. No partition counts beyond
// its known end, so the sum reaches the result of End only when every partition has reached its own end.
func (t *Topic) position(at offsets) change.Position {
	detail, _ := json.Marshal(checkpoint{TopicID: t.id, Offsets: at})
	p := change.Position{Detail: string(detail)}
	for partition, next := range at {
		p.Offset += change.Offset(min(next, t.ends[partition]))
	}
	return p
}

// Start returns the topic's beginning, or its end if only new messages are wanted.
func (t *Topic) Start(ctx context.Context) (change.Position, error) {
	if err := t.checkID(ctx, ""); err != nil {
		return change.Position{}, err
	}
	if _, err := t.End(ctx); err != nil {
		return change.Position{}, err
	}
	if err := t.CheckComplete(ctx); err != nil {
		return change.Position{}, err
	}
	list := t.admin.ListCommittedOffsets
	if t.history != NoHistory {
		list = t.admin.ListStartOffsets
	}
	at, err := t.listOffsets(ctx, list)
	return t.position(at), err
}

// End returns where the topic ends now.
func (t *Topic) End(ctx context.Context) (_ change.Offset, err error) {
	if err := t.checkID(ctx, t.id); err != nil {
		return 0, err
	}
	t.ends, err = t.listOffsets(ctx, t.admin.ListCommittedOffsets)
	return t.position(t.ends).Offset, err
}
