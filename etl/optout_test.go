package etl_test

import (
	"strings"
	"testing"
	"time"

	"healthctl/etl"
	"healthctl/etl/segment"
	"healthctl/fixtures/testbed"
	"healthctl/internal/config"
	"healthctl/query"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

var unwilling = "SELECT string_agg(ssoid, ' ' ORDER BY ssoid) FROM users WHERE " +
	tables.OptedOutSQL("CAST(opt_out AS VARCHAR)")

func TestOptOutIsOneColumnUnderAnyName(t *testing.T) {
	in := newInbox(t)
	in.Load("users.csv", "ssoid,optOut", "a,true", "no1,false")
	in.Load("users.csv", "ssoid,OPTOUT,Opt-Out", "b,no,Y", "c,1,N/A", "no2,,0")
	in.Load("users.jsonl", `{"ssoid": "d", "optOut": "unsubscribed", "stepGoal": 1}`,
		`{"SSO_ID": "e", "opt_out": true, "opt-out": false, "step_goal": 2}`)
	parquet, err := in.TryQuery(t.Context(), `SELECT 'f' AS ssoid, true AS "optOut"`, query.AsParquet)
	in.Must(err)
	in.Ingest(in.Write("users.parquet", parquet))

	uploads := &etl.Uploads{Warehouse: in.Warehouse}
	calls, err := segment.Read([]byte(`{"batch": [{"type": "identify", "userId": "g", "traits": {"optOut": true}},
		{"type": "identify", "userId": "h", "traits": {"opt_out": "yes", "opt-out": false}}]}`), "", time.Now())
	in.Must(err)
	_, err = calls.Load(t.Context(), uploads, etl.Idempotency{})
	in.Must(err)
	in.Must(uploads.Close())

	in.Options.ReadOptions = etl.ReadOptions{Map: map[string]string{"optOut": "stop"}}
	in.Load("users.csv", "ssoid,stop", "i,TRUE")
	in.Options.ReadOptions = etl.ReadOptions{Set: map[string]string{"OptOut": "true"}}
	in.Load("users.csv", "ssoid", "j")
	in.Options.ReadOptions = etl.ReadOptions{Declared: config.Named[config.Table]{
		{Name: "people", Value: config.Table{Key: []string{"ssoid"}, Into: "users"}},
		{Name: "members", Value: config.Table{
			Key: []string{"uid"}, Into: "users", Map: map[string]string{"SSOID": "uid", "optOut": "stop"}}},
	}}
	in.Load("people.csv", "ssoid,opt_out,optOut", "k,false,true", "l,true,")
	in.Load("members.csv", "uid,stop", "m,true")

	in.Expect(unwilling, "a b c d e f g h i j k l m")
	in.Expect("SELECT column_name FROM (DESCRIBE users) WHERE column_name LIKE 'opt%'", "opt_out")
	in.Expect("SELECT sum(step_goal) FROM users", "3")
}

// storeUsers stores attributes under exactly the given names, as format 1 could. The text "null" clears one.
func storeUsers(t *testing.T, b *testbed.Bed, header string, rows ...string) {
	t.Helper()
	tx, err := b.Begin(t.Context())
	b.Must(err)
	writer := tx.Writer(tables.Users)
	var columns []int
	for name := range strings.SplitSeq(header, ",") {
		columns = append(columns, writer.AddAttribute(name))
		tx.Learn(tables.Users, []warehouse.Attribute{{Name: name, Type: warehouse.Bool}})
	}
	for _, row := range rows {
		cells := strings.Split(row, ",")
		values, err := writer.Row(cells[0])
		b.Must(err)
		for i, text := range cells[1:] {
			if text == "null" {
				values[columns[i]] = warehouse.Cleared
			} else if text != "" {
				values[columns[i]] = writer.Text(columns[i], text)
			}
		}
		writer.Append(false)
	}
	b.Must(writer.Close())
	b.Must(tx.Commit(t.Context()))
	b.Must(tx.Close())
}

func TestOptOutsThatAreStoredUnderAnotherNameAreMerged(t *testing.T) {
	in := newInbox(t)
	storeUsers(t, in.Bed, "optout", "a,true", "no1,true", "later,true")
	in.Expect(unwilling, "a later no1")
	storeUsers(t, in.Bed, "opt_out", "b,false", "no1,false", "no2,true")
	storeUsers(t, in.Bed, "optout", "b,true", "no2,null")
	// In a compacted file, nothing tells which of two values came last.
	storeUsers(t, in.Bed, "opt_out,optout", "c,false,true", "d,true,false", "e,,true", "no3,false,")
	in.Load("users.csv", "ssoid,opt_out", "later,false")
	for range 2 {
		in.Expect(unwilling, "a b c d e")
		in.Expect("SELECT count(*), count(opt_out), any_value(typeof(opt_out)) FROM users", "9,8,BOOLEAN")
		in.Must(in.CompactAll(t.Context(), tables.Users))
	}
}
