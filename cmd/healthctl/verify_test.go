package main

import (
	"strings"
	"testing"
)

const spendSettings = `
tables: {spend: {key: [day, channel], date: day}}
rollups: {ads: {from: spend, metrics: {cost: sum(cost), mean: avg(cost)}, levels: {total: {by: []}}}}
`

func (f *followed) doesNotAgree(words string) {
	f.t.Helper()
	out, _ := f.exits(exitFailed, "rollup", "verify")
	if strings.Contains(out, "Everything agrees") || !strings.Contains(out, words) {
		f.t.Fatalf("verify should say %q:\n%s", words, out)
	}
}

func TestVerifyAgreesOnlyWithWhatItCompared(t *testing.T) {
	t.Parallel()
	f := declare(t, strings.Replace(spendSettings, "sum(cost)", "sum(price)", 1))
	f.load("spend.csv", "day,channel,cost", "2026-12-29,1,5")
	f.says("price", exitFailed, "rollup", "status")
	f.doesNotAgree("price")
	f.says("price", exitFailed, "rollup")

	f.declare(spendSettings)
	f.doesNotAgree("has not been computed")
	f.exits(exitDone, "rollup")
	f.says("Everything agrees", exitDone, "rollup", "verify")

	f.load("spend.csv", "day,channel,cost", "2026-12-29,2,7")
	f.doesNotAgree("ads differs from its rows on 2026-12-29 in 1 row")
	f.exits(exitDone, "rollup", "verify", "--repair")
	f.expect("SELECT cost FROM ads_total", "12")
}

func TestALevelDoesNotReplaceALoadedTable(t *testing.T) {
	t.Parallel()
	f := declare(t, "tables: {spend: {key: [day, channel], date: day}, ads_total: {key: [day], date: day}}")
	f.load("spend.csv", "day,channel,cost", "2026-12-29,1,5")
	f.load("ads_total.csv", "day,note", "2026-12-29,mine")
	f.declare(spendSettings)
	f.says("rename the level", exitFailed, "rollup")
	f.expect("SELECT note FROM ads_total", "mine")
}

func TestAnOlderServeDoesNotWriteItsDefinitionBack(t *testing.T) {
	t.Parallel()
	const everyMinute = "schedule: {rollup: '* * * * *'}\n"
	f := declare(t, everyMinute+spendSettings)
	f.load("spend.csv", "day,channel,cost", "2026-12-29,1,5")
	// The server's first turn comes five seconds after it starts.
	f.serve("--now", "2027-01-04T12:00:55Z")
	f.declare(everyMinute + strings.Replace(spendSettings, "sum(cost)", "100 * sum(cost)", 1))
	f.exits(exitDone, "rollup")
	f.awaitWords("Restart `healthctl sync` and `healthctl serve`", "rollup", "status")
	f.expect("SELECT cost FROM ads_total", "500")
}

func TestAColumnMayHaveTheNameOfTheEnginesFileNumber(t *testing.T) {
	t.Parallel()
	f := declare(t, spendSettings)
	for _, cost := range []string{"5", "7"} {
		f.load("spend.csv", "day,channel,file_index,cost", "2026-12-29,1,99,"+cost)
		f.recomputes("2026-12-29", "rollup")
		f.expect("SELECT cost FROM ads_total", cost)
	}
}
