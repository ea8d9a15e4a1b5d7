package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"healthctl/etl/cdc/change"
)

const (
	// idleTimeout is how long the topic must be silent before the sink is told that it is idle.
	idleTimeout = 50 * time.Millisecond
	// maxPollRecords limits the messages that are read at a time.
	maxPollRecords = 2000
)

// topicOffsets is the client's form of offsets: by topic, and then by partition.
type topicOffsets = map[string]map[int32]kgo.Offset

// Follow reads the topic from the offsets that were stored with the rows.
// The group's offsets in Kafka are only a copy of those, for tools that monitor its lag.
func (t *Topic) Follow(ctx context.Context, from change.Position, sink change.Sink) error {
	start, err := parseCheckpoint(from)
	if err != nil {
		return err
	}
	at := start.Offsets
	if err := t.checkRange(ctx, at); err != nil {
		return err
	}
	client, err := t.joinGroup(maps.Clone(at))
	if err != nil {
		return err
	}
	defer client.Close()
	partitions := len(t.ends)
	committed := ""
	for {
		fetches := poll(ctx, client, idleTimeout)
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
		if saved.Detail != committed && saved.Detail != "" && saved.Detail != from.Detail {
			committed = saved.Detail
			t.commitGroupOffsets(ctx, client, saved)
		}
		if err != nil {
			return err
		}
	}
}

func poll(ctx context.Context, client *kgo.Client, timeout time.Duration) kgo.Fetches {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return client.PollRecords(ctx, maxPollRecords)
}

// checkRange makes sure that every partition still has the message that is to be read next.
func (t *Topic) checkRange(ctx context.Context, at offsets) error {
	starts, err := t.listOffsets(ctx, t.admin.ListStartOffsets)
	if err != nil {
		return err
	}
	ends, err := t.listOffsets(ctx, t.admin.ListEndOffsets)
	if err != nil {
		return err
	}
	for partition, first := range starts {
		if next := at[partition]; next < first || next > ends[partition] {
			return fmt.Errorf("%w: partition %d of %s no longer has the message at offset %d",
				change.ErrLost, partition, t.name, next)
		}
	}
	return nil
}

// newConsumer returns a client that reads committed messages. It also gets the control records that end
// transactions, because those have offsets too, and a partition's end could not be reached without them.
func (t *Topic) newConsumer(options ...kgo.Opt) (*kgo.Client, error) {
	reading := []kgo.Opt{kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords()}
	return kgo.NewClient(slices.Concat(t.options, reading, options)...)
}

// joinGroup returns a member of the group that reads from start, whatever offsets the group has.
func (t *Topic) joinGroup(start offsets) (*kgo.Client, error) {
	useStart := func(_ context.Context, assigned topicOffsets) (topicOffsets, error) {
		for partition := range assigned[t.name] {
			assigned[t.name][partition] = kgo.NewOffset().At(start[partition]).WithEpoch(-1)
		}
		return assigned, nil
	}
	return t.newConsumer(
		kgo.ConsumerGroup(t.group),
		// A static member gets its partitions back at once after a crash.
		kgo.InstanceID("healthctl"),
		kgo.ConsumeTopics(t.name),
		kgo.DisableAutoCommit(),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.AdjustFetchOffsetsFn(useStart),
	)
}

// deliver gives the fetched messages to the sink, and moves at past them.
func (t *Topic) deliver(fetches kgo.Fetches, at offsets, sink change.Sink) error {
	for _, failure := range fetches.Errors() {
		if !errors.Is(failure.Err, context.DeadlineExceeded) {
			return fmt.Errorf("read %s: %w", t.name, failure.Err)
		}
	}
	for record := range fetches.RecordsAll() {
		// After a rebalance, the client reads a partition again from where Follow began.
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
	message := change.Origin{Place: place, Partition: record.Partition, Line: record.Offset, Text: string(record.Value)}
	return t.decoder.Deliver(message, applier)
}

// commitGroupOffsets copies a stored position to Kafka. Nothing here reads that copy, so a failure is ignored.
func (t *Topic) commitGroupOffsets(ctx context.Context, client *kgo.Client, saved change.Position) {
	stored, _ := parseCheckpoint(saved)
	next := map[int32]kgo.EpochOffset{}
	for partition, offset := range stored.Offsets {
		next[partition] = kgo.EpochOffset{Epoch: -1, Offset: offset}
	}
	client.CommitOffsetsSync(ctx, map[string]map[int32]kgo.EpochOffset{t.name: next}, nil)
}
