package main

import (
	"fmt"
	"testing"
)

// canalRow returns the insert of a row that has only an id. millis and batch are its place in the log, or 0.
func canalRow(table string, id int, millis, batch int) string {
	return canalRowIn("shop", table, id, millis, batch)
}

func canalRowIn(database, table string, id int, millis, batch int) string {
	return fmt.Sprintf(`{"database":%q,"table":%q,"type":"INSERT","es":%d,"id":%d,`+
		`"mysqlType":{"id":"int"},"data":[{"id":"%d"}]}`, database, table, millis, batch, id)
}

func canalTruncate(database, table string, millis, batch int) string {
	return fmt.Sprintf(`{"database":%q,"table":%q,"type":"TRUNCATE","es":%d,"id":%d,"isDdl":true,"data":null,`+
		`"sql":"TRUNCATE TABLE %[2]s"}`, database, table, millis, batch)
}

// debeziumRow returns a change of a PostgreSQL table, without a schema.
func debeziumRow(table, op, after string) string {
	return fmt.Sprintf(`{"op":%q,"after":%s,"source":{"connector":"postgresql","schema":"public","table":%q}}`,
		op, after, table)
}

func TestCanalDumps(t *testing.T) {
	t.Parallel()
	f := declare(t, "tables: {orders: {key: [id]}, items: {key: [id]}, notes: {key: [id]}}")
	order := func(kind, data, old string) string {
		return fmt.Sprintf(`{"database":"shop","table":"orders","type":%q,"data":[%s],"old":%s,`+
			`"mysqlType":{"id":"int","gift":"enum('0','1')","size":"enum('S','it''s,big')",`+
			`"days":"set('mo','tu','we')"}}`, kind, data, old)
	}
	const query = `{"database":%q,"table":%q,"type":"QUERY","isDdl":false,"data":null,"sql":%q}`
	f.exits(exitDone, "ingest", "--format", "canal", f.write("good.jsonl",
		order("INSERT", `{"id":"1","gift":"1","size":"1","days":"5"}`, "null"),
		order("INSERT", `{"id":"2","gift":"1","size":"0","days":"0"}`, "null"),
		order("UPDATE", `{"id":"2","gift":"2","size":"2","days":"2"}`, `[{"gift":"1","size":"0","days":"0"}]`),
		fmt.Sprintf(query, "", "items", "INSERT INTO items VALUES (7)"),
		canalRow("items", 7, 0, 0),
		canalTruncate("shop_test", "items", 0, 0),
		canalRow("notes", 1, 0, 0),
		fmt.Sprintf(query, "shop", "notes", "truncate notes"),
		canalRow("notes", 2, 0, 0),
	))
	f.expect("SELECT gift, size, days FROM orders ORDER BY id", `0,S,"mo,we" 1,"it's,big",tu`)
	f.expect("SELECT id FROM items UNION ALL SELECT id FROM notes ORDER BY id", "2 7")

	f.says("`table: shop.items`", exitRejected, "ingest", "--format", "canal", f.write("mixed.jsonl",
		canalRowIn("shop_test", "items", 8, 0, 0), canalRow("items", 9, 0, 0), canalRow("items", 10, 0, 0)))
	f.declare("tables: {items: {key: [id], table: shop.items}}")
	f.exits(exitDone, "ingest", "--format", "canal", f.write("other.jsonl",
		canalRowIn("shop_test", "items", 11, 0, 0), canalTruncate("shop_test", "items", 0, 0),
		canalRow("items", 12, 0, 0)))
	f.expect("SELECT id FROM items ORDER BY id", "7 9 10 12")
}

func TestDebeziumDumps(t *testing.T) {
	t.Parallel()
	f := declare(t, `sources:
  bus: {url: "kafka://127.0.0.1:1/unused", format: debezium, complete: true, decimals: string}
tables:
  costs: {key: [id], columns: {cost: "decimal(12,2)"}}
  fees: {key: [id], columns: {fee: "decimal(12,2)"}, source: bus}
  tips: {key: [id], columns: {tip: "decimal(12,2)"}, decimals: string}
  posts: {key: [id], columns: {at: time, ends: "time(3)"}}
  alarms: {key: [id]}`)
	const schema = `{"fields":[{"field":"after","fields":[{"field":"id","type":"int32"},` +
		`{"field":"at","type":"int64","name":"io.debezium.time.MicroTime"}]}]}`
	f.exits(exitDone, "ingest", "--format", "debezium", f.write("dump.jsonl",
		// The bytes are D7 6D F8, which is -2658824, and 30 39, which is 12345.
		debeziumRow("costs", "c", `{"id":1,"cost":"1234"}`),
		debeziumRow("costs", "c", `{"id":2,"cost":"MDk="}`),
		debeziumRow("costs", "c", `{"id":3,"cost":1.5}`),
		debeziumRow("fees", "c", `{"id":1,"fee":"1234"}`),
		debeziumRow("tips", "c", `{"id":1,"tip":"1234"}`),
		debeziumRow("posts", "c", `{"id":1,"tags":["x"],"at":0,"ends":0}`),
		debeziumRow("posts", "u", `{"id":1,"tags":["__debezium_unavailable_value"],"at":3723500000,"ends":60000}`),
		`{"schema":`+schema+`,"payload":`+debeziumRow("alarms", "c", `{"id":1,"at":25200000000}`)+`}`,
	))
	f.expect("SELECT cost FROM costs ORDER BY id", "-26588.24 123.45 1.50")
	f.expect("SELECT fee, tip FROM fees, tips", "1234.00,1234.00")
	f.expect(`SELECT tags, p."at", ends, a."at" FROM posts p, alarms a`, `"[""x""]",01:02:03.5,00:01:00,07:00:00`)
}
