// Package kafka follows a topic of change messages, as a consumer group. Its Topic is a change.Log.
// It imports change, messages and internal, and it stores nothing itself.
package kafka

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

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
	// fromStart says that the topic's old messages are wanted too.
	fromStart bool
	// ends is where each partition ended when End was last asked.
	ends offsets
}

// offsets gives, for each partition, the next message to read.
type offsets map[int32]int64

// Open prepares to read the topic at a URL. readerID must be the same in every run that follows one source.
func Open(address string, decoder *messages.Decoder, fromStart bool, readerID string) (*Topic, error) {
	parsed, err := kafkaurl.Parse(address)
	if err != nil {
		return nil, err
	}
	admin, err := kadm.NewOptClient(parsed.Options...)
	if err != nil {
		return nil, err
	}
	return &Topic{
		name:      parsed.Topic,
		group:     cmp.Or(parsed.Group, "healthctl-"+readerID),
		options:   parsed.Options,
		admin:     admin,
		decoder:   decoder,
		fromStart: fromStart,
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
	return at, err
}

// Check reports whether the topic can be read.
func (t *Topic) Check(ctx context.Context) error {
	_, err := t.End(ctx)
	return err
}

// position returns a position whose Offset is the sum of the partitions' offsets. No partition counts beyond
// its known end, so the sum reaches the result of End only when every partition has reached its own end.
func (t *Topic) position(at offsets) change.Position {
	detail, _ := json.Marshal(at)
	p := change.Position{Detail: string(detail)}
	for partition, next := range at {
		p.Offset += change.Offset(min(next, t.ends[partition]))
	}
	return p
}

// Start returns the topic's beginning, or its end if only new messages are wanted.
func (t *Topic) Start(ctx context.Context) (change.Position, error) {
	list := t.admin.ListCommittedOffsets
	if t.fromStart {
		list = t.admin.ListStartOffsets
	}
	at, err := t.listOffsets(ctx, list)
	return t.position(at), err
}

// End returns where the topic ends now.
func (t *Topic) End(ctx context.Context) (_ change.Offset, err error) {
	t.ends, err = t.listOffsets(ctx, t.admin.ListCommittedOffsets)
	return t.position(t.ends).Offset, err
}
