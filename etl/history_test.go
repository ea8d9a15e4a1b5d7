package etl_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"healthctl/etl"
	"healthctl/etl/parse"
	"healthctl/fixtures/testbed"
	"healthctl/warehouse"
)

const (
	eventsHeader = "ssoid,ts,name\n"
	optedOut     = "ssoid,opt_out\nann,true\n"
	optedIn      = "ssoid,opt_out\nann,false\n"
	eventNames   = "SELECT string_agg(name, ' ' ORDER BY name) FROM events"
)

func csvEvent(name string) string { return "ann,2026-03-01T10:00:00Z," + name + "\n" }

func jsonEvent(name string) string {
	return `{"ssoid": "ann", "ts": "2026-03-01T10:00:00Z", "name": "` + name + `"}` + "\n"
}

// loads expects an ingest of the paths, or else of the whole folder, to load so many rows.
func (in *inbox) loads(rows int64, paths ...string) {
	in.t.Helper()
	if len(paths) == 0 {
		paths = []string{in.dir}
	}
	if summary := in.Ingest(paths...); summary.Rows != rows {
		in.t.Fatalf("loaded %d rows, want %d: %+v", summary.Rows, rows, summary.Files)
	}
}

func (in *inbox) read(name string) string {
	in.t.Helper()
	content, err := os.ReadFile(in.path(name))
	in.Must(err)
	return string(content)
}

func (in *inbox) add(name, text string) { in.put(name, in.read(name)+text) }

func (in *inbox) move(from, to string) {
	in.t.Helper()
	in.Must(os.MkdirAll(filepath.Dir(in.path(to)), 0o700))
	in.Must(os.Rename(in.path(from), in.path(to)))
}

func (in *inbox) date(name string, at time.Time) { in.Must(os.Chtimes(in.path(name), at, at)) }

func TestAFileThatRepeatsAnEarlierOneLoads(t *testing.T) {
	contents := []string{optedOut, optedIn, optedOut}
	name := func(i int) string { return fmt.Sprintf("users-2026-12-2%d.csv", i) }
	lastWeek := time.Now().AddDate(0, 0, -7)
	for way, load := range map[string]func(in *inbox){
		"day by day": func(in *inbox) {
			for i, content := range contents {
				in.put(name(i), content)
				in.loads(1)
			}
		},
		"under one name": func(in *inbox) {
			for _, content := range contents {
				in.loads(1, in.put("users.csv", content))
			}
		},
		"in folders of their own": func(in *inbox) {
			var folders []string
			for i, content := range contents {
				folders = append(folders, filepath.Dir(in.put(fmt.Sprint(i, "/users.csv"), content)))
				in.loads(1, folders...)
			}
		},
		"at once with one time": func(in *inbox) {
			for i, content := range contents {
				in.put(name(i), content)
				in.date(name(i), lastWeek)
			}
			in.loads(3)
		},
		"as a backlog file by file": func(in *inbox) {
			for i, content := range contents {
				in.put(name(i), content)
				in.date(name(i), lastWeek.AddDate(0, 0, i))
			}
			for i := range contents {
				in.loads(1, in.path(name(i)))
			}
		},
		"after a run that stopped": func(in *inbox) {
			for i, content := range []string{optedOut, "name\nAnn\n", optedOut} {
				in.put(name(i), content)
				in.date(name(i), lastWeek)
			}
			_ = in.fails(in.dir)
			in.put(name(1), optedIn)
			in.loads(2)
		},
		"in one archive": func(in *inbox) {
			in.put("all.zip", zipped(name(0), optedOut, name(1), optedIn, name(2), optedOut))
			in.loads(3)
		},
		"under a clock that is years ahead": func(in *inbox) {
			in.Now = in.Now.AddDate(9, 0, 0)
			for i, content := range contents {
				in.put(name(i)+".gz", gzipped(content))
				in.loads(1)
			}
		},
	} {
		t.Run(way, func(t *testing.T) {
			in := newInbox(t)
			load(in)
			in.loads(0)
			in.Expect("SELECT opt_out FROM users", "true")
		})
	}
}

