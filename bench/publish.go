package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"golang.org/x/sync/errgroup"

	"healthctl/internal/testserver"
)

const lastWeek = "2026-W52"

// database is one of the benchmark's MongoDB.
type database struct {
	*mongo.Database
	url string
}

func (d database) reports() *mongo.Collection { return d.Collection("userWeekStat") }

// withDatabase runs work on a new database, and drops it afterwards.
func (b *bench) withDatabase(work func(database) error) (err error) {
	if b.mongo == nil {
		if b.mongo, err = testserver.StartMongo(b.ctx, 2); err != nil {
			return err
		}
		b.servers = append(b.servers, b.mongo)
	}
	url := b.mongo.NewDatabase()
	client, err := mongo.Connect(options.Client().ApplyURI(url))
	if err != nil {
		return err
	}
	db := database{client.Database(path.Base(url)), url}
	workErr := work(db)
	dropErr := db.Drop(b.ctx)
	disconnectErr := client.Disconnect(b.ctx)
	return cmp.Or(workErr, dropErr, disconnectErr)
}

// documents returns those that match, in the order of their users.
func (b *bench) documents(db database, filter bson.M) ([]bson.Raw, error) {
	order := bson.D{{Key: "ssoid", Value: 1}, {Key: "weekCode", Value: 1}}
	cursor, err := db.reports().Find(b.ctx, filter, options.Find().SetSort(order))
	if err != nil {
		return nil, err
	}
	var documents []bson.Raw
	err = cursor.All(b.ctx, &documents)
	return documents, err
}

// writing is a baseline's way to store ready-made documents.
type writing func(*mongo.Collection, []bson.Raw) (timing, error)

// upsert stores documents in unordered bulks, on as many connections as we use.
func (b *bench) upsert(collection *mongo.Collection, documents []bson.Raw) (timing, error) {
	began := time.Now()
	group, ctx := errgroup.WithContext(b.ctx)
	group.SetLimit(3)
	for bulk := range slices.Chunk(documents, 2000) {
		group.Go(func() error {
			models := make([]mongo.WriteModel, len(bulk))
			for i, d := range bulk {
				key := bson.D{{Key: "ssoid", Value: d.Lookup("ssoid")}, {Key: "weekCode", Value: d.Lookup("weekCode")}}
				models[i] = mongo.NewReplaceOneModel().SetFilter(key).SetReplacement(d).SetUpsert(true)
			}
			_, err := collection.BulkWrite(ctx, models, options.BulkWrite().SetOrdered(false))
			return err
		})
	}
	err := group.Wait()
	return timing{seconds: time.Since(began).Seconds()}, err
}

// publishBeside times publishing the last week of a computed warehouse, and
// inserting the same documents. With history, both stores first get the earlier weeks.
func (b *bench) publishBeside(data string, history bool) (ours, theirs timing, err error) {
	var week, earlier []bson.Raw
	return b.median(func() (t timing, err error) {
		err = b.withDatabase(func(db database) (err error) {
			clone, err := b.clone(data)
			if err == nil && history {
				err = b.all(clone, []string{"weekly", "run", "--store", db.url, "--now", weekBefore})
			}
			if err != nil {
				return err
			}
			if err := b.flushMongo(db); err != nil {
				return err
			}
			if _, t, err = b.healthctl(clone, "weekly", "run", "--store", db.url); err != nil || week != nil {
				return err
			}
			if earlier, err = b.documents(db, bson.M{"weekCode": bson.M{"$lt": lastWeek}}); err != nil {
				return err
			}
			week, err = b.documents(db, bson.M{"weekCode": lastWeek})
			return err
		})
		return t, err
	}, func() (t timing, err error) {
		err = b.withDatabase(func(db database) (err error) {
			t, err = b.storeAfter(db, earlier, week, b.insert)
			return err
		})
		return t, err
	})
}

