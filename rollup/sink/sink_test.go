package sink

import (
	"database/sql"
	"slices"
	"strings"
	"testing"

	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

var byCity = &tables.Declared{Name: "sales_city", Date: "day", By: 1, Columns: []warehouse.Column{
	{Name: "day", Type: warehouse.Date},
	{Name: "city", Type: warehouse.Text},
	{Name: "amount", Type: warehouse.Decimal(12, 2)},
	{Name: "mean", Type: warehouse.Float},
}}

// rows parses lines of "city,amount,mean", in which an empty cell is NULL.
func rows(lines ...string) (all []row) {
	for _, line := range lines {
		var r row
		for cell := range strings.SplitSeq("2026-12-01,"+line, ",") {
			r = append(r, sql.NullString{String: cell, Valid: cell != ""})
		}
		all = append(all, r)
	}
	return all
}

func TestOnlyGroupsThatDifferAreWritten(t *testing.T) {
	for _, c := range []struct {
		name                     string
		stored, wanted           []row
		deletes, inserts, groups int
	}{
		{"another format of the numbers", rows("Oslo,10.50,1e2"), rows("Oslo,10.5,100.0"), 0, 0, 0},
		{"the last digit of a float", rows("Oslo,1,0.30000000000000004"), rows("Oslo,1,0.3"), 0, 0, 0},
		{"a changed value", rows("Oslo,10,1", "Rome,2,1"), rows("Oslo,100,1", "Rome,2,1"), 1, 1, 1},
		{"NULL is not zero", rows("Oslo,1,"), rows("Oslo,1,0"), 1, 1, 1},
		{"a trailing space", rows("Oslo ,1,1"), rows("Oslo,1,1"), 1, 1, 2},
		{"NULL is not the word", rows(",1,1"), rows("null,1,1"), 1, 1, 2},
		{"a group stored twice", rows("Oslo,1,1", "Oslo,1,1"), rows("Oslo,1,1"), 1, 1, 1},
		{"a date that is gone", rows("Oslo,1,1", "Rome,2,1"), nil, 2, 0, 2},
	} {
		diff := diffRows(byCity, c.stored, c.wanted)
		if len(diff.stale) != c.deletes || len(diff.fresh) != c.inserts || diff.groups != int64(c.groups) {
			t.Errorf("%s: got %+v", c.name, diff)
		}
	}
}

func TestANewTableHasAnIndexAndAComment(t *testing.T) {
	const want = "CREATE TABLE `sales_city` (`day` date, `city` longtext, `amount` decimal(12,2), `mean` double, " +
		"`_healthctl_id` bigint unsigned NOT NULL AUTO_INCREMENT " +
		"/*!80023 INVISIBLE */ /*M!100303 INVISIBLE */ PRIMARY KEY, " +
		"KEY by_date (`day`, `city`(64))) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin COMMENT = 'mine'"
	if got := createTable(byCity, "mine"); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestColumnsAreAddedAndWidenedButNeverNarrowed(t *testing.T) {
	const (
		add   = "ALTER TABLE `sales_city` ADD COLUMN `mean` double"
		widen = "ALTER TABLE `sales_city` MODIFY COLUMN `amount` decimal(12,2)"
	)
	for amount, want := range map[string][]string{
		"decimal(8,2)":  {widen, add},
		"decimal(12,2)": {add},
		"decimal(20,4)": {add},
	} {
		existing := map[string]string{"day": "date", "city": "varchar(512)", "amount": amount, "former": "int"}
		if got := alterTable(byCity, existing); !slices.Equal(got, want) {
			t.Errorf("from %s: got %q", amount, got)
		}
	}
}

var owner = Owner{Warehouse: "w1", Rollup: "sales", Unmarked: []string{"sales_city"}}

// claimOn returns a claim on one table, in a sink whose checkpoint names the warehouse writer.
func claimOn(existing *table, writer string) *Claim {
	c := &Claim{owner: owner, names: []string{"sales_city"}, tables: map[string]*table{"sales_city": existing}}
	c.checkpoint.Warehouse = writer
	return c
}

func TestARollupWritesOnlyItsOwnTables(t *testing.T) {
	const mark = "[healthctl: sales_city is written by the rollup sales of the warehouse w1]"
	for _, c := range []struct {
		name    string
		claim   *Claim
		refused bool
	}{
		{"no table yet", claimOn(nil, ""), false},
		{"its own", claimOn(&table{comment: "Sales by city " + mark}, "w1"), false},
		{"the application's", claimOn(&table{}, "w1"), true},
		{"a copy of another level", claimOn(&table{comment: owner.mark("sales_total")}, "w1"), true},
		{"since taken by another warehouse", claimOn(&table{comment: mark}, "w2"), true},
		{"of format 1", claimOn(&table{madeByFormat1: true}, "w1"), false},
		{"like format 1, but never written", claimOn(&table{madeByFormat1: true}, ""), true},
	} {
		if err := c.claim.Refusal(); (err != nil) != c.refused {
			t.Errorf("%s: got %v", c.name, err)
		}
	}
}

func TestATableThatCannotHoldTheLevelIsNotAdopted(t *testing.T) {
	for cause, existing := range map[string]*table{
		"is a view":                      {isView: true},
		"its column title needs a value": {required: []string{"day", "title"}},
	} {
		_, err := claimOn(existing, "").Adoptions(t.Context(), []*tables.Declared{byCity})
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}
