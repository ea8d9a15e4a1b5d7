package main

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/dustin/go-humanize"
	"go.mongodb.org/mongo-driver/v2/bson"

	"healthctl/reports/build"
)

// loader times the loading of a week into the warehouse in data.
type loader func(data string) (timing, error)

// ingesting loads a folder with one command.
func (b *bench) ingesting(files string) loader {
	return func(data string) (timing, error) {
		_, t, err := b.healthctl(data, "ingest", files)
		return t, err
	}
}

// filesToMongo times loading a week into a new warehouse and publishing it, and prints each stage's time.
func (b *bench) filesToMongo(loadWeek loader, db database) (timing, error) {
	data := b.path("warehouse-clone")
	if err := os.RemoveAll(data); err != nil {
		return timing{}, err
	}
	if err := b.flushMongo(db); err != nil {
		return timing{}, err
	}
	load, err := loadWeek(data)
	if err != nil {
		return load, err
	}
	out, run, err := b.healthctl(data, "weekly", "run", "--store", db.url, "--json")
	if err != nil {
		return run, err
	}
	var summary build.Summary
	if err := json.Unmarshal([]byte(out), &summary); err != nil {
		return run, err
	}
	fmt.Fprintf(os.Stderr, "  %d reports: ingest %.1f s in %s; weekly run %.1f s in %s %v\n",
		summary.Written, load.seconds, humanize.IBytes(load.peak),
		run.seconds, humanize.IBytes(run.peak), summary.Stages)
	return load.plus(run), nil
}

// tenfold times files to MongoDB for ten times the users, beside the usual number.
func (b *bench) tenfold() (ours, theirs timing, err error) {
	week := func(users int) func() (timing, error) {
		return func() (t timing, err error) {
			files, err := b.generated("parquet", users, 1, monday)
			if err != nil {
				return t, err
			}
			return b.toNewDatabase(b.ingesting(files))
		}
	}
	return b.median(week(10*b.users), week(b.users))
}

// toNewDatabase times files to an empty MongoDB, and checks that all reports arrive.
func (b *bench) toNewDatabase(loadWeek loader) (t timing, err error) {
	err = b.withDatabase(func(db database) (err error) {
		if t, err = b.filesToMongo(loadWeek, db); err != nil {
			return err
		}
		return b.checkAllPublished(db)
	})
	return t, err
}

// checkAllPublished fails unless there is a report for each user who has a day in the last week.
func (b *bench) checkAllPublished(db database) error {
	out, _, err := b.healthctl(b.path("warehouse-clone"), "sql", "--format", "csv",
		"SELECT count(DISTINCT ssoid) AS users FROM user_day WHERE day BETWEEN '2026-12-21' AND '2026-12-27'")
	if err != nil {
		return err
	}
	inLastWeek := bson.M{"_id": bson.M{"$gt": lastWeek + "/", "$lt": lastWeek + "0"}}
	stored, err := db.reports().CountDocuments(b.ctx, inLastWeek)
	if err == nil && out != fmt.Sprintf("users\n%d\n", stored) {
		err = fmt.Errorf("MongoDB has %d reports, and the warehouse %q", stored, out)
	}
	return err
}