// storeAfter makes our index and stores the earlier documents. It then times the writing of a week, and checks it.
func (b *bench) storeAfter(db database, earlier, week []bson.Raw, write writing) (timing, error) {
	if _, err := db.reports().Indexes().CreateOne(b.ctx, mongo.IndexModel{
		Keys: bson.D{{Key: "ssoid", Value: 1}, {Key: "weekCode", Value: 1}}, Options: options.Index().SetUnique(true),
	}); err != nil {
		return timing{}, err
	}
	for bulk := range slices.Chunk(earlier, 10_000) {
		if _, err := db.reports().InsertMany(b.ctx, bulk); err != nil {
			return timing{}, err
		}
	}
	if err := b.flushMongo(db); err != nil {
		return timing{}, err
	}
	t, err := write(db.reports(), week)
	if err != nil {
		return t, err
	}
	stored, err := b.documents(db, bson.M{"weekCode": lastWeek})
	equal := func(a, b bson.Raw) bool { return bytes.Equal(a, b) }
	if err == nil && (len(week) == 0 || !slices.EqualFunc(stored, week, equal)) {
		err = fmt.Errorf("the baseline stored %d documents, which are not our %d", len(stored), len(week))
	}
	return t, err
}

// flushMongo has MongoDB finish writing what came before, so that it is not charged to what is timed next.
func (b *bench) flushMongo(db database) error {
	return db.Client().Database("admin").RunCommand(b.ctx, bson.M{"fsync": 1}).Err()
}

// computed returns a copy of a warehouse, with its weeks computed and not published.
func (b *bench) computed(source string) (string, error) {
	clone, err := b.clone(source)
	if err != nil {
		return "", err
	}
	data := b.path("warehouse-computed")
	if err := b.all(clone, computeOnly); err != nil {
		return "", err
	}
	return data, replaceDir(clone, data)
}

// people returns a warehouse with a generated week loaded.
func (b *bench) people() (string, error) {
	files, err := b.generated("parquet", b.users, 1, monday)
	if err != nil {
		return "", err
	}
	return b.warehouse("people", []string{"ingest", files})
}

func (b *bench) publishWeek() (ours, theirs timing, err error) {
	data, err := b.people()
	if err == nil {
		data, err = b.computed(data)
	}
	if err != nil {
		return ours, theirs, err
	}
	return b.publishBeside(data, false)
}

func (b *bench) publishOnHistory() (ours, theirs timing, err error) {
	data, err := b.history(52)
	if err == nil {
		data, err = b.computed(data)
	}
	if err != nil {
		return ours, theirs, err
	}
	return b.publishBeside(data, true)
}

// reviseLate times a full run to MongoDB, and the run after one user in a
// hundred, spread over all ids, uploads a day of steps and a nap from a new device.
func (b *bench) reviseLate() (ours, theirs timing, err error) {
	data, err := b.people()
	if err != nil {
		return ours, theirs, err
	}
	late, err := b.input("late", func(dir string) error {
		_, err := b.duckdb(dir, fmt.Sprintf(`
			CREATE VIEW late AS SELECT md5(printf('u%%08d', n)) AS ssoid, 'ring' AS device,
				TIMESTAMP '2026-12-21' + to_days(CAST(n // 100 %% 7 AS INT)) AS midnight
			FROM range(1, %d, 100) t(n);
			COPY (SELECT ssoid, device, midnight + to_hours(h) AS start_at, 9500 AS steps
				FROM late, range(8, 20) t(h)) TO 'steps.csv';
			COPY (SELECT ssoid, device, midnight + to_hours(14) AS start_at, midnight + to_hours(15) AS end_at
				FROM late) TO 'sleep.csv';`, b.users+1))
		return err
	})
	if err != nil {
		return ours, theirs, err
	}
	var full timing
	return b.median(func() (t timing, err error) {
		err = b.withDatabase(func(db database) (err error) {
			if full, err = b.onClone(data, "weekly", "run", "--store", db.url)(); err != nil {
				return err
			}
			t, err = b.revise(db, late)
			return err
		})
		return t, err
	}, func() (timing, error) { return full, nil })
}

func (b *bench) revise(db database, late string) (timing, error) {
	data := b.path("warehouse-clone")
	if err := b.all(data, []string{"ingest", late}); err != nil {
		return timing{}, err
	}
	if err := b.flushMongo(db); err != nil {
		return timing{}, err
	}
	out, t, err := b.healthctl(data, "weekly", "run", "--store", db.url, "--json")
	if err != nil {
		return t, err
	}
	var summary struct{ Written int }
	if err := json.Unmarshal([]byte(out), &summary); err != nil {
		return t, err
	}
	if want := (b.users + 99) / 100; summary.Written != want {
		return t, fmt.Errorf("the run revised %d reports, and %d users uploaded late", summary.Written, want)
	}
	return t, nil
}
