package etl_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"healthctl/etl"
	"healthctl/etl/segment"
	"healthctl/fixtures/testbed"
	"healthctl/internal/calendar"
	"healthctl/internal/config"
)

func (in *inbox) tries(name string, lines ...string) etl.Summary {
	in.t.Helper()
	summary, err := in.TryIngest(in.put(name, testbed.Lines(lines...)))
	in.Must(err)
	return summary
}

func (in *inbox) declarePeople() {
	people := config.Table{Key: []string{"ssoid"}, Into: "users"}
	in.Options.Declared = config.Named[config.Table]{{Name: "people", Value: people}}
}

func TestARejectedRowStillOptsOut(t *testing.T) {
	in := newInbox(t)
	in.declarePeople()
	const header = "ssoid,timezone,opt_out,name"
	in.tries("users.csv", header, "a,PST,true,Ann", "b,UTC,true,", "b,PST,false,", "no1,UTC,,", "no2,UTC,no,")
	in.tries("people.csv", header, "c,PST,true,Cat")
	uploads := &etl.Uploads{Warehouse: in.Warehouse}
	calls, err := segment.Read([]byte(`{"batch": [{"type": "identify", "userId": "d",
		"traits": {"optOut": true, "timezone": "PST"}}]}`), "", time.Now())
	in.Must(err)
	_, err = calls.Load(t.Context(), uploads, etl.Idempotency{})
	in.Must(err)
	in.Must(uploads.Close())
	in.Expect(unwilling, "a b c d")
	in.Expect("SELECT count(name), (SELECT count(*) FROM rejects) FROM users", "0,4")
}

func TestARefusedFileOrUploadStillOptsOut(t *testing.T) {
	in := newInbox(t)
	in.Load("users.csv", "ssoid,opt_out", "kept,true")
	in.Must(in.BeginErasure(t.Context(), map[string]calendar.Micros{"erased": calendar.At(time.Now())}))
	const header = "ssoid,timezone,opt_out"
	_ = in.fails(in.put("users.csv", testbed.Lines(header,
		"a,PST,true", "b,UTC,true", "kept,UTC,false", "erased,PST,true", "x,PST,", "y,PST,", "z,PST,")))
	uploads := &etl.Uploads{Warehouse: in.Warehouse}
	upload := etl.Upload{ReadOptions: etl.ReadOptions{Table: "users"}, Content: []byte(header + "\nc,PST,true\n")}
	if _, err := uploads.Load(t.Context(), upload); err == nil {
		t.Error("the upload was not refused")
	}
	in.Must(uploads.Close())
	in.Expect(unwilling, "a b c kept")
	in.Expect("SELECT count(*), count(timezone) FROM users", "4,0")
}

func TestARowThatADeclaredTableRejectsStillOptsOut(t *testing.T) {
	in := newInbox(t)
	in.Options.Declared = config.Named[config.Table]{{Name: "people", Value: config.Table{
		Key: []string{"uid"}, Into: "users", Map: map[string]string{"ssoid": "uid", "opt_out": "stop"},
		Columns: config.Named[string]{{Name: "age", Value: "bigint"}},
	}}}
	const header = "uid,age,stop"
	in.tries("people.csv", header, "a,1,false", "a,old,true", "no1,old,true", "no1,1,false")
	_ = in.fails(in.put("people.csv", testbed.Lines(header, "b,old,true", "c,1,true", "no2,old,false")))
	in.Expect(unwilling, "a b c")
}

