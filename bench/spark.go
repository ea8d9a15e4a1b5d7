package main

import (
	_ "embed"
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
	"time"

	spark "github.com/apache/spark-connect-go/spark/sql"
	"go.mongodb.org/mongo-driver/v2/bson"

	"healthctl/internal/testserver"
)

//go:embed baseline/macros_spark.sql
var sparkMacrosSQL string

var (
	duckDBMacros = regexp.MustCompile(`(?s)-- BEGIN MACROS.*-- END MACROS`)
	comment      = regexp.MustCompile(`--.*`)
	fileName     = regexp.MustCompile(`'(\w+\.parquet)'`)
)

// sparkJob is the plain SQL on a Spark that has been warmed up.
type sparkJob struct {
	session spark.SparkSession
	// times are its runs for W1, which W3 uses too, since each takes minutes.
	times []timing
}

// warmSpark starts Spark, and runs the job once on a tenth of the users.
func (b *bench) warmSpark() error {
	if b.spark != nil {
		return nil
	}
	if err := os.RemoveAll(b.path("spark")); err != nil {
		return err
	}
	// The default of 200 partitions is for a cluster, and slows two cores down.
	server, err := testserver.StartSpark(b.ctx, "spark.driver.memory=8g", "spark.sql.shuffle.partitions=16",
		"spark.sql.session.timeZone=UTC", "spark.sql.warehouse.dir="+b.path("spark"))
	if err != nil {
		return err
	}
	b.servers = append(b.servers, server)
	b.spark = &sparkJob{}
	if b.spark.session, err = spark.NewSessionBuilder().Remote(server.URL()).Build(b.ctx); err != nil {
		return err
	}
	few, err := b.plainFiles("plain-tenth", b.users/10)
	if err == nil {
		_, err = b.runSpark(few)
	}
	return err
}

// runSpark times the plain SQL on a folder of files. Its tables are left in the folder "spark".
func (b *bench) runSpark(files string) (timing, error) {
	views := strings.ReplaceAll(viewsSQL, " VIEW ", " TEMPORARY VIEW ")
	views = fileName.ReplaceAllString(views, "parquet.`"+files+"/$1`")
	script := comment.ReplaceAllString(views+duckDBMacros.ReplaceAllLiteralString(weeklySQL, sparkMacrosSQL), "")
	syscall.Sync()
	began := time.Now()
	for statement := range strings.SplitSeq(strings.TrimSuffix(strings.TrimSpace(script), ";"), ";") {
		if _, err := b.spark.session.Sql(b.ctx, statement); err != nil {
			return timing{}, err
		}
	}
	return timing{seconds: time.Since(began).Seconds()}, nil
}

func (b *bench) checkAgainstSpark() error {
	return b.checkWeek(b.path("warehouse-clone"), "spark/%s/*.parquet")
}

func (b *bench) computeBesideSpark() (ours, theirs timing, err error) {
	files, data, err := b.plainWeek()
	if err != nil {
		return ours, theirs, err
	}
	if err := b.warmSpark(); err != nil {
		return ours, theirs, err
	}
	if ours, theirs, err = b.median(b.onClone(data, computeOnly...), func() (timing, error) {
		t, err := b.runSpark(files)
		b.spark.times = append(b.spark.times, t)
		return t, err
	}); err != nil {
		return ours, theirs, err
	}
	return ours, theirs, b.checkAgainstSpark()
}

// endToEndBesideSpark times files to MongoDB. Spark's side is its job, and then
// upserts of ready-made documents: building them is not charged to it.
func (b *bench) endToEndBesideSpark() (ours, theirs timing, err error) {
	files, err := b.plainFiles("plain", b.users)
	if err != nil {
		return ours, theirs, err
	}
	if err := b.warmSpark(); err != nil {
		return ours, theirs, err
	}
	var week []bson.Raw
	if ours, theirs, err = b.median(func() (t timing, err error) {
		err = b.withDatabase(func(db database) (err error) {
			if t, err = b.filesToMongo(b.ingesting(files), db); err == nil {
				week, err = b.documents(db, bson.M{"weekCode": lastWeek})
			}
			return err
		})
		return t, err
	}, func() (timing, error) { return b.sparkThenUpserts(files, week) }); err != nil {
		return ours, theirs, err
	}
	return ours, theirs, b.checkAgainstSpark()
}

func (b *bench) sparkThenUpserts(files string, week []bson.Raw) (job timing, err error) {
	if len(b.spark.times) > 0 {
		job = b.spark.times[0]
		b.spark.times = b.spark.times[1:]
	} else if job, err = b.runSpark(files); err != nil {
		return job, err
	}
	err = b.withDatabase(func(db database) error {
		upserts, err := b.storeAfter(db, nil, week, b.upsert)
		fmt.Fprintf(os.Stderr, "  Spark %.1f s, upserts %.1f s\n", job.seconds, upserts.seconds)
		job.seconds += upserts.seconds
		return err
	})
	return job, err
}
