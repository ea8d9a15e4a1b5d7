package kafka

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"healthctl/etl/cdc/change"
)

// Replay reads again the messages before a position, as far as the topic still has them. It joins no group.
func (t *Topic) Replay(ctx context.Context, position change.Position, applier change.Applier) error {
	var until offsets
	if err := json.Unmarshal([]byte(position.Detail), &until); err != nil {
		return fmt.Errorf("the stored position in %s is damaged: %w", t.name, err)
	}
	starts, err := t.list(t.admin.ListStartOffsets(ctx, t.name))
	if err != nil {
		return err
	}
	left := map[int32]kgo.Offset{}
	for partition, first := range starts {
		if first < until[partition] {
			left[partition] = kgo.NewOffset().At(first)
		}
	}
	if len(left) == 0 {
		return nil
	}
	client, err := kgo.NewClient(append(slices.Clone(t.options),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{t.name: left}),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())...)
	if err != nil {
		return err
	}
	defer client.Close()
	for done := map[int32]bool{}; len(done) < len(left); {
		const silence = time.Minute
		wait, cancel := context.WithTimeout(ctx, silence)
		fetches := client.PollRecords(wait, pollRecords)
		cancel()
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
