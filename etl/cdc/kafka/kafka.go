// Package kafka follows a topic of change messages, as a consumer group.
package kafka

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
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
	// fromStart says that the topic's old messages are wanted too.
	fromStart bool
	// ends is where each partition ended when End was last asked.
	ends offsets
}

// offsets gives, for each partition, the next message to read.
type offsets map[int32]int64

// Open prepares to read the topic at a URL.
func Open(address string, decoder *messages.Decoder, fromStart bool, reader string) (*Topic, error) {
	a, err := kafkaurl.Parse(address)
	if err != nil {
		return nil, err
	}
	t := &Topic{name: a.Topic, group: cmp.Or(a.Group, "healthctl-"+reader), decoder: decoder, fromStart: fromStart, options: a.Options}
	t.admin, err = kadm.NewOptClient(t.options...)
	return t, err
}

// Close ends the connections.
func (t *Topic) Close() error {
	t.admin.Close()
	return nil
}

func (t *Topic) list(listed kadm.ListedOffsets, err error) (offsets, error) {
	if err = cmp.Or(err, listed.Error()); errors.Is(err, kerr.UnknownTopicOrPartition) || err == nil && len(listed[t.name]) == 0 {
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

// position sums the partitions up. None counts beyond its known end, so that
// the sum reaches End's only when every partition has.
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
	at, err := t.list(list(ctx, t.name))
	return t.position(at), err
}

// End returns where the topic ends now.
func (t *Topic) End(ctx context.Context) (_ change.Offset, err error) {
	t.ends, err = t.list(t.admin.ListCommittedOffsets(ctx, t.name))
	return t.position(t.ends).Offset, err
}

// lull is how long the topic must be silent for what came before to be committed at once.
const lull = 50 * time.Millisecond

// pollRecords is the most messages that are read at a time.
const pollRecords = 2000

// Follow reads the topic from the offsets that were stored with the rows. The
// group's own offsets are only a copy, for those who watch its lag.
func (t *Topic) Follow(ctx context.Context, from change.Position, sink change.Sink) error {
	at := offsets{}
	if json.Unmarshal([]byte(from.Detail), &at) != nil {
		return fmt.Errorf("%w: the source is another than before", change.ErrLost)
	}
	if err := t.checkRange(ctx, at); err != nil {
		return err
	}
	client, err := t.consumer(maps.Clone(at))
	if err != nil {
		return err
	}
	defer client.Close()
	partitions := len(t.ends)
	for shown := ""; ; {
		wait, cancel := context.WithTimeout(ctx, lull)
		fetches := client.PollRecords(wait, pollRecords)
		cancel()
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := t.deliver(fetches, at, sink); err != nil {
			return err
		}
		// The end cannot be reached without a new partition, which the client would look for only after minutes.
		if len(t.ends) > partitions {
			partitions = len(t.ends)
			client.ForceMetadataRefresh()
		}
		saved, err := sink.Reached(t.position(at), fetches.NumRecords() == 0)
		if saved.Detail != shown && saved.Detail != "" && saved.Detail != from.Detail {
			shown = saved.Detail
			t.showProgress(ctx, client, saved)
		}
		if err != nil {
			return err
		}
	}
}

func (t *Topic) checkRange(ctx context.Context, at offsets) error {
	starts, err := t.list(t.admin.ListStartOffsets(ctx, t.name))
	if err != nil {
		return err
	}
	ends, err := t.list(t.admin.ListEndOffsets(ctx, t.name))
	for partition, first := range starts {
		if next := at[partition]; err == nil && (next < first || next > ends[partition]) {
			return fmt.Errorf("%w: partition %d of %s no longer has the message at offset %d", change.ErrLost, partition, t.name, next)
		}
	}
	return err
}

func (t *Topic) consumer(start offsets) (*kgo.Client, error) {
	return kgo.NewClient(append(t.options[:len(t.options):len(t.options)],
		// A fixed member takes its own place again at once after a crash.
		kgo.ConsumerGroup(t.group), kgo.InstanceID("healthctl"), kgo.ConsumeTopics(t.name), kgo.DisableAutoCommit(),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.AdjustFetchOffsetsFn(func(_ context.Context, assigned map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
			for partition := range assigned[t.name] {
				assigned[t.name][partition] = kgo.NewOffset().At(start[partition]).WithEpoch(-1)
			}
			return assigned, nil
		}))...)
}

func (t *Topic) deliver(fetches kgo.Fetches, at offsets, sink change.Sink) error {
	for _, failure := range fetches.Errors() {
		if !errors.Is(failure.Err, context.DeadlineExceeded) {
			return fmt.Errorf("read %s: %w", t.name, failure.Err)
		}
	}
	for record := range fetches.RecordsAll() {
		// After a rebalance, a partition is read again from where this reading began.
		if record.Offset < at[record.Partition] {
			continue
		}
		at[record.Partition] = record.Offset + 1
		if err := t.deliverRecord(record, sink); err != nil {
			return err
		}
	}
	return nil
}

func (t *Topic) deliverRecord(record *kgo.Record, applier change.Applier) error {
	if record.Attrs.IsControl() {
		return nil
	}
	place := fmt.Sprintf("%s, partition %d", t.name, record.Partition)
	return t.decoder.Deliver(change.Origin{Place: place, Line: record.Offset, Text: string(record.Value)}, applier)
}

func (t *Topic) showProgress(ctx context.Context, client *kgo.Client, saved change.Position) {
	var at offsets
	_ = json.Unmarshal([]byte(saved.Detail), &at)
	next := map[int32]kgo.EpochOffset{}
	for partition, offset := range at {
		next[partition] = kgo.EpochOffset{Epoch: -1, Offset: offset}
	}
	client.CommitOffsetsSync(ctx, map[string]map[int32]kgo.EpochOffset{t.name: next}, nil)
}
