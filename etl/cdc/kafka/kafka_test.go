package kafka

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"healthctl/etl/cdc/change"
	"healthctl/etl/cdc/change/changetest"
	"healthctl/etl/cdc/messages"
	"healthctl/warehouse"
)

// startBroker starts a broker in this process, with some messages in the one partition of the topic rows.
func startBroker(t *testing.T, texts ...string) (address string) {
	t.Helper()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "rows"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	producer, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic("rows"))
	if err != nil {
		t.Fatal(err)
	}
	defer producer.Close()
	for _, text := range texts {
		if err := producer.ProduceSync(t.Context(), kgo.StringRecord(text)).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
	return "kafka://" + cluster.ListenAddrs()[0]
}

func openTopic(t *testing.T, address string, history History) *Topic {
	t.Helper()
	decoder := &messages.Decoder{Format: messages.JSON, Declared: map[string][]warehouse.Column{"stats": nil}}
	topic, err := Open(address, decoder, history, "test")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = topic.Close() })
	return topic
}

var errAtEnd = errors.New("the end was reached")

// followToEnd follows a topic from a position, until the end that it has now.
func followToEnd(t *testing.T, topic *Topic, from change.Position) (*changetest.Recorder, error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	end, err := topic.End(ctx)
	if err != nil {
		t.Fatal(err)
	}
	sink := &changetest.Recorder{OnReached: func(p change.Position) (change.Position, error) {
		if p.Offset >= end {
			return p, errAtEnd
		}
		return p, nil
	}}
	return sink, topic.Follow(ctx, from, sink)
}

func TestFollowResumesAtTheStoredPosition(t *testing.T) {
	topic := openTopic(t, startBroker(t, `{"id": 1}`, `{"id": 2}`, `oops`)+"/rows", WholeHistory)
	sink, err := followToEnd(t, topic, change.Position{Detail: `{"0":1}`})
	if !errors.Is(err, errAtEnd) {
		t.Fatal(err)
	}
	sink.Expect(t, "stats: () -> (2)", "reject 2: it is not a JSON object")
	if sink.Position != (change.Position{Offset: 3, Detail: `{"topic":"` + topic.id + `","offsets":{"0":3}}`}) {
		t.Errorf("reached %+v", sink.Position)
	}
}

func TestAPositionOutsideTheTopicIsLost(t *testing.T) {
	topic := openTopic(t, startBroker(t, `{"id": 1}`)+"/rows", WholeHistory)
	if _, err := followToEnd(t, topic, change.Position{Detail: `{"0":5}`}); !errors.Is(err, change.ErrLost) {
		t.Errorf("got %v", err)
	}
}

func TestStartIsTheBeginningOnlyIfOldMessagesAreWanted(t *testing.T) {
	address := startBroker(t, `{"id": 1}`, `{"id": 2}`) + "/rows"
	for history, want := range map[History]int64{WholeHistory: 0, NoHistory: 2} {
		p, err := openTopic(t, address, history).Start(t.Context())
		start, _ := parseCheckpoint(p)
		if err != nil || len(start.Offsets) != 1 || start.Offsets[0] != want {
			t.Errorf("with the history %d, got %+v and %v", history, p, err)
		}
	}
}

func TestReplayStopsBeforeThePosition(t *testing.T) {
	topic := openTopic(t, startBroker(t, `{"id": 1}`, `{"id": 2}`, `{"id": 3}`)+"/rows", WholeHistory)
	sink := &changetest.Recorder{}
	if err := topic.Replay(t.Context(), change.Position{Detail: `{"0":2}`}, sink); err != nil {
		t.Fatal(err)
	}
	sink.Expect(t, "stats: () -> (1)", "stats: () -> (2)")
}

func TestAMissingTopicIsRefused(t *testing.T) {
	err := openTopic(t, startBroker(t)+"/typo", WholeHistory).Check(t.Context())
	if _, refused := errors.AsType[change.Refusal](err); !refused {
		t.Errorf("got %v", err)
	}
}

func TestAPartitionThatIsAheadDoesNotMakeUpForAnother(t *testing.T) {
	topic := &Topic{ends: offsets{0: 10, 1: 10}}
	if got := topic.position(offsets{0: 25, 1: 4}).Offset; got != 14 {
		t.Errorf("got %d", got)
	}
}
