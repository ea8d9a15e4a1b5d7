package etl_test

import (
	"strings"
	"testing"

	"healthctl/etl"
	"healthctl/fixtures/testbed"
)

func TestAReplayIsSkippedUnlessAskedFor(t *testing.T) {
	b := testbed.New(t)
	first := b.Write("daily.csv", testbed.Lines("ssoid,day,steps", "ann,2026-03-01,1"))
	events := b.Write("events.csv", testbed.Lines("ssoid,ts,name", "ann,2026-03-01,look"))
	b.Ingest(first, events)
	b.Load("daily.csv", "ssoid,day,steps", "ann,2026-03-01,2")
	if replay := b.Ingest(first, events); replay.Rows != 0 || replay.Files[0].Status != etl.Skipped {
		t.Errorf("the replay gave %+v", replay)
	}
	b.Expect("SELECT steps, (SELECT count(*) FROM events) FROM daily", "2,1")
	b.Options.Set = map[string]string{"device": "band"}
	b.Ingest(first)
	b.Options = etl.Options{Again: true}
	b.Ingest(first)
	b.Expect("SELECT device, steps FROM daily ORDER BY 1", "band,1", ",1")
}

func TestAFileThatHasGrownIsLoadedAgain(t *testing.T) {
	b := testbed.New(t)
	long := "ssoid,day,steps\n" + strings.Repeat("ann,2026-03-01,1\n", 10_000)
	b.Ingest(b.Write("daily.csv", long))
	b.Ingest(b.Write("daily.csv", long+"ann,2026-03-01,2\n"))
	b.Expect("SELECT steps FROM daily", "2")
}
