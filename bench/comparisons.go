package main

import (
	"cmp"
	"fmt"

	"github.com/dustin/go-humanize"
)

// comparison is one row of the printed table.
type comparison struct {
	id, work string
	target   target
	// allowance is the seconds that are taken off our time.
	allowance float64
	// maxPeak, if set, is the most memory that we may use.
	maxPeak uint64
	// maxP99, if set, is the most seconds that 99 in 100 of our requests may take.
	maxP99 float64
	// unit is set for a comparison that measures no time.
	unit    string
	measure func(*bench) (ours, theirs timing, err error)
}

// target is a ratio to reach.
type target struct {
	ratio  float64
	atMost bool
}

// atLeast is a lower bound for the baseline's figure divided by ours.
func atLeast(ratio float64) target { return target{ratio: ratio} }

// atMost is an upper bound for our figure divided by the baseline's.
func atMost(ratio float64) target { return target{ratio: ratio, atMost: true} }

var comparisons = []comparison{
	{
		id:      "W1",
		work:    "compute a week / Spark, plain SQL",
		target:  atLeast(20),
		measure: (*bench).computeBesideSpark,
	},
	{
		id:      "W2",
		work:    "compute a week / DuckDB, plain SQL",
		target:  atLeast(3),
		measure: (*bench).computeWeek,
	},
	{
		id:      "W3",
		work:    "files to MongoDB / Spark, then bulk upserts",
		target:  atLeast(8),
		measure: (*bench).endToEndBesideSpark,
	},
	{
		id:      "W4",
		work:    "publish a week / bare inserts of ready-made documents",
		target:  atMost(1.15),
		measure: (*bench).publishWeek,
	},
	{
		id:      "W4-52",
		work:    "the same with 52 weeks stored, a tenth of the users",
		target:  atMost(1.15),
		measure: (*bench).publishOnHistory,
	},
	{
		id:      "W5",
		work:    "Monday's compute / the whole week's",
		target:  atMost(1. / 3),
		measure: (*bench).computeMonday,
	},
	{
		id:      "W6",
		work:    "revise after 1% upload late / a full run",
		target:  atMost(1. / 5),
		measure: (*bench).reviseLate,
	},
	{
		id:      "W7",
		work:    "files to MongoDB, ten times the users in 4 GiB / the usual number",
		target:  atMost(11),
		maxPeak: 4 << 30,
		measure: (*bench).tenfold,
	},
	{
		id:      "W7-10M",
		work:    "the same for 100/3 times the users, loaded a day at a time",
		target:  atMost(11. / 10 * 100 / 3),
		maxPeak: 4 << 30,
		measure: (*bench).tenMillion,
	},
	{
		id:      "W8",
		work:    "compute on 52 weeks / on 1, a tenth of the users",
		target:  atMost(1.3),
		measure: (*bench).computeOnHistory,
	},
	{
		id:      "W9",
		work:    "files to figures / DuckDB, plain SQL",
		target:  atLeast(2),
		measure: func(b *bench) (timing, timing, error) { return b.filesToFigures("plain", b.users) },
	},
	{
		id:      "W10",
		work:    "the run after one more hour of rows / the whole week",
		target:  atMost(0.05),
		measure: (*bench).computeOneMoreHour,
	},
	{
		id:      "W11-month",
		work:    "compute a finished month / a whole week, a tenth of the users",
		target:  atMost(0.5),
		measure: (*bench).computeMonth,
	},
	{
		id:      "W11-year",
		work:    "compute a finished year, in 4 GiB / a whole week, a tenth of the users",
		target:  atMost(4),
		maxPeak: 4 << 30,
		measure: (*bench).computeYear,
	},
	{
		id:      "W11-section",
		work:    "compute one more section / the whole week",
		target:  atMost(0.15),
		measure: (*bench).addSection,
	},
	{
		id:     "W12",
		work:   "files to figures with a heart rate a minute, a tenth of the users / DuckDB, plain SQL",
		target: atLeast(2),
		measure: func(b *bench) (timing, timing, error) {
			return b.filesToFigures("every-minute", b.users/10, everyMinuteSQL)
		},
	},
	{
		id:        "Q1",
		work:      "a query, less 100 ms / DuckDB on compacted Parquet",
		target:    atMost(1.2),
		allowance: 0.1,
		measure:   (*bench).query,
	},
	{
		id:      "Q2",
		work:    "queries after 10,000 small commits / compacted, a tenth of the users",
		target:  atMost(2),
		measure: (*bench).queryAfterSmallCommits,
	},
	{
		id:      "Q3",
		work:    "a million rows over PostgreSQL's protocol / sql --format csv",
		target:  atMost(2),
		measure: (*bench).queryOverTheWire,
	},
	{
		id:      "S1",
		work:    "100,000 cached reports at 200 connections / as many of /healthz",
		target:  atMost(2.5),
		measure: (*bench).serveCached,
	},
	{
		id:      "S2",
		work:    "Redis memory for a push with 45% readers / every report as JSON",
		target:  atMost(1. / 4),
		unit:    "MiB",
		measure: (*bench).warmMemory,
	},
	{
		id:      "P1",
		work:    "100,000 pages, each read once, with p99 under 100 ms / as many cold reports",
		target:  atLeast(0.8),
		maxP99:  0.1,
		measure: (*bench).servePages,
	},
	{
		id:      "R1",
		work:    "one changed row to fresh levels / a GROUP BY for each in MySQL",
		target:  atLeast(30),
		measure: (*bench).refreshLevels,
	},
	{
		id:      "R2",
		work:    "a whole day's update, binlog to warehouse / go-mysql decoding it",
		target:  atMost(2),
		measure: (*bench).applyBinlog,
	},
	{
		id:      "C1-served",
		work:    "list an audience from a running serve / a warm OpenSearch, scrolled",
		target:  atLeast(5),
		measure: (*bench).listAudienceServed,
	},
	{
		id:      "C1-cold",
		work:    "the same from a cold start of the program / the same",
		target:  atLeast(1),
		measure: (*bench).listAudienceCold,
	},
	{
		id:      "C1-10",
		work:    "the same for ten times the users and events, in 4 GiB / the usual number",
		target:  atMost(11),
		maxPeak: 4 << 30,
		measure: (*bench).listTenfoldAudience,
	},
	{
		id:      "C2",
		work:    "p99 from event to provider, 2,000 a second, 100 rules / one second",
		target:  atMost(1),
		measure: (*bench).triggerLatency,
	},
	{
		id:      "C3-campaign",
		work:    "a campaign to a webhook / bare inserts in MongoDB",
		target:  atMost(2),
		measure: func(b *bench) (timing, timing, error) { return b.deliver("campaign", "run", "all", "--yes") },
	},
	{
		id:      "C3-push",
		work:    "the weekly push, which also reads each report / the same",
		target:  atMost(2),
		measure: func(b *bench) (timing, timing, error) { return b.deliver("weekly", "push") },
	},
	{
		id:      "I1-csv",
		work:    "ingest CSV / DuckDB's bare COPY",
		target:  atMost(1.5),
		measure: func(b *bench) (timing, timing, error) { return b.ingest("csv") },
	},
	{
		id:      "I1-parquet",
		work:    "ingest Parquet / DuckDB's bare COPY",
		target:  atMost(1.5),
		measure: func(b *bench) (timing, timing, error) { return b.ingest("parquet") },
	},
}

func (c comparison) report(ours, theirs timing) []string {
	ratio := theirs.seconds / max(ours.seconds-c.allowance, 0)
	sign := "≥"
	met := ratio >= c.target.ratio
	if c.target.atMost {
		ratio = 1 / ratio
		sign = "≤"
		met = ratio <= c.target.ratio
	}
	verdict := "MISSED"
	if met && (c.maxPeak == 0 || ours.peak <= c.maxPeak) && (c.maxP99 == 0 || ours.p99 <= c.maxP99) {
		verdict = "met"
	}
	unit := cmp.Or(c.unit, "s")
	return []string{
		c.id,
		c.work,
		fmt.Sprintf("%.2f %s", ours.seconds, unit),
		fmt.Sprintf("%.2f %s", theirs.seconds, unit),
		fmt.Sprintf("%.2f", ratio),
		fmt.Sprintf("%s %.2f %s", sign, c.target.ratio, verdict),
		humanize.IBytes(ours.peak),
	}
}