func TestAnOldFileDoesNotUndoItsCorrection(t *testing.T) {
	const old = "a/daily-1.csv"
	for change, apply := range map[string]func(in *inbox){
		"moved":   func(in *inbox) { in.move(old, "z/daily-9.csv") },
		"touched": func(in *inbox) { in.date(old, time.Now()) },
		"touched and then moved": func(in *inbox) {
			in.date(old, time.Now())
			in.loads(0)
			in.move(old, "daily-9.csv")
		},
		"moved and then touched": func(in *inbox) {
			in.move(old, "daily-9.csv")
			in.loads(0)
			in.date("daily-9.csv", time.Now())
		},
		"gzipped": func(in *inbox) { in.put(old+".gz", gzipped(goodDaily)) },
		"given by itself and touched": func(in *inbox) {
			in.loads(0, in.path(old), in.path("a"))
			in.date(old, time.Now())
			in.loads(0, in.path(old))
		},
		"copied with its folder": func(in *inbox) {
			in.dir = t.TempDir()
			in.put(old, goodDaily)
		},
		"linked": func(in *inbox) { in.Must(os.Symlink(in.path(old), in.path("daily-latest.csv"))) },
		"packed into an archive": func(in *inbox) {
			info, err := os.Stat(in.path(old))
			in.Must(err)
			var out bytes.Buffer
			archive := zip.NewWriter(&out)
			member, err := archive.CreateHeader(&zip.FileHeader{Name: old, Modified: info.ModTime()})
			in.Must(err)
			_, _ = member.Write([]byte(goodDaily))
			in.Must(archive.Close())
			in.put("old.zip", out.String())
		},
	} {
		t.Run(change, func(t *testing.T) {
			in := newInbox(t)
			in.Now = in.Now.AddDate(0, -6, 0)
			in.put(old, goodDaily)
			in.put("a/daily-2.csv", dailyHeader+"ann,2026-03-01,2\n")
			in.loads(2, in.dir, in.path(old))
			apply(in)
			in.loads(0)
			in.Expect("SELECT steps FROM daily", "2")
		})
	}
}

func TestTwoFoldersWithEqualNamesEachLoadOnce(t *testing.T) {
	in := newInbox(t)
	in.put("a/users.csv", optedIn)
	in.put("b/users.csv", optedOut)
	for _, rows := range []int64{1, 0, 0} {
		in.loads(rows, in.path("a"))
		in.loads(rows, in.path("b"))
	}
}

func TestAFileReturnsToWhatItHeldUnderAnotherOfItsNames(t *testing.T) {
	in := newInbox(t)
	in.put("a/users.csv", optedOut)
	in.loads(1)
	in.loads(1, in.put("a/users.csv", optedIn))
	in.put("a/users.csv", optedOut)
	in.loads(1)
}

func TestStandardInputAndEventsWithoutIDsGoByContent(t *testing.T) {
	in := newInbox(t)
	in.loads(1, in.put("events-1.csv", eventsHeader+csvEvent("a")))
	in.loads(0, in.put("events-2.csv", eventsHeader+csvEvent("a")))
	in.Options.Table = "users"
	pipe := func(content string, rows int64) {
		in.Options.Stdin = strings.NewReader(content)
		in.loads(rows, "-")
	}
	pipe(optedOut, 1)
	pipe(optedIn, 1)
	pipe(optedOut, 0)
	in.Options.Table, in.Options.Again = "", true
	in.loads(1, in.path("events-1.csv"))
	in.Options.Again = false
	in.loads(0)
	in.Expect(eventNames, "a a")
}

