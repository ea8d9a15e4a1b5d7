package sink

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"healthctl/internal/mysqldb"
)

// CheckWritable fails if the server accepts no writes.
func (s *Sink) CheckWritable(ctx context.Context) error {
	settings, err := s.query(ctx, `SHOW VARIABLES
		WHERE Variable_name IN ('read_only', 'innodb_read_only', 'transaction_read_only', 'tx_read_only')`)
	if err != nil {
		return err
	}
	for _, setting := range settings {
		if setting[1] != "OFF" {
			return fmt.Errorf("the server is read-only (%s is %s); name a primary as the sink", setting[0], setting[1])
		}
	}
	return nil
}

// CheckGrants fails if the account could not create and write a table. The server checks the privileges
// of a statement when it prepares it, roles and wildcards included, so no statement has to be run.
func (s *Sink) CheckGrants(ctx context.Context, table string) error {
	name := mysqldb.Name(table)
	needs := []struct{ privilege, statement string }{
		{"SELECT", "SELECT * FROM " + name},
		{"INSERT", "INSERT INTO " + name + " () VALUES ()"},
		{"DELETE", "DELETE FROM " + name},
		{"CREATE", "CREATE TABLE " + name + " (a int)"},
	}
	var missing []string
	exists := false
	for _, need := range needs {
		if need.privilege == "CREATE" && exists {
			continue
		}
		switch err := s.prepare(ctx, need.statement); {
		case err == nil:
			exists = true
		case IsDenied(err):
			missing = append(missing, need.privilege)
		case !isMissingTable(err):
			return fmt.Errorf("%s: %w", table, err)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	// MySQL grants privileges on a table that does not exist only together with CREATE.
	if !exists && !slices.Contains(missing, "CREATE") {
		missing = append(missing, "CREATE")
	}
	return s.missingGrant(ctx, table, missing...)
}

// prepare has the server check a statement, and does not run it.
func (s *Sink) prepare(ctx context.Context, statement string) error {
	prepared, err := s.db.PrepareContext(ctx, statement)
	if err != nil {
		return err
	}
	return prepared.Close()
}

// ErrMissingGrant marks an error that gives the GRANT statement that the account needs.
var ErrMissingGrant = errors.New("cannot be written")

var deniedAccount = regexp.MustCompile(`'[^']*'@'[^']*'`)

// missingDatabaseGrant explains why an account without any privilege in the database cannot connect to it.
// Only the server's message names the account then.
func (s *Sink) missingDatabaseGrant(denial error) error {
	account := deniedAccount.FindString(denial.Error())
	return fmt.Errorf("%w; the database %w; run: GRANT SELECT, INSERT, DELETE, CREATE, ALTER ON %s.* TO %s;",
		denial, ErrMissingGrant, mysqldb.Name(s.database), account)
}

// missingGrant returns an error with the statement that grants privileges on a table.
func (s *Sink) missingGrant(ctx context.Context, table string, privileges ...string) error {
	var account, database string
	if err := s.db.QueryRowContext(ctx, "SELECT CURRENT_USER(), DATABASE()").Scan(&account, &database); err != nil {
		return err
	}
	at := strings.LastIndex(account, "@")
	user, host := account[:at], account[at+1:]
	return fmt.Errorf("%s %w; run: GRANT %s ON %s.%s TO '%s'@'%s';",
		table, ErrMissingGrant, strings.Join(privileges, ", "), mysqldb.Name(database), mysqldb.Name(table), user, host)
}
