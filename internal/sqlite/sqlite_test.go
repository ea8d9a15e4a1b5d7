package sqlite_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"healthctl/internal/sqlite"
)

const (
	createTable = "CREATE TABLE notes (text TEXT)"
	addNote     = "INSERT INTO notes VALUES ('a')"
)

func open(t *testing.T, path string, readOnly bool, migrations ...string) (*sqlite.DB, error) {
	options := sqlite.Options{Journal: sqlite.Rollback, Migrations: migrations, ReadOnly: readOnly}
	db, err := sqlite.Open(t.Context(), path, options)
	if err == nil {
		t.Cleanup(func() { _ = db.Close() })
	}
	return db, err
}

func create(t *testing.T) (*sqlite.DB, string) {
	path := filepath.Join(t.TempDir(), "notes.db")
	db, err := open(t, path, false, createTable)
	if err != nil {
		t.Fatal(err)
	}
	return db, path
}

func expectNotes(t *testing.T, db *sqlite.DB, want int) {
	t.Helper()
	var got int
	err := db.Read(t.Context(), func(tx *sqlite.Tx) error { return tx.Get("SELECT count(*) FROM notes", nil, &got) })
	if got != want || err != nil {
		t.Errorf("got %d notes, %v; want %d", got, err, want)
	}
}

func TestAFailedWriteKeepsNothing(t *testing.T) {
	db, _ := create(t)
	failure := errors.New("stop")
	err := db.Write(t.Context(), func(tx *sqlite.Tx) error { return errors.Join(tx.Exec(addNote), failure) })
	if !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
	expectNotes(t, db, 0)
}

func TestEachMigrationRunsOnceAndANewerFormatIsRefused(t *testing.T) {
	_, path := create(t)
	if _, err := open(t, path, true, createTable, addNote); err == nil {
		t.Error("a reader accepted a format that needs a migration")
	}
	for range 2 {
		db, err := open(t, path, false, createTable, addNote)
		if err != nil {
			t.Fatal(err)
		}
		expectNotes(t, db, 1)
	}
	if _, err := open(t, path, false, createTable); err == nil || !strings.Contains(err.Error(), "upgrade healthctl") {
		t.Errorf("an older release got %v", err)
	}
}

func TestAReaderCannotWrite(t *testing.T) {
	_, path := create(t)
	db, err := open(t, path, true, createTable, "")
	if err == nil {
		err = db.Write(t.Context(), func(tx *sqlite.Tx) error { return tx.Exec(addNote) })
	}
	if !errors.Is(err, sqlite.ErrReadOnly) {
		t.Errorf("got %v", err)
	}
}

func TestDamageNamesTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "notes.db")
	err := os.WriteFile(path, []byte(strings.Repeat("no database ", 100)), 0o600)
	if err == nil {
		_, err = open(t, path, false, createTable)
	}
	if err == nil || !strings.Contains(err.Error(), path+" is damaged") {
		t.Errorf("got %v", err)
	}
}