func TestPartitionFoldersSetAndMapCountAsContent(t *testing.T) {
	in := newInbox(t)
	for _, app := range []string{"ios", "android"} {
		in.put("app="+app+"/events.csv", eventsHeader+csvEvent("a"))
		in.loads(1)
	}
	in.loads(0, in.path("app=ios"), in.path("app=android/events.csv"))

	file := in.put("daily.csv", "day,a,b\n2026-03-01,1,2\n")
	for _, rows := range []int64{1, 0} {
		for _, options := range [][2]string{{"ann", "a"}, {"bob", "a"}, {"bob", "b"}} {
			in.Options.Set = map[string]string{"ssoid": options[0]}
			in.Options.Map = map[string]string{"steps": options[1]}
			in.loads(rows, file)
		}
	}
	in.Expect("SELECT ssoid, steps FROM daily ORDER BY 1", "ann,1", "bob,2")
}

func TestAnOptionWithoutEffectDoesNotMakeAFileNew(t *testing.T) {
	in := newInbox(t)
	in.put("events.csv", eventsHeader+csvEvent("登录"))
	in.put("daily-1.csv", "ssoid,day,distance_m\nann,15/03/2026,1.5\nann,04/03/2026,1.234\n")
	in.put("steps.xlsx", workbook(t))
	in.loads(5)
	for _, reading := range []etl.ReadOptions{
		{DateOrder: parse.DayFirst}, {DateOrder: parse.MonthFirst}, {Decimal: parse.DecimalComma}, {Encoding: "gbk"},
		{Map: map[string]string{"ssoid": "user_id"}}, {Map: map[string]string{"ssoid": "SSOID"}},
	} {
		in.Options.ReadOptions = reading
		in.loads(0)
	}
	in.Options.ReadOptions = etl.ReadOptions{Table: "daily", Set: map[string]string{"locale": "en"}}
	in.loads(0, in.path("daily-1.csv"))
}

func TestAnOptionThatChangesTheReadingLoadsTheFileAgain(t *testing.T) {
	in := newInbox(t)
	expect := func(file string, rows []int64, readings ...etl.ReadOptions) {
		t.Helper()
		for i, reading := range readings {
			in.Options.ReadOptions = reading
			in.loads(rows[i], file)
		}
	}
	expect(in.put("daily-1.csv", unclearDate), []int64{1, 0, 1, 0},
		etl.ReadOptions{DateOrder: parse.DayFirst}, etl.ReadOptions{},
		etl.ReadOptions{DateOrder: parse.MonthFirst}, etl.ReadOptions{DateOrder: parse.DayFirst})
	expect(in.put("daily-2.csv", "ssoid,day,distance_m\nann,2026-01-01,1.234\n"), []int64{1, 0, 1},
		etl.ReadOptions{}, etl.ReadOptions{Decimal: parse.DecimalPoint}, etl.ReadOptions{Decimal: parse.DecimalComma})
	in.Expect("SELECT day, distance_m FROM daily ORDER BY 1", "2026-01-01,1234.0", "2026-04-05,", "2026-05-04,")

	russian, _ := charmap.Windows1251.NewEncoder().String("ssoid,name\nann,Анна\n")
	expect(in.put("users-1.csv", russian), []int64{1, 0, 1, 0},
		etl.ReadOptions{Encoding: "latin1"}, etl.ReadOptions{Encoding: "cp1252"},
		etl.ReadOptions{Encoding: "windows-1251"}, etl.ReadOptions{})
	expect(in.put("users-2.csv", "ssoid,name\nzoe,Zoë\n"), []int64{1, 1},
		etl.ReadOptions{Encoding: "latin1"}, etl.ReadOptions{})
	in.Expect("SELECT name FROM users ORDER BY ssoid", "Анна", "Zoë")
}

