package provider

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"healthctl/internal/config"
	"healthctl/internal/kafkaurl"
)

// Topic writes JSON to a Kafka topic, keyed by user.
type Topic struct{ client *kgo.Client }

// OpenTopic prepares to write to the topic at a URL, without connecting.
func OpenTopic(address string) (*Topic, error) {
	parsed, err := kafkaurl.Parse(address)
	if err != nil {
		return nil, err
	}
	options := append(parsed.Options,
		kgo.DefaultProduceTopic(parsed.Topic),
		kgo.ProducerLinger(0),
		// A batch that times out is sent again with the same ids, so the client may abandon it in any state.
		kgo.AllowIdempotentProduceCancellation(),
	)
	client, err := kgo.NewClient(options...)
	if err != nil {
		return nil, err
	}
	return &Topic{client}, nil
}

// Produce writes each value under the key that user returns. It returns once every in-sync replica has the values.
func Produce[T any](ctx context.Context, t *Topic, values []T, user func(T) string) error {
	records := make([]*kgo.Record, len(values))
	for i, value := range values {
		text, err := json.Marshal(value)
		if err != nil {
			return err
		}
		records[i] = &kgo.Record{Key: []byte(user(value)), Value: text}
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return t.client.ProduceSync(ctx, records...).FirstErr()
}

// Close ends the connections.
func (t *Topic) Close() error {
	t.client.Close()
	return nil
}

// kafka is the provider that writes one record for each message.
type kafka struct {
	*Topic
	batchSize int
}

func openKafka(settings config.Provider) (Provider, error) {
	topic, err := OpenTopic(settings.URL)
	if err != nil {
		return nil, err
	}
	return kafka{Topic: topic, batchSize: settings.Batch}, nil
}

func (k kafka) BatchSize() int { return k.batchSize }

func (k kafka) Send(ctx context.Context, batch []Envelope) error {
	err := Produce(ctx, k.Topic, batch, func(e Envelope) string { return e.SSOID })
	if errors.Is(err, kerr.MessageTooLarge) {
		return Refusal{"too large for the topic"}
	}
	return err
}
