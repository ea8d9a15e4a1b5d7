package campaign_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"
)

// aliasesInQueries returns the names that the queries of loads and campaigns give to their columns and tables.
func aliasesInQueries(t *testing.T) []string {
	alias := regexp.MustCompile(`AS _*([a-z][a-z_]*)`)
	found := map[string]bool{}
	for _, pattern := range []string{"../sql/load/*.sql", "../sql/campaign/*.sql", "../etl/load/builtin/*.go"} {
		paths, err := filepath.Glob(pattern)
		if err != nil || len(paths) == 0 {
			t.Fatalf("%s: %v, %v", pattern, paths, err)
		}
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			for _, match := range alias.FindAllStringSubmatch(string(text), -1) {
				found[match[1]] = true
			}
		}
	}
	for _, builtIn := range []string{"ssoid", "id", "ts", "name", "deleted"} {
		delete(found, builtIn)
	}
	return slices.Sorted(maps.Keys(found))
}

func TestAPropertyOfAnEventMayHaveANameThatAQueryUses(t *testing.T) {
	var properties string
	for _, name := range aliasesInQueries(t) {
		properties += fmt.Sprintf(`, %q: "mine"`, name)
	}
	d := newHarness(t, "")
	d.apply(onLogin("hi #{event.is_new}", ""))
	d.track("ann", "login", "1", time.Minute, properties)
	d.track("ann", "login", "1", 0, properties)
	d.sendsDue(0, 1)
	d.expectRehearsed("ann: hi mine")
	d.Expect("SELECT is_new, first_commit FROM events", "mine,mine")
}

func TestAPropertyCalledDayLeavesTheEventsOwnDayAlone(t *testing.T) {
	d := newHarness(t, "")
	d.apply(onLogin("#{event.day} #{event.property_day|none} #{event.name}", ""))
	d.track("ann", "login", "1", 0, `, "day": "mon", "property_name": "Socks"`)
	d.track("bob", "login", "1", 0, `, "property_name": "Hat"`)
	d.sendsDue(0, 2)
	d.expectRehearsed("ann: 2027-01-04 mon Socks", "bob: 2027-01-04 none Hat")
	d.matches(where(`{"name": "event", "eventName": "login", "range": {"left": 1},
		"conditions": [{"name": "range", "field": "day", "left": "2027-01-01"}]}`), "ann bob")
}
