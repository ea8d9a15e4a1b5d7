package rollup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"healthctl/internal/mysqldb"
)

// CheckSink connects to a source, and reports what keeps the chosen rollups from writing their levels there.
// It writes nothing, and may be called beside other calls of itself.
// Without a warehouse it cannot tell whose a table is.
func (r *Rollups) CheckSink(ctx context.Context, sourceName string) (err error) {
	source, _ := r.Sources.Get(sourceName)
	s, err := openSink(sourceName, source.URL)
	if err != nil {
		return fmt.Errorf("sources.%s: %w", sourceName, err)
	}
	defer func() { err = errors.Join(err, s.db.Close()) }()
	if err := s.checkWritable(ctx); err != nil {
		return err
	}
	faults := []error{s.checkGrants(ctx, ledgerTable)}
	for _, d := range r.chosen() {
		if d.Sink == sourceName {
			faults = append(faults, r.checkTables(ctx, s, d))
		}
	}
	return errors.Join(faults...)
}

func (r *Rollups) checkTables(ctx context.Context, s *sink, d definition) (err error) {
	var faults []error
	for _, name := range d.levelTables() {
		faults = append(faults, s.checkGrants(ctx, name))
	}
	if err := errors.Join(faults...); err != nil || r.Warehouse == nil {
		return err
	}
	v, err := r.view(ctx, d)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, v.tx.Close()) }()
	c, err := v.review(ctx, s)
	if isDenied(err) {
		return nil // the ledger's grants are reported by themselves
	} else if err != nil {
		return err
	}
	if err := c.refusal(); err != nil {
		return err
	}
	return v.checkNoneDropped(ctx, c)
}

// checkNoneDropped reports a table that the rollup has written, and that the sink no longer has.
func (v *view) checkNoneDropped(ctx context.Context, c claim) error {
	sent, err := v.r.readDelivery(ctx, v.name)
	if err != nil || sent.Commit == 0 || !v.computed() {
		return err
	}
	for _, name := range c.names {
		if c.tables[name] == nil {
			return fmt.Errorf("the table %s is missing; `healthctl rollup` makes and fills it", name)
		}
	}
	return nil
}

// checkWritable fails if the server takes no writes.
func (s *sink) checkWritable(ctx context.Context) error {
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

// MySQL's error numbers.
const (
	databaseDenied  = 1044
	commandDenied   = 1142
	columnDenied    = 1143
	noSuchTable     = 1146
	lockWaitTimeout = 1205
)

func hasCode(err error, codes ...uint16) bool {
	failure, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && slices.Contains(codes, failure.Number)
}

func isDenied(err error) bool { return hasCode(err, databaseDenied, commandDenied, columnDenied) }

// checkGrants fails if the account could not make and write a table. The server checks the privileges
// of a statement when it prepares it, roles and wildcards included, so none has to be run.
func (s *sink) checkGrants(ctx context.Context, table string) error {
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
		switch err := s.parse(ctx, need.statement); {
		case err == nil:
			exists = true
		case isDenied(err):
			missing = append(missing, need.privilege)
		case !hasCode(err, noSuchTable):
			return fmt.Errorf("%s: %w", table, err)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	// MySQL grants privileges on a table that does not exist only together with CREATE.
	if !exists {
		place(&missing, "CREATE")
	}
	return s.lacksGrant(ctx, table, missing...)
}

// parse has the server prepare a statement, and does not run it.
func (s *sink) parse(ctx context.Context, statement string) error {
	prepared, err := s.db.PrepareContext(ctx, statement)
	if err != nil {
		return err
	}
	return prepared.Close()
}

// lacksGrant returns an error with the statement that grants privileges on a table.
func (s *sink) lacksGrant(ctx context.Context, table string, privileges ...string) error {
	var user, database string
	if err := s.db.QueryRowContext(ctx, "SELECT CURRENT_USER(), DATABASE()").Scan(&user, &database); err != nil {
		return err
	}
	at := strings.LastIndex(user, "@")
	return fmt.Errorf("%s cannot be written; run: GRANT %s ON %s.%s TO '%s'@'%s';",
		table, strings.Join(privileges, ", "), mysqldb.Name(database), mysqldb.Name(table), user[:at], user[at+1:])
}
