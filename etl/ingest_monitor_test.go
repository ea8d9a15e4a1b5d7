package etl_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"healthctl/etl"
	"healthctl/fixtures/testbed"
)

// inbox is a folder that a test writes files to, and loads.
type inbox struct {
	*testbed.Bed
	t   *testing.T
	dir string
}

func newInbox(t *testing.T) *inbox {
	t.Helper()
	t.Parallel()
	return &inbox{Bed: testbed.New(t), t: t, dir: t.TempDir()}
}

func (in *inbox) path(name string) string { return filepath.Join(in.dir, name) }

func (in *inbox) put(name, content string) string {
	in.t.Helper()
	in.Must(os.MkdirAll(filepath.Dir(in.path(name)), 0o700))
	in.Must(os.WriteFile(in.path(name), []byte(content), 0o600))
	return in.path(name)
}

func (in *inbox) fails(paths ...string) error {
	in.t.Helper()
	_, err := in.TryIngest(paths...)
	if err == nil {
		in.t.Fatalf("%v loaded without an error", paths)
	}
	return err
}

// expectProblems takes a text that each problem must mention.
func (in *inbox) expectProblems(mentions ...string) {
	in.t.Helper()
	problems, err := etl.IngestMonitor{Warehouse: in.Warehouse}.Problems(in.t.Context())
	in.Must(err)
	if len(problems) != len(mentions) {
		in.t.Fatalf("got the problems %+v, want %q", problems, mentions)
	}
	for i, p := range problems {
		if !strings.Contains(p.Cause, mentions[i]) || !strings.Contains(p.Remedy, "healthctl ingest") {
			in.t.Errorf("%+v does not mention %q and a remedy", p, mentions[i])
		}
	}
}

const (
	dailyHeader = "ssoid,day,steps\n"
	goodDaily   = dailyHeader + "ann,2026-03-01,1\n"
	unclearDate = dailyHeader + "ann,04/05/2026,1\n"
)

func TestOneFoldersSuccessDoesNotHideAnothersFailure(t *testing.T) {
	in := newInbox(t)
	bad := in.put("a/daily-1.csv", unclearDate)
	in.put("b/daily.csv", goodDaily)
	for range 2 {
		_ = in.fails(in.path("a"))
		in.Ingest(in.path("b"))
		in.expectProblems("daily-1.csv:2")
	}
	in.Must(os.Remove(bad))
	in.expectProblems()
}

func TestAFoldersProblemEndsWhenItsFileLoads(t *testing.T) {
	in := newInbox(t)
	for _, argument := range []string{"a", "a/daily.csv", "."} {
		in.put("a/daily.csv", "ssoid\nann\n")
		_ = in.fails(in.path("a"))
		in.expectProblems("daily.csv")
		in.put("a/daily.csv", goodDaily)
		in.Ingest(in.path(argument))
		in.expectProblems()
	}
}

func TestTheNextSuccessEndsTheProblemOfANamedFile(t *testing.T) {
	in := newInbox(t)
	bad := in.put("daily-1.csv", unclearDate)
	_ = in.fails(bad)
	_ = in.fails(bad)
	in.expectProblems("daily-1.csv")
	in.Must(os.Remove(bad))
	in.expectProblems()

	in.Options.Table = "daily"
	in.Options.Stdin = strings.NewReader(unclearDate)
	_ = in.fails("-")
	in.expectProblems("standard input")
	summary, err := in.TryIngest(in.put("daily-2.csv", goodDaily+"ann,2026-03-02,-1\n"))
	in.Must(err)
	if summary.Rejected != 1 {
		t.Errorf("got %+v", summary)
	}
	in.expectProblems()
}

func TestAFolderInWhichNoFileMatchesATableFails(t *testing.T) {
	in := newInbox(t)
	in.Ingest(in.dir)
	in.put("export.csv", goodDaily)
	in.put("photo.png", "\x89PNG")
	if err := in.fails(in.dir); !strings.Contains(err.Error(), "matches no table; pass --table") {
		t.Error(err)
	}
	in.expectProblems("export.csv")
	_ = in.fails(in.Write("export.zip", zipped("a.csv", goodDaily, "b.csv", goodDaily)))

	in.put("daily.csv", goodDaily+"bob,2026-03-01,1\n")
	in.Ingest(in.dir)
	in.Ingest(in.dir)
	in.expectProblems()
}

func TestFilesLoadInTheNaturalOrderOfTheirNames(t *testing.T) {
	for _, names := range [][2]string{
		{"daily-9.csv", "daily-10.csv"},
		{"daily.csv", "daily (1).csv"},
		{"daily (9).csv.gz", "daily (10).csv"},
		{"daily-1222.csv", "daily-1222-corrected.csv"},
		{"daily-1222.tsv.gz", "daily-1222-corrected.csv"},
		{"daily-1.csv", "Daily-2.CSV"},
		{"9/daily-2.csv", "10/daily-1.csv"},
		{"1222/daily.csv", "1222-corrected/daily.csv"},
	} {
		t.Run(names[1], func(t *testing.T) {
			in := newInbox(t)
			in.put(names[1], dailyHeader+"ann,2026-03-01,2\n")
			in.put(names[0], goodDaily)
			archive := zipped(names[1], dailyHeader+"bob,2026-03-01,2\n", names[0], dailyHeader+"bob,2026-03-01,1\n")
			in.Ingest(in.dir, in.Write("all.zip", archive))
			in.Expect("SELECT steps FROM daily", "2", "2")
		})
	}
}