func TestAnOptOutOutlivesItsRow(t *testing.T) {
	in := newInbox(t)
	in.declarePeople()
	const header = "ssoid,opt_out,name,deleted"
	in.Load("users.csv", header, "a,true,A,", "b,true,B,", "no1,true,N,", "no2,false,N,", "no3,true,N,")
	in.Load("users.csv", header, "b,,,true", "b,,,", "c,true,C,", "c,,,true", "d,true,,true",
		"no1,false,,", "no1,,,true", "no2,,,true", "no3,,,true", "no3,false,,")
	in.Load("users.csv", "ssoid,deleted", "a,true")
	in.Load("people.csv", "ssoid,opt_out,name", "e,true,E", "no4,false,N")
	in.Options.Format = "canal"
	in.Load("dump.jsonl",
		`{"database": "d", "table": "people", "type": "TRUNCATE", "isDdl": true, "sql": "TRUNCATE people"}`)
	in.Options.Format = ""
	for range 2 {
		in.Expect(unwilling, "a b c d e")
		in.Expect("SELECT count(*), count(name) FROM users", "6,0")
		in.Load("users.csv", "ssoid,deleted", "a,true", "e,true")
	}
	in.Load("users.csv", "ssoid,opt_out", "a,false")
	in.Expect(unwilling, "b c d e")
}

func TestAFileOfEventsThatWasMendedInPlaceIsRefused(t *testing.T) {
	const bad = "ann,never,mended\n"
	events := func(name string, n int) (text string) {
		for i := range n {
			text += csvEvent(fmt.Sprint(name, i))
		}
		return text
	}
	for name, parts := range map[string][]string{
		"first line":    {bad + events("a", 1)},
		"long file":     {events("a", 3000) + bad + events("b", 5)},
		"appended line": {events("a", 3000), events("b", 1) + bad},
		"earlier line":  {bad + events("a", 50), events("b", 1)},
	} {
		t.Run(name, func(t *testing.T) {
			in := newInbox(t)
			path := in.put("events.csv", eventsHeader)
			for _, part := range parts {
				in.add("events.csv", part)
				_, err := in.TryIngest(path)
				in.Must(err)
			}
			in.put("events.csv", strings.Replace(in.read("events.csv"), bad, csvEvent("mended"), 1))
			in.ExpectRefusal(path, "edited", "new file", "--again")
			in.Expect("SELECT count(*) - count(DISTINCT name) FROM events", "0")
			in.loads(1, in.put("events-mended.csv", eventsHeader+csvEvent("mended")))
			in.loads(9, in.put("events.csv", eventsHeader+events("new", 9)))
			in.Options.Again = true
			in.loads(10, in.put("events.csv", eventsHeader+csvEvent("first")+events("new", 9)))
		})
	}
}

func TestAVanishedFolderIsAProblemButAMistypedOneIsNot(t *testing.T) {
	in := newInbox(t)
	in.put("uploads/daily.csv", goodDaily)
	folder := in.path("uploads")
	in.Ingest(folder)
	_ = in.fails(in.path("uploads2"))
	in.move("uploads", "away")
	in.expectProblems()
	_ = in.fails(folder)
	in.Ingest(in.path("away"))
	in.move("away", "uploads")
	in.expectProblems("uploads")
	in.Ingest(folder)
	in.expectProblems()

	in.Must(os.RemoveAll(folder))
	for range 2 {
		_ = in.fails(folder)
		in.Now = in.Now.AddDate(0, 0, 7)
		in.expectProblems("uploads")
	}
	in.Now = in.Now.AddDate(0, 0, 1)
	in.expectProblems()
}

func TestANewFileThatRepeatsAnArchivedOneOfFormat1Loads(t *testing.T) {
	in := newInbox(t)
	in.loadedInFormat1("archive/users-1.csv", optedOut, "users", "", "")
	in.loadedInFormat1("archive/users-2.csv", optedIn, "users", "", "")
	in.loadedInFormat1("archive/events.csv", eventsHeader+csvEvent("a"), "events", "", "")
	in.loads(1, in.put("new/daily.csv", goodDaily))
	in.put("new/users-3.csv", optedOut)
	in.put("new/events-2.csv", eventsHeader+csvEvent("a"))
	in.date("new/users-3.csv", time.Now())
	in.loads(1, in.path("new"))
	in.loads(0)
	in.Expect("SELECT opt_out FROM users", "true")
}
