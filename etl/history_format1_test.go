package etl_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/zeebo/xxh3"

	"healthctl/etl"
	"healthctl/etl/parse"
)

// loadedInFormat1 writes a file and the record that format 1 stored for it, but none of its rows.
func (in *inbox) loadedInFormat1(name, content, table, dateOrder, encoding string) {
	in.put(name, content)
	options := fmt.Sprintf(`{"Table":%q,"Map":{},"Set":{},"DateOrder":%q,"Decimal":"","Encoding":%q}`+"\n",
		table, dateOrder, encoding)
	begun := fmt.Sprintf("begun/%x", xxh3.HashString(options+content[:min(len(content), 64<<10)]))
	loaded := fmt.Sprintf("loaded/%x", xxh3.HashString128(options+content).Bytes())
	in.Must(in.Note(in.t.Context(), begun, true))
	in.Must(in.Note(in.t.Context(), loaded, true))
}

func TestFilesOfFormat1StayLoadedWhateverTheOptions(t *testing.T) {
	in := newInbox(t)
	in.loadedInFormat1("events.csv", eventsHeader+csvEvent("a"), "events", "", "")
	in.loadedInFormat1("daily.csv", unclearDate, "daily", "dmy", "")
	in.loadedInFormat1("users.csv", "ssoid,name\nann,\xb0\xb2\n", "users", "", "gbk")
	for _, reading := range []etl.ReadOptions{
		{DateOrder: parse.MonthFirst, Map: map[string]string{"ssoid": "uid"}},
		{},
		{Decimal: parse.DecimalComma, Encoding: "big5"},
	} {
		in.Options.ReadOptions = reading
		in.date("daily.csv", time.Now())
		in.loads(0)
	}
	in.move("daily.csv", "old/daily-1.csv")
	in.loads(0)
	in.Options.ReadOptions = etl.ReadOptions{Set: map[string]string{"plan": "gold"}}
	in.loads(1, in.path("events.csv"))
}

func TestOnlyLinesAppendedToAFileOfFormat1Load(t *testing.T) {
	in := newInbox(t)
	old := eventsHeader + "ann,04/05/2026 10:00,old\n"
	in.loadedInFormat1("events-short.csv", old, "events", "dmy", "")
	in.add("events-short.csv", "ann,04/05/2026 10:00,a\n")
	in.loadedInFormat1("events-long.jsonl", strings.Repeat(jsonEvent("old"), 3000), "events", "", "")
	in.add("events-long.jsonl", jsonEvent("b"))
	in.move("events-long.jsonl", "events-long.jsonl.1")
	in.loadedInFormat1("events-open.jsonl", strings.TrimSpace(jsonEvent("open")), "events", "", "")
	in.add("events-open.jsonl", "\n"+jsonEvent("c"))
	in.loads(3)
	in.loads(0)
	in.Expect("SELECT name, day FROM events ORDER BY 1", "a,2026-05-04", "b,2026-03-01", "c,2026-03-01")
}

func TestANewFileThatRepeatsOneOfFormat1Loads(t *testing.T) {
	in := newInbox(t)
	in.loadedInFormat1("users-1.csv", optedOut, "users", "", "")
	in.loadedInFormat1("users-2.csv", optedIn, "users", "", "")
	in.loadedInFormat1("day=1/events.csv", eventsHeader+csvEvent("a"), "events", "", "")
	in.loads(0)
	in.put("users-3.csv", optedOut)
	in.put("day=2/events.csv", eventsHeader+csvEvent("a"))
	in.loads(2)
	in.Expect("SELECT opt_out FROM users", "true")
}
