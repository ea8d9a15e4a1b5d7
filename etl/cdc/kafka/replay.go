package kafka

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"healthctl/etl/cdc/change"
)

// replayTimeout is how long Replay waits for messages that the topic is known to have.
const replayTimeout = time.Minute

// Replay reads again the messages before a position, as far as the topic still has them. It joins no group.
func (t *Topic) Replay(ctx context.Context, position change.Position, applier change.Applier) error {
	end, err := parseCheckpoint(position)
	if err != nil {
		return err
	}
	until := end.Offsets
	oldest, err := t.listOffsets(ctx, t.admin.ListStartOffsets)
	if err != nil {
		return err
	}
	starts := map[int32]kgo.Offset{}
	for partition, first := range oldest {
		if first < until[partition] {
			starts[partition] = kgo.NewOffset().At(first)
		}
	}
	if len(starts) == 0 {
		return nil
	}
	client, err := t.newConsumer(kgo.ConsumePartitions(topicOffsets{t.name: starts}))
	if err != nil {
		return err
	}
	defer client.Close()
	done := map[int32]bool{}
	for len(done) < len(starts) {
		fetches := poll(ctx, client, replayTimeout)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("read %s: %w", t.name, err)
		}
		for record := range fetches.RecordsAll() {
			if record.Offset+1 >= until[record.Partition] {
				done[record.Partition] = true
			}
			if record.Offset >= until[record.Partition] {
				continue
			}
			if err := t.deliverRecord(record, applier); err != nil {
				return err
			}
		}
	}
	return nil
}
