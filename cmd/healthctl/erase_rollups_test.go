package main

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"healthctl/internal/testserver"
	"healthctl/ops/erase"
	"healthctl/warehouse"
)

const (
	erased = "zq9-forget-me"

	ordersTables = "tables: {orders: {key: [id], date: day}}\n"
	ordersRollup = `
rollups:
  sales:
    from: orders
    metrics: {amount: sum(amount)}
    levels:
      user: {by: [ssoid]}
      total: {by: [], metrics: {buyers: "string_agg(ssoid, ',' ORDER BY ssoid)"}}
`
	salesByUser = "SELECT concat_ws('/', day, ssoid, amount) FROM sales_user ORDER BY 1"
	salesTotals = "SELECT concat_ws('/', day, amount) FROM sales_total ORDER BY 1"

	usersWithoutErased  = "2026-12-01/bob/1 2026-12-03/bob/4"
	totalsWithoutErased = "2026-12-01/1 2026-12-03/4"
)

// The user shares the first date with bob, is alone on the second, and absent from the third.
var orders = []string{
	"1,2026-12-01,bob,1",
	"2,2026-12-01," + erased + ",10",
	"3,2026-12-02," + erased + ",20",
	"4,2026-12-03,bob,4",
}

func (f *followed) loadOrders() {
	f.t.Helper()
	f.load("orders.csv", append([]string{"id,day,ssoid,amount"}, orders...)...)
	f.exits(exitDone, "rollup")
}

// expectErasedFromFiles looks at every value of every Parquet file, live or not.
func (f *followed) expectErasedFromFiles() {
	f.t.Helper()
	files := filepath.Join(f.data, "tables", "*", "*.parquet")
	f.expect(fmt.Sprintf("SELECT DISTINCT filename FROM read_parquet('%s', union_by_name = true, filename = true) t "+
		"WHERE contains(t::VARCHAR, '%s')", files, erased), "")
}

func TestAnErasedUserIsInNoLevel(t *testing.T) {
	t.Parallel()
	const withoutTotal = "      total: {by: [], metrics: {buyers: \"string_agg(ssoid, ',' ORDER BY ssoid)\"}}\n"
	for name, settings := range map[string]string{
		"as declared":      ordersTables + ordersRollup,
		"a removed level":  ordersTables + strings.Replace(ordersRollup, withoutTotal, "", 1),
		"a removed rollup": ordersTables,
		"no settings":      "timezone: UTC\n",
		"a stopped rollup": ordersTables + strings.Replace(ordersRollup, "sum(amount)", "sum(price)", 1),
	} {
		t.Run(name, func(t *testing.T) {
			f := declare(t, ordersTables+ordersRollup)
			f.loadOrders()
			f.declare(settings)
			_ = f.command("rollup").Run() // some of these settings cannot be run
			f.exits(exitDone, "users", "erase", erased)
			f.expect(salesByUser, usersWithoutErased)
			f.expect(salesTotals, totalsWithoutErased)
			f.expectErasedFromFiles()
		})
	}
}

func TestAnErasedUsersDeletedRowsLeaveTheTotals(t *testing.T) {
	t.Parallel()
	f := declare(t, ordersTables+ordersRollup)
	f.loadOrders()
	// Order 4 passes to the user, and nothing is rolled up before the erasure.
	f.load("orders.csv", "id,day,ssoid,amount,deleted", "2,,,,true", "4,2026-12-03,"+erased+",4,false")
	f.exits(exitDone, "users", "erase", erased)
	f.expect("SELECT id FROM orders", "1")
	f.expect(salesTotals, "2026-12-01/1")
	f.expectErasedFromFiles()
}

func TestAnErasedUserLeavesLevelsThroughALookup(t *testing.T) {
	t.Parallel()
	f := declare(t, `
tables:
  pings: {key: [id], date: day}
  devices: {key: [device]}
  visits: {key: [id], date: day}
  members: {key: [member], into: users, map: {ssoid: member}}
rollups:
  pings: {from: pings, join: {devices: [device]}, metrics: {n: count(*)}, levels: {user: {by: [ssoid]},
      city: {by: [city]}}}
  visits: {from: visits, join: {members: [member]}, metrics: {n: count(*)}, levels: {user: {by: [member]}}}`)
	f.load("devices.csv", "device,ssoid,city", "d1,bob,Oslo", "d2,"+erased+",Rome")
	f.load("pings.csv", "id,day,device", "1,2026-12-01,d1", "2,2026-12-01,d2")
	f.load("members.csv", "member", "bob", erased)
	visits := f.write("visits.csv", "id,day,member\n1,2026-12-01,bob\n2,2026-12-01,"+erased+"\n")
	f.exits(exitDone, "ingest", visits)
	f.exits(exitDone, "rollup")
	f.exits(exitDone, "users", "erase", erased)
	f.expect("SELECT city, n FROM pings_city ORDER BY ALL", "Oslo,1 ,1")
	f.expectErasedFromFiles()

	f.exits(exitDone, "ingest", "--again", visits)
	f.exits(exitDone, "rollup")
	f.expect("SELECT member FROM visits_user", "bob")
	f.expectErasedFromFiles()
}

