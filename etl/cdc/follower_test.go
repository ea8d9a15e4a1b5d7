package cdc

import (
	"errors"
	"testing"
	"time"

	"healthctl/etl/cdc/audit"
	"healthctl/etl/cdc/change"
	"healthctl/internal/config"
)

var errBroken = errors.New("the connection broke")

// copiedFixture returns a fixture whose mirror has a copy of the rows 1=10 and 2=20.
func copiedFixture(t *testing.T) *fixture {
	t.Helper()
	x := newFixture(t)
	x.server.set(1, 10, 2, 20)
	x.sync(2, 0)
	return x
}

func TestATableIsCopiedOnceAndThenFollowed(t *testing.T) {
	x := copiedFixture(t)
	x.server.set(2, 21, 3, 30)
	x.sync(0, 2)
	x.sync(0, 0)
	x.expectRows("1=10", "2=21", "3=30")
	x.expectStatus(TableCopied, "")
}

func TestATransactionIsStoredWholeOrNotAtAll(t *testing.T) {
	x := copiedFixture(t)
	x.server.set(1, 11)
	x.server.set(2, 21, 3, 30)
	x.server.failAtRow(2, change.Refuse(errBroken))
	if err := x.follower().run(t.Context()); !errors.Is(err, errBroken) {
		t.Fatalf("got %v", err)
	}
	x.expectRows("1=11", "2=20")
	x.expectStatus(TableCopied, "the connection broke")

	x.sync(0, 2)
	x.expectRows("1=11", "2=21", "3=30")
	x.expectStatus(TableCopied, "")
}

func TestABrokenConnectionIsTriedAgainWithoutRepeatingChanges(t *testing.T) {
	x := copiedFixture(t)
	x.server.set(1, 11)
	x.server.set(2, 21, 3, 30)
	x.server.failAtRow(2, errBroken)
	x.sync(0, 3)
	x.expectRows("1=11", "2=21", "3=30")
}

func TestOnceGivesUpAfterFiveRetries(t *testing.T) {
	x := copiedFixture(t)
	x.server.set(1, 11)
	x.server.follows = 0
	x.server.fail = func() error { return errBroken }
	if err := x.follower().run(t.Context()); !errors.Is(err, errBroken) || x.server.follows != 6 {
		t.Errorf("got %v after %d attempts", err, x.server.follows)
	}
}

func TestProgressResetsTheCountOfRetries(t *testing.T) {
	x := copiedFixture(t)
	for n := range int64(8) {
		x.server.set(1, n)
	}
	// Each attempt stores one transaction, and fails in the next.
	delivered := 0
	x.server.fail = func() error {
		delivered++
		if delivered%2 == 0 {
			return errBroken
		}
		return nil
	}
	x.sync(0, 8)
	x.expectRows("1=7", "2=20")
}

func TestThePausesDoubleUpToTenSeconds(t *testing.T) {
	pauses := newBackoff()
	for _, millis := range []time.Duration{200, 400, 800, 1600, 3200, 6400, 10_000, 10_000} {
		if got := pauses.NextBackOff(); got != millis*time.Millisecond {
			t.Errorf("got %s, want %d ms", got, millis)
		}
	}
}

func TestALostLogLeadsToANewCopyAndOldRowsStayUntilItEnds(t *testing.T) {
	x := copiedFixture(t)
	x.server.set(2, 21, 3, 30)
	delete(x.server.rows, 1)
	x.server.purged = 2
	x.server.failAtRow(1, change.Refuse(errBroken))
	if err := x.follower().runOnce(t.Context()); err == nil || err.Error() != "stats is stopped: the connection broke" {
		t.Fatalf("got %v", err)
	}
	x.expectRows("1=10", "2=20")
	x.expectStatus(TableStopped, "")

	// The next copy includes this transaction, so it is not applied again.
	x.server.set(3, 31)
	x.sync(2, 0)
	x.expectRows("2=21", "3=31")
	x.expectStatus(TableCopied, "")
}

func TestAChangeDuringACopyIsAppliedAfterIt(t *testing.T) {
	x := newFixture(t)
	x.server.set(1, 10, 2, 20)
	x.server.fail = func() error {
		x.server.fail = nil
		x.server.set(1, 11, 2, 21)
		return nil
	}
	x.sync(2, 2)
	x.expectRows("1=11", "2=21")
}

func TestANewPositionIsNotStoredWithoutTheCopyThatItNeeds(t *testing.T) {
	x := copiedFixture(t)
	x.server.set(1, 11)
	// The unknown type makes opening the table fail, and with it the marking of its copy.
	x.sources.Tables[0].Value.Columns = config.Named[string]{{Name: "id", Value: "no such type"}}
	f := x.follower()
	must(t, f.restore(t.Context()))
	if err := f.startOver(t.Context(), "the log was purged"); err == nil {
		t.Fatal("the failure was not reported")
	}
	var stored sourceState
	must(t, x.sources.Warehouse.State(t.Context(), sourceStateKey("ads"), &stored))
	if stored.Position.Offset != 1 {
		t.Errorf("the position moved to %d, and the copy is %v", stored.Position.Offset, stored.Tables["stats"].Copy)
	}
}

func TestAKeyThatRowsMayShareIsRefused(t *testing.T) {
	x := newFixture(t)
	x.sources.Tables[0].Value.Key = []string{"n"}
	err := x.follower().runOnce(t.Context())
	if err == nil || err.Error() != "stats is stopped: tables.stats: rows may share the key [n]; use [id]" {
		t.Errorf("got %v", err)
	}
}

func TestAComparisonRepairsOnlyWhenAskedTo(t *testing.T) {
	x := copiedFixture(t)
	x.server.rows = map[int64]int64{2: 21}
	result, err := x.sources.compare(t.Context(), x.server, x.sources.Tables[0], audit.Comparison{})
	must(t, err)
	var count int64
	for _, rows := range result.Differences {
		count += rows
	}
	if count != 2 {
		t.Errorf("got the differences %v, want one deleted and one changed row", result.Differences)
	}
	x.expectRows("1=10", "2=20")
	_, err = x.sources.compare(t.Context(), x.server, x.sources.Tables[0], audit.Comparison{Repair: true})
	must(t, err)
	x.expectRows("2=21")
}