func TestOnlyAppendedLinesLoadAlsoAfterRotation(t *testing.T) {
	for name, event := range map[string]func(string) string{"events.csv": csvEvent, "events.jsonl": jsonEvent} {
		t.Run(name, func(t *testing.T) {
			in := newInbox(t)
			var header string
			if name == "events.csv" {
				header = eventsHeader
			}
			in.put(name, header+strings.Repeat(event("old"), 3000))
			in.loads(3000)
			for _, added := range []string{"a", "b"} {
				in.add(name, event(added))
				in.loads(1)
			}
			in.add(name, event("c"))
			in.move(name, name+".1")
			in.put(name, header+event("e"))
			in.loads(2)
			in.put(name+".2.gz", gzipped(in.read(name+".1")+event("d")))
			in.Must(os.Remove(in.path(name + ".1")))
			in.loads(1)
			in.add(name, event("f"))
			in.move(name, "archive"+filepath.Ext(name))
			in.loads(1)
			in.loads(0)
			in.Expect(eventNames+" WHERE name <> 'old'", "a b c d e f")
			in.Expect("SELECT count(*) FROM events", "3006")
		})
	}
}

func TestRotatedLogsLoadOldestFirst(t *testing.T) {
	in := newInbox(t)
	names := []string{"events.csv.10", "events.csv.2", "events.csv.1", "events.csv"}
	for _, name := range names {
		in.put(name, eventsHeader+csvEvent(name))
	}
	in.put("users.csv.1", optedIn)
	files := in.Ingest(in.dir).Files
	if files[0].Status != etl.Skipped {
		t.Errorf("an old copy of users was read: %+v", files[0])
	}
	for i, f := range files[1:] {
		if filepath.Base(f.Path) != names[i] || f.Rows != 1 {
			t.Errorf("got %+v, want %s", f, names[i])
		}
	}
}

func TestAFileThatIsCutAnywhereEndsAsIfItHadComeWhole(t *testing.T) {
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	wide, _ := utf16.NewEncoder().String(eventsHeader + csvEvent("a") + csvEvent("上b") + csvEvent("c"))
	plain := eventsHeader + csvEvent("a") + csvEvent("bb") + csvEvent("c")
	for name, c := range map[string]struct{ content, want string }{
		"events.csv":      {eventsHeader + csvEvent("a") + csvEvent("login") + csvEvent("c"), "a c login"},
		"events-crlf.csv": {strings.ReplaceAll(plain, "\n", "\r\n"), "a bb c"},
		"events-cr.csv":   {strings.ReplaceAll(plain, "\n", "\r"), "a bb c"},
		"events-two.csv":  {eventsHeader + csvEvent("a") + csvEvent("\"b\nb\"") + csvEvent("c"), "\"a b\nb c\""},
		"events-wide.csv": {wide, "a c 上b"},
		"events.jsonl":    {jsonEvent("a") + jsonEvent("b") + jsonEvent("c"), "a b c"},
	} {
		t.Run(name, func(t *testing.T) {
			in := newInbox(t)
			// Every cut is tried near the end of a line, where the part may pass for a row.
			for end := len(c.content) / 3; end <= len(c.content); end++ {
				if end%11 == 0 || strings.ContainsAny(c.content[end-1:min(end+4, len(c.content))], "\r\n") {
					_, _ = in.TryIngest(in.put(name, c.content[:end]))
				}
			}
			in.Ingest(in.put(name, c.content))
			in.Expect(eventNames, c.want)
		})
	}
}

func TestAppendedLinesAreReadAsPartOfTheWholeFile(t *testing.T) {
	in := newInbox(t)
	in.put("events.csv", "Exported events\nssoid;ts;name;price\n"+
		"ann;15/03/2026 10:00;a;1.234,5\nann;15/03/2026 10:00;b;1\n")
	in.loads(2)
	in.add("events.csv", "ann;04/05/2026 10:00;c;1.234\n")
	in.loads(1)
	in.add("events.csv", "ann;never;d;1\n")
	for _, rejected := range []int64{1, 0} {
		summary, err := in.TryIngest(in.dir)
		in.Must(err)
		if summary.Rejected != rejected {
			t.Errorf("got %+v", summary)
		}
	}
	in.Expect("SELECT day, price FROM events WHERE name = 'c'", "2026-05-04,1234.0")
	in.Expect("SELECT line FROM rejects", "6")
}