func TestALevelThatCannotBeComputedLosesTheErasedUsersDates(t *testing.T) {
	t.Parallel()
	f := declare(t, ordersTables+strings.Replace(ordersRollup, "sum(amount)", "sum(amount::INT)", 1))
	f.loadOrders()
	f.load("orders.csv", "id,day,ssoid,amount", "5,2026-12-01,bob,99999999999")
	f.exits(exitFailed, "rollup")
	f.says("sales_total loses its summaries of 2026-12-01 until", exitDone, "users", "erase", erased)
	f.expect(salesByUser, usersWithoutErased)
	f.expect(salesTotals, "2026-12-03/4")
	f.expectErasedFromFiles()
	f.load("orders.csv", "id,day,ssoid,amount", "5,2026-12-01,bob,0")
	f.exits(exitDone, "rollup")
	f.expect(salesTotals, totalsWithoutErased)
}

// asFormat1 removes what format 1 does not store of the rollup sales, and calls then with the warehouse.
func (f *followed) asFormat1(then func(*warehouse.Warehouse)) {
	f.t.Helper()
	ctx := f.t.Context()
	w, err := warehouse.Open(ctx, warehouse.Options{Dir: f.data, Memory: 1 << 30, Clock: time.Now})
	must(f.t, err)
	defer w.Close()
	var state map[string]json.RawMessage
	must(f.t, w.State(ctx, "rollup sales", &state))
	delete(state, "recorded")
	must(f.t, w.Note(ctx, "rollup sales", state))
	must(f.t, w.Note(ctx, "level/sales_user", nil))
	must(f.t, w.Note(ctx, "level/sales_total", nil))
	then(w)
}

func TestAUserThatFormat1ErasedLeavesTheLevelsAtTheNextRun(t *testing.T) {
	t.Parallel()
	f := declare(t, ordersTables+ordersRollup)
	f.loadOrders()
	f.asFormat1(func(w *warehouse.Warehouse) {
		_, err := erase.Eraser{Warehouse: w}.Erase(t.Context(), []string{erased})
		must(t, err)
	})
	f.exits(exitDone, "rollup")
	f.expect(salesTotals, totalsWithoutErased)
	f.expectErasedFromFiles()
}

func TestAnErasedUserLeavesTheLevelsOfFormat1(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ settings, totals string }{
		"as declared":      {ordersTables + ordersRollup, totalsWithoutErased},
		"a removed rollup": {ordersTables, "2026-12-03/4"},
	} {
		t.Run(name, func(t *testing.T) {
			f := declare(t, ordersTables+ordersRollup)
			f.loadOrders()
			f.asFormat1(func(*warehouse.Warehouse) { f.declare(c.settings) })
			f.exits(exitDone, "users", "erase", erased)
			f.expect(salesByUser, usersWithoutErased)
			f.expect(salesTotals, c.totals)
			f.expectErasedFromFiles()
		})
	}
}

// followOrders mirrors the orders, and rolls them up into a sink behind a proxy.
func (f *followed) followOrders() (settings string, proxy *testserver.Proxy) {
	f.t.Helper()
	f.exec("CREATE TABLE orders (id INT PRIMARY KEY, day DATE, ssoid VARCHAR(40), amount INT)")
	for _, order := range orders {
		f.exec("INSERT INTO orders VALUES ('%s')", strings.ReplaceAll(order, ",", "','"))
	}
	sink, proxy := throughProxy(f.t, f.url)
	settings = sourceAt(f.url) + "  out:\n    url: " + sink + "\ntables: {orders: {source: ads, key: [id], date: day}}"
	f.declare(settings + ordersRollup + "    sink: out\n")
	f.sync()
	return settings, proxy
}

func anErasedUserLeavesTheSink(f *followed) {
	f.followOrders()
	before := f.current()
	kill := f.start()
	f.awaitCurrentOtherThan(before)
	f.exits(exitDone, "users", "erase", erased)
	f.expectRemote(salesByUser, usersWithoutErased)
	f.expectRemote(salesTotals, totalsWithoutErased)
	f.expectErasedFromFiles()
	kill()

	f.t.Log("neither a change nor a copy brings the user back")
	f.exec("UPDATE orders SET amount = 11 WHERE id = 2; RENAME TABLE orders TO away; RENAME TABLE away TO orders")
	f.says("copying orders again", exitDone, "sync", "--once")
	f.says("Everything agrees", exitDone, "rollup", "verify")
	f.expectRemote(salesTotals, totalsWithoutErased)
	f.expectErasedFromFiles()
}

func aSinkThatIsDownIsErasedByTheNextRun(f *followed) {
	withoutRollup, proxy := f.followOrders()
	f.declare(withoutRollup)
	proxy.Set(testserver.BrokenLink)
	f.says("Not yet erased from the sink out", exitDone, "users", "erase", erased)
	f.expectErasedFromFiles()
	f.exits(exitFailed, "rollup")
	proxy.Set(testserver.FastLink)
	f.says("an erasure has not reached the sink out", exitFailed, "status")
	f.exits(exitDone, "rollup")
	f.expectRemote(salesByUser, usersWithoutErased)
	f.expectRemote(salesTotals, totalsWithoutErased)
	f.exits(exitDone, "status")
}

func anErasedUserLeavesEmptiedDates(f *followed) {
	settings, _ := f.followOrders()
	f.exec("TRUNCATE orders")
	f.sync()
	// The level no longer groups by user, but its old rows and its table in the sink still have that column.
	f.declare(settings + strings.Replace(ordersRollup, "[ssoid]", "[]", 1) + "    sink: out\n")
	f.exits(exitDone, "rollup")
	f.exits(exitDone, "users", "erase", erased)
	f.expectErasedFromFiles()
	f.expectRemote(salesByUser, usersWithoutErased)
	f.expectRemote("SELECT buyers FROM sales_total", "bob")
}
