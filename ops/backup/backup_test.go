package backup_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"healthctl/fixtures/testbed"
	"healthctl/internal/store"
	"healthctl/ops/backup"
	"healthctl/warehouse"
)

// backedUp returns a warehouse with one row, and the folder of its backup.
func backedUp(t *testing.T) (*testbed.Bed, string) {
	t.Helper()
	b := testbed.New(t)
	b.Load("daily.csv", "ssoid,day,steps", "ann,2026-12-21,100")
	dir := t.TempDir()
	_, err := backup.Write(t.Context(), b.Warehouse, dir)
	b.Must(err)
	return b, dir
}

func restore(t *testing.T, dir, data string) error {
	t.Helper()
	_, err := backup.Restore(t.Context(), dir, warehouse.Options{Dir: data, Memory: 1 << 30, Clock: time.Now})
	return err
}

func expectError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want an error with %q", err, words)
	}
}

func TestABackupCopiesOnlyNewFilesAndCanBeRestored(t *testing.T) {
	b, dir := backedUp(t)
	unchanged, err := backup.Write(t.Context(), b.Warehouse, dir)
	b.Must(err)
	b.Load("daily.csv", "ssoid,day,steps", "bob,2026-12-22,200")
	grown, err := backup.Write(t.Context(), b.Warehouse, dir)
	b.Must(err)
	if unchanged.Copied != 0 || grown.Copied == 0 || grown.Copied != grown.Bytes-unchanged.Bytes {
		t.Errorf("got %+v, and then %+v", unchanged, grown)
	}

	data := t.TempDir()
	b.Must(restore(t, dir, data))
	restored := testbed.Open(t, data, store.Embedded)
	restored.Expect("SELECT ssoid, steps FROM daily ORDER BY ssoid", "ann,100", "bob,200")
}

func TestABackupOfAnotherHistoryIsNotReplaced(t *testing.T) {
	const refusal = "a backup of another warehouse, or of a later state of this one"
	b, dir := backedUp(t)
	_, err := backup.Write(t.Context(), testbed.New(t).Warehouse, dir)
	expectError(t, err, refusal)

	data := t.TempDir()
	b.Must(restore(t, dir, data))
	b.Load("daily.csv", "ssoid,day,steps", "bob,2026-12-22,200")
	_, err = backup.Write(t.Context(), b.Warehouse, dir)
	b.Must(err)
	older := testbed.Open(t, data, store.Embedded)
	_, err = backup.Write(t.Context(), older.Warehouse, dir)
	expectError(t, err, refusal)
}

func TestOtherFilesAreNeverOverwritten(t *testing.T) {
	b, dir := backedUp(t)
	occupied := filepath.Dir(b.Write("notes.txt", "mine"))
	_, err := backup.Write(t.Context(), b.Warehouse, occupied)
	expectError(t, err, "is no backup, and has notes.txt in it")
	_, err = backup.Write(t.Context(), b.Warehouse, filepath.Join(b.Dir(), "backup"))
	expectError(t, err, "is in the data folder")
	expectError(t, restore(t, dir, occupied), "has notes.txt in it, and nothing is overwritten")
}

func TestADamagedBackupIsNotRestored(t *testing.T) {
	b, dir := backedUp(t)
	catalogs, err := filepath.Glob(filepath.Join(dir, "state-*", "catalog.db"))
	b.Must(err)
	b.Must(os.Truncate(catalogs[0], 100))
	data := t.TempDir()
	expectError(t, restore(t, dir, data), "catalog.db is damaged")
	if left, _ := os.ReadDir(data); len(left) > 0 {
		t.Errorf("the restore left %v", left)
	}
	expectError(t, restore(t, t.TempDir(), data), "holds no finished backup")
}
