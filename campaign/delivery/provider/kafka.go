package delivery

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"healthctl/internal/kafkaurl"
)

// Topic writes JSON to Kafka, keyed by user.
type Topic struct{ client *kgo.Client }

// OpenTopic prepares to write to the topic at a URL.
func OpenTopic(address string) (*Topic, error) {
	a, err := kafkaurl.Parse(address)
	if err != nil {
		return nil, err
	}
	// A batch that times out is sent again with the same ids, so it may be given up whatever became of it.
	client, err := kgo.NewClient(append(a.Options, kgo.DefaultProduceTopic(a.Topic), kgo.ProducerLinger(0), kgo.AllowIdempotentProduceCancellation())...)
	return &Topic{client}, err
}

// Produce returns once every replica in step has the values.
func Produce[T any](ctx context.Context, t *Topic, values []T, user func(T) string) error {
	records := make([]*kgo.Record, len(values))
	for i, value := range values {
		text, err := json.Marshal(value)
		if err != nil {
			return err
		}
		records[i] = &kgo.Record{Key: []byte(user(value)), Value: text}
	}
	ctx, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	return t.client.ProduceSync(ctx, records...).FirstErr()
}

// Send writes messages.
func (t *Topic) Send(ctx context.Context, batch []Envelope) error {
	err := Produce(ctx, t, batch, func(e Envelope) string { return e.SSOID })
	if errors.Is(err, kerr.MessageTooLarge) {
		return Refusal{"too large for the topic"}
	}
	return err
}

// Close ends the connections.
func (t *Topic) Close() error {
	t.client.Close()
	return nil
}
