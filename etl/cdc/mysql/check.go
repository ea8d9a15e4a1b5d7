package mysql

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"healthctl/etl/cdc/change"
	"healthctl/internal/mysqldb"
)

// requiredSettings make the binlog give whole rows, with the names of their columns.
var requiredSettings = []struct{ name, value string }{
	{"binlog_format", "ROW"},
	{"binlog_row_image", "FULL"},
	{"binlog_row_metadata", "FULL"},
	{"binlog_row_value_options", ""},
}

// Check reports every setting and grant that is wrong, with the statement that corrects it.
func (s *Server) Check(ctx context.Context) error {
	v, err := s.variables(ctx)
	if err != nil {
		return err
	}
	faults := v.faults()
	// An account that may not see the replica status is treated as one on a primary.
	upstream, _ := s.query(ctx, "SHOW REPLICA STATUS")
	if len(upstream) > 0 && cmp.Or(v["log_replica_updates"], v["log_slave_updates"]) != "ON" {
		faults = append(faults, errors.New("this replica leaves its source's changes out of its binlog; "+
			"turn on log_replica_updates (log_slave_updates), and restart it"))
	}
	account, err := s.account(ctx)
	if err != nil {
		return err
	}
	faults = append(faults, s.checkGrants(ctx, v, account)...)
	return change.Refuse(errors.Join(faults...))
}

// faults lists the variables whose values keep the binlog from being followed.
func (v variables) faults() (faults []error) {
	if !v.hasBinlog() {
		faults = append(faults,
			errors.New("the binlog is off; add log_bin and server_id to the server's settings, and restart it"))
	}
	for _, required := range requiredSettings {
		if v[required.name] == required.value {
			continue
		}
		assignment := fmt.Sprintf("%s = '%s';", required.name, required.value)
		remedy := "SET PERSIST " + assignment
		if v.isMariaDB() {
			remedy = "SET GLOBAL " + assignment + " and add it to the server's settings"
		}
		faults = append(faults, fmt.Errorf("%s is %s; run: %s", required.name, v[required.name], remedy))
	}
	return faults
}

// account returns the connection's account, quoted for a GRANT.
func (s *Server) account(ctx context.Context) (string, error) {
	rows, err := s.query(ctx, "SELECT CURRENT_USER()")
	if err != nil {
		return "", err
	}
	user := rows[0][0]
	at := strings.LastIndex(user, "@")
	return fmt.Sprintf("'%s'@'%s'", user[:at], user[at+1:]), nil
}

func (s *Server) checkGrants(ctx context.Context, v variables, account string) (faults []error) {
	for _, table := range s.tables {
		_, err := s.query(ctx, "SELECT 1 FROM "+mysqldb.Name(table)+" LIMIT 0")
		if hasCode(err, codeCommandDenied) {
			err = fmt.Errorf("%s cannot be read; run: GRANT SELECT ON %s.%s TO %s;",
				table, mysqldb.Name(s.config.DBName), mysqldb.Name(table), account)
		}
		if err != nil {
			faults = append(faults, err)
		}
	}
	if !v.hasBinlog() {
		return faults
	}
	err := s.probeBinlog(ctx, v)
	if hasCode(err, codeNeedsPrivilege) || hasBinlogCode(err, codeNeedsPrivilege, codeAccessDenied) {
		err = fmt.Errorf("the binlog cannot be read; run: GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %s;",
			account)
	}
	return append(faults, err)
}

// probeBinlog reads one event. It uses a random reader id, so that the server does not cut off a running sync.
func (s *Server) probeBinlog(ctx context.Context, v variables) error {
	end, err := s.end(ctx)
	if err != nil {
		return err
	}
	syncer, events, err := s.openBinlog(v, rand.Text(), end, nil)
	if err != nil {
		return err
	}
	defer syncer.Close()
	_, err = events.GetEvent(ctx)
	return err
}
