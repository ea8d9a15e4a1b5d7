package store

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

// A record's _id is its group, a line break and its name, so a group is one range.
const (
	groupStart = "\n"
	groupEnd   = "\v"
)

func (k RecordKey) id() string { return k.Group + groupStart + k.Name }

func withIDs(keys []RecordKey) bson.M {
	ids := make([]string, len(keys))
	for i, key := range keys {
		ids[i] = key.id()
	}
	return bson.M{"_id": bson.M{"$in": ids}}
}

// collectionOf returns a namespace's collection. Only settings wait for the disk. The
// other records become durable with the batch that follows them.
func (m *mongoStore) collectionOf(s Namespace) *mongo.Collection {
	if s == Settings {
		return m.db.Collection(string(s), options.Collection().SetWriteConcern(m.durable))
	}
	return m.db.Collection(string(s))
}

// each visits the documents that a filter finds.
func each(
	ctx context.Context, c *mongo.Collection, filter bson.M, o *options.FindOptionsBuilder, visit func(bson.Raw) error,
) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	cursor, err := c.Find(ctx, filter, o.SetBatchSize(pageRecords))
	if err != nil {
		return fmt.Errorf("read %s in MongoDB: %w", c.Name(), err)
	}
	defer cursor.Close(ctx)
	for cursor.Next(ctx) {
		if err := visit(cursor.Current); err != nil {
			return err
		}
	}
	return cursor.Err()
}

func (m *mongoStore) records(
	ctx context.Context, s Namespace, filter bson.M, o *options.FindOptionsBuilder,
) (records []Record, err error) {
	err = each(ctx, m.collectionOf(s), filter, o, func(document bson.Raw) error {
		var r Record
		id, _ := document.Lookup("_id").StringValueOK()
		r.Group, r.Name, _ = strings.Cut(id, groupStart)
		r.Value, _ = document.Lookup("value").StringValueOK()
		r.Version, _ = document.Lookup("version").AsInt64OK()
		records = append(records, r)
		return nil
	})
	return records, err
}

func (m *mongoStore) Get(ctx context.Context, s Namespace, keys []RecordKey) (map[RecordKey]Record, error) {
	found := map[RecordKey]Record{}
	if len(keys) == 0 {
		return found, nil
	}
	records, err := m.records(ctx, s, withIDs(keys), options.Find())
	for _, r := range records {
		found[r.RecordKey] = r
	}
	return found, err
}

func (m *mongoStore) Put(ctx context.Context, s Namespace, records []Record) (lost []int, err error) {
	if len(records) == 0 {
		return nil, nil
	}
	models := make([]mongo.WriteModel, len(records))
	for i, r := range records {
		models[i] = putModel(r)
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err = m.collectionOf(s).BulkWrite(ctx, models, options.BulkWrite().SetOrdered(false))
	failure, partly := errors.AsType[mongo.BulkWriteException](err)
	if !partly || failure.WriteConcernError != nil {
		return nil, err
	}
	for _, refused := range failure.WriteErrors {
		if !mongo.IsDuplicateKeyError(refused.WriteError) {
			return nil, err
		}
		lost = append(lost, refused.Index)
	}
	return lost, nil
}

// putModel returns a write that fails with a duplicate key if another version of the record is stored.
func putModel(r Record) mongo.WriteModel {
	document := bson.Raw(bsoncore.NewDocumentBuilder().
		AppendString("_id", r.id()).
		AppendString("value", r.Value).
		AppendInt64("version", r.Version+1).
		Build())
	if r.Version == 0 {
		return mongo.NewInsertOneModel().SetDocument(document)
	}
	// With another version stored, the filter finds nothing, and the upsert collides with the record's _id.
	filter := bson.M{"_id": r.id(), "version": r.Version}
	return mongo.NewReplaceOneModel().SetFilter(filter).SetReplacement(document).SetUpsert(true)
}

func byID(limit int) *options.FindOptionsBuilder {
	return options.Find().SetSort(bson.M{"_id": 1}).SetLimit(int64(limit))
}

func (m *mongoStore) List(ctx context.Context, s Namespace, group, after string, limit int) ([]Record, error) {
	filter := bson.M{"_id": bson.M{"$gt": RecordKey{group, after}.id(), "$lt": group + groupEnd}}
	return m.records(ctx, s, filter, byID(limit))
}

func (m *mongoStore) Groups(ctx context.Context, s Namespace) (groups []string, err error) {
	for after := ""; ; after = groups[len(groups)-1] + groupEnd {
		next, err := m.records(ctx, s, bson.M{"_id": bson.M{"$gt": after}}, byID(1))
		if err != nil || len(next) == 0 {
			return groups, err
		}
		groups = append(groups, next[0].Group)
	}
}

func (m *mongoStore) Delete(ctx context.Context, s Namespace, keys []RecordKey) error {
	if len(keys) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err := m.collectionOf(s).DeleteMany(ctx, withIDs(keys))
	return err
}
