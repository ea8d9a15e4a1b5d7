package sqlite

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/mattn/go-sqlite3"
)

// CopyTo writes the database, as this transaction sees it, to a new file.
func (tx *Tx) CopyTo(path string) error {
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		return err
	}
	target, err := Open(tx.ctx, path, Options{Journal: Rollback})
	if err != nil {
		return err
	}
	conn, err := target.Conn(tx.ctx)
	if err != nil {
		return errors.Join(err, target.Close())
	}
	err = conn.Raw(func(to any) error {
		return tx.conn.Raw(func(from any) error {
			copying, err := to.(*sqlite3.SQLiteConn).Backup("main", from.(*sqlite3.SQLiteConn), "main")
			if err != nil {
				return err
			}
			done, err := copying.Step(-1)
			if err == nil && !done {
				err = errors.New("the database is busy")
			}
			return errors.Join(err, copying.Finish())
		})
	})
	return errors.Join(err, conn.Close(), target.Close())
}

// Check reads every page, and reports damage.
func (db *DB) Check(ctx context.Context) error {
	return db.Read(ctx, func(tx *Tx) error {
		var verdict string
		if err := tx.Get("PRAGMA integrity_check(1)", nil, &verdict); err != nil || verdict == "ok" {
			return err
		}
		return db.Damaged(errors.New(verdict))
	})
}

// Damaged returns the error that names the database as damaged.
func (db *DB) Damaged(cause error) error {
	return fmt.Errorf("%s is damaged; restore it from a backup: %w", db.path, cause)
}

// named makes SQLite's report of damage say which file it is in.
func (db *DB) named(err error) error {
	failure, ok := errors.AsType[sqlite3.Error](err)
	if ok && (failure.Code == sqlite3.ErrCorrupt || failure.Code == sqlite3.ErrNotADB) {
		return db.Damaged(err)
	}
	return err
}

// Scrub rewrites the database and empties its log. Deleting a row zeroes it,
// but not the copies that earlier page splits left in unused space.
func (db *DB) Scrub(ctx context.Context) error {
	if _, err := db.ExecContext(ctx, "VACUUM"); err != nil {
		return err
	}
	var busy, frames, moved int
	if err := db.QueryRowContext(ctx, "PRAGMA wal_checkpoint(TRUNCATE)").Scan(&busy, &frames, &moved); err != nil {
		return err
	}
	if busy != 0 {
		return errors.New("a long reader keeps old pages of the database alive; try again when it has ended")
	}
	return nil
}
