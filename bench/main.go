// Command bench times healthctl beside its baselines, and prints each ratio
// with its target. Every figure is a median, and every baseline's result is
// checked against ours.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/dustin/go-humanize"

	"healthctl/internal/layout"
)

// row is one comparison.
type row struct {
	id, work string
	target   target
	measure  func(*bench) (ours, theirs timing, err error)
}

// target is a ratio to reach: theirs over ours at least, or ours over theirs at most.
type target struct {
	ratio  float64
	atMost bool
}

// allowances are the further terms of some rows' targets.
var allowances = map[string]struct {
	// seconds are taken off our time, and peak is the most memory that we may use.
	seconds float64
	peak    uint64
}{"W7": {peak: 4 << 30}, "C1-10": {peak: 4 << 30}, "Q1": {seconds: 0.1}}

// units are those of the rows that measure no time.
var units = map[string]string{"S2": "MiB"}

// sizes divide the input.
var sizes = map[string]int{"full": 1, "quick": 10}

var rows = []row{
	{"W1", "compute a week / Spark, plain SQL", target{ratio: 10}, (*bench).computeBesideSpark},
	{"W2", "compute a week / DuckDB, plain SQL", target{ratio: 2}, (*bench).computeWeek},
	{"W3", "files to MongoDB / Spark, then bulk upserts", target{ratio: 4}, (*bench).endToEndBesideSpark},
	{"W4", "publish a week / bulk upserts", target{ratio: 3}, (*bench).publishWeek},
	{"W4-52", "the same with 52 weeks stored, a tenth of the users", target{ratio: 3}, (*bench).publishOnHistory},
	{"W5", "Monday's compute / the whole week's", target{1. / 3, true}, (*bench).computeMonday},
	{"W6", "revise after 1% upload late / a full run", target{1. / 5, true}, (*bench).reviseLate},
	{"W7", "files to MongoDB, ten times the users in 4 GiB / the usual number", target{11, true}, (*bench).tenfold},
	{"W8", "compute on 52 weeks / on 1, a tenth of the users", target{1.3, true}, (*bench).computeOnHistory},
	{"Q1", "a query, less 100 ms / DuckDB on compacted Parquet", target{1.2, true}, (*bench).query},
	{"Q2", "queries after 10,000 small commits / compacted, a tenth of the users", target{2, true}, (*bench).queryAfterSmallCommits},
	{"S1", "100,000 cached reports at 200 connections / as many of /healthz", target{2.5, true}, (*bench).serveCached},
	{"S2", "Redis memory for a push with 45% readers / every report as JSON", target{1. / 4, true}, (*bench).warmMemory},
	{"R1", "one changed row to fresh levels / a GROUP BY for each in MySQL", target{ratio: 20}, (*bench).refreshLevels},
	{"R2", "a whole day's update, binlog to warehouse / go-mysql decoding it", target{2, true}, (*bench).applyBinlog},
	{"C1", "list an audience / OpenSearch, scrolled", target{ratio: 10}, (*bench).listAudience},
	{"C1-10", "the same for ten times the users and events, in 4 GiB / the usual number", target{11, true}, (*bench).listTenfoldAudience},
	{"C2", "p99 from event to provider, 2,000 a second, 100 rules / one second", target{1, true}, (*bench).triggerLatency},
	{"C3-campaign", "a campaign to a webhook / bare inserts in MongoDB", target{2.5, true}, func(b *bench) (timing, timing, error) { return b.deliver(false) }},
	{"C3-push", "the weekly push, which also reads each report / the same", target{2.5, true}, func(b *bench) (timing, timing, error) { return b.deliver(true) }},
	{"I1-csv", "ingest CSV / DuckDB's bare COPY", target{2, true}, func(b *bench) (timing, timing, error) { return b.ingest("csv") }},
	{"I1-parquet", "ingest Parquet / DuckDB's bare COPY", target{2, true}, func(b *bench) (timing, timing, error) { return b.ingest("parquet") }},
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	b := &bench{prepared: map[string]bool{}}
	flag.IntVar(&b.users, "users", 300_000, "users in a week")
	flag.IntVar(&b.channels, "channels", 6_000_000, "rows in a day of the followed table")
	flag.IntVar(&b.runs, "runs", 3, "runs of which each figure is the median")
	flag.IntVar(&b.seed, "seed", 1, "seed of the generated people")
	flag.StringVar(&b.binary, "healthctl", "bin/healthctl", "the binary to time")
	only := flag.String("rows", "", "the rows to measure, such as W2,I1 (default: all)")
	keep := flag.String("dir", "", "keep the input in this folder, and reuse what is there")
	size := flag.String("size", "full", "full, or quick for a tenth of the users and channels")
	flag.Parse()
	if sizes[*size] == 0 {
		return fmt.Errorf("-size is full or quick, not %q", *size)
	}
	b.users, b.channels = b.users/sizes[*size], b.channels/sizes[*size]
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if b.ctx, b.dir = ctx, *keep; b.dir == "" {
		if b.dir, err = os.MkdirTemp("", "healthctl-bench-"); err != nil {
			return err
		}
		defer os.RemoveAll(b.dir)
	}
	for _, path := range []*string{&b.binary, &b.dir} {
		if *path, err = filepath.Abs(*path); err != nil {
			return err
		}
	}
	defer func() { err = errors.Join(err, b.close()) }()
	table := [][]string{{"", "ours / baseline", "ours", "baseline", "ratio", "target", "our peak"}}
	for _, r := range rows {
		family, _, _ := strings.Cut(r.id, "-")
		if wanted := strings.Split(*only, ","); *only != "" && !slices.Contains(wanted, r.id) && !slices.Contains(wanted, family) {
			continue
		}
		ours, theirs, err := r.measure(b)
		if err != nil {
			return fmt.Errorf("%s: %w", r.id, err)
		}
		table = append(table, r.report(ours, theirs))
		fmt.Fprintln(os.Stderr, strings.Join(table[len(table)-1], "  "))
	}
	fmt.Printf("%s users, %s channels, median of %d\n", layout.Number(int64(b.users)), layout.Number(int64(b.channels)), b.runs)
	return (&layout.Columns{Right: []bool{2: true, 3: true, 4: true, 6: true}}).Print(os.Stdout, table...)
}

func (r row) report(ours, theirs timing) []string {
	allowed := allowances[r.id]
	ratio, sign := theirs.seconds/max(ours.seconds-allowed.seconds, 0), "≥"
	met := ratio >= r.target.ratio
	if r.target.atMost {
		ratio, sign = 1/ratio, "≤"
		met = ratio <= r.target.ratio
	}
	verdict := map[bool]string{true: "met", false: "MISSED"}[met && (allowed.peak == 0 || ours.peak <= allowed.peak)]
	unit := cmp.Or(units[r.id], "s")
	return []string{r.id, r.work, fmt.Sprintf("%.2f %s", ours.seconds, unit), fmt.Sprintf("%.2f %s", theirs.seconds, unit), fmt.Sprintf("%.2f", ratio),
		fmt.Sprintf("%s %.2f %s", sign, r.target.ratio, verdict), humanize.IBytes(ours.peak)}
}
