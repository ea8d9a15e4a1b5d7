package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"healthctl/etl"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

const smallCommits = 10_000

var smallQueries = []string{
	"SELECT count(*), sum(steps) FROM steps",
	"SELECT day, device, sum(steps), count(DISTINCT ssoid) FROM steps GROUP BY ALL ORDER BY ALL",
	"SELECT count(*), sum(steps) FROM steps WHERE ssoid = '" + opaqueID(42) + "'",
}

// queryAfterSmallCommits times queries on a week of steps to which many small
// uploads were added, a fifth of them corrections, and on the same rows compacted.
func (b *bench) queryAfterSmallCommits() (ours, theirs timing, err error) {
	files, err := b.generated("parquet", b.users/10, 1, monday)
	if err != nil {
		return ours, theirs, err
	}
	uploaded, err := b.warehouse("small", []string{"ingest", files + "/users.parquet", files + "/steps.parquet"})
	if err == nil {
		err = b.inProcess(uploaded, b.upload)
	}
	if err != nil {
		return ours, theirs, err
	}
	compacted, err := b.clone(uploaded)
	if err == nil {
		err = b.inProcess(compacted, func(w *warehouse.Warehouse) error { return w.CompactAll(b.ctx, tables.Steps) })
	}
	if err != nil {
		return ours, theirs, err
	}
	same := sameResults{}
	on := func(data string) func() (timing, error) {
		run := func(query string) (string, timing, error) { return b.healthctl(data, "sql", query) }
		return same.timed(smallQueries, run)
	}
	return b.median(on(uploaded), on(compacted))
}

func (b *bench) inProcess(data string, work func(*warehouse.Warehouse) error) error {
	now, _ := time.Parse(time.RFC3339, monday)
	clock := func() time.Time { return now }
	w, err := warehouse.Open(b.ctx, warehouse.Options{Dir: data, Memory: 4 << 30, Clock: clock})
	if err != nil {
		return err
	}
	err = work(w)
	return errors.Join(err, w.Close())
}

func (b *bench) upload(w *warehouse.Warehouse) error {
	r := rand.New(rand.NewPCG(uint64(b.seed), 0))
	for range smallCommits {
		text := "ssoid,device,start_at,steps\n"
		user := opaqueID(1 + r.IntN(b.users/10))
		device := "ring"
		if r.IntN(5) == 4 {
			device = "phone" // the stored rows have this device, so these rows correct them
		}
		day := 21 + r.IntN(7)
		for hour := 10; hour < 15; hour++ {
			text += fmt.Sprintf("%s,%s,2026-12-%dT%d:00:00+08:00,%d\n", user, device, day, hour, r.IntN(2000))
		}
		options := etl.Options{ReadOptions: etl.ReadOptions{Table: "steps"}, Stdin: strings.NewReader(text)}
		if _, err := etl.Ingest(b.ctx, w, []string{"-"}, options); err != nil {
			return err
		}
	}
	return nil
}