func TestAGrownFileKeepsCorrectionsButAnotherFileLoadsWhole(t *testing.T) {
	in := newInbox(t)
	in.put("users-1.csv", optedIn)
	in.put("users-2.csv", optedOut)
	in.loads(2)
	in.add("users-1.csv", "bob,false\n")
	in.loads(1)
	in.Expect("SELECT opt_out FROM users ORDER BY ssoid", "true", "false")
	in.put("users-3.csv", optedIn+"cat,false\n")
	in.loads(2)
}

func TestALogThatIsEmptiedAndWrittenAnewLoadsWhole(t *testing.T) {
	in := newInbox(t)
	in.loads(1, in.put("events.csv", eventsHeader+csvEvent("a")))
	in.loads(1, in.put("events.csv", eventsHeader+csvEvent("a")+csvEvent("b")))
	in.loads(0, in.put("events.csv", eventsHeader+csvEvent("a")))
	in.loads(0, in.put("events.csv", ""))
	in.loads(3, in.put("events.csv", eventsHeader+csvEvent("c")+csvEvent("d")+csvEvent("e")))
	in.Expect(eventNames, "a b c d e")
}

func TestEventsAreNotDoubledWhileTheirFileIsFetchedAgain(t *testing.T) {
	in := newInbox(t)
	lines := func(n int) string { return eventsHeader + strings.Repeat(csvEvent("a"), n) }
	in.loads(100, in.put("events.csv", lines(100)))
	in.loads(0, in.put("events.csv", lines(3)))
	in.ExpectRefusal(in.put("events.csv", lines(3)+"ann,20"), "shorter", "--again")
	in.ExpectRefusal(in.put("events.csv", lines(90)), "shorter")
	in.loads(1, in.put("events.csv", lines(101)))
	in.expectProblems()
	in.loads(2, in.put("events.csv", lines(1)+csvEvent("b")))
}

func TestConcurrentIngestsLoadEachLineOnce(t *testing.T) {
	in := newInbox(t)
	content := eventsHeader
	var group errgroup.Group
	for i := range 3 {
		content += csvEvent(fmt.Sprint(i))
		path := in.put(fmt.Sprint(i, "/events.csv"), content)
		in.put(fmt.Sprint(i, "/daily.csv"), fmt.Sprint(dailyHeader, "ann,2026-03-01,", i, "\n"))
		for range 2 {
			group.Go(func() error {
				_, err := etl.Ingest(t.Context(), in.Warehouse, []string{filepath.Join(in.dir, "0"), path}, in.Options)
				return err
			})
		}
		in.Must(group.Wait())
	}
	in.Expect(eventNames, "0 1 2")
	in.expectProblems()
}

func TestTheCatalogKeepsNoIDFromNamesOptionsOrErrors(t *testing.T) {
	in := newInbox(t)
	const id = "someone-to-forget"
	in.Options.Set = map[string]string{"ssoid": id}
	in.loads(1, in.put("ssoid="+id+"/events-"+id+".csv", testbed.Lines("ts,name", "2026-03-01 10:00,a")))
	_ = in.fails(in.put("daily-"+id+".csv", "steps\n1\n"))
	in.expectProblems(id)
	in.Must(in.FinishErasure(t.Context(), []string{id}))
	in.Must(in.ReadStates(t.Context(), func(states warehouse.StateTx) error {
		names, err := states.Names("")
		for _, name := range names {
			var value any
			in.Must(states.Get(name, &value))
			if strings.Contains(fmt.Sprint(name, value), id) {
				t.Errorf("%s holds the id: %v", name, value)
			}
		}
		return err
	}))
}
