// Package mysqldb connects to MySQL and MariaDB by URL, for sources and sinks alike.
// It imports nothing of this project.
package mysqldb

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
)

// Parse reads mysql://user:password@host:port/database. Its parameters are the driver's, such as tls=true.
func Parse(address string) (*mysql.Config, error) {
	u, err := url.Parse(address)
	if err != nil || len(u.Path) < 2 {
		return nil, errors.New("the URL must be like mysql://user:password@host:3306/database, " +
			"with any @ / ? # % in the password percent-encoded")
	}
	host := net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "3306"))
	c, err := mysql.ParseDSN(fmt.Sprintf("tcp(%s)%s?%s", host, u.EscapedPath(), u.RawQuery))
	if err != nil {
		return nil, fmt.Errorf("the URL's parameters are wrong: %w", err)
	}
	c.User = u.User.Username()
	c.Passwd, _ = u.User.Password()
	c.Timeout = cmp.Or(c.Timeout, 10*time.Second)
	c.ParseTime = false
	c.Logger = &mysql.NopLogger{}
	if c.Params == nil {
		c.Params = map[string]string{}
	}
	c.Params["time_zone"] = "'+00:00'"
	return c, nil
}

// Open returns a pool of connections. With settings from Parse, their time zone is UTC.
func Open(c *mysql.Config) (*sql.DB, error) {
	connector, err := mysql.NewConnector(c)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

// Name returns s as a quoted identifier.
func Name(s string) string { return "`" + strings.ReplaceAll(s, "`", "``") + "`" }

// Rows returns a query's rows as text, with "" for NULL.
func Rows(rows *sql.Rows, err error) ([][]string, error) {
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	var all [][]string
	for rows.Next() {
		cells := make([]sql.NullString, len(names))
		dest := make([]any, len(names))
		for i := range cells {
			dest[i] = &cells[i]
		}
		if err := rows.Scan(dest...); err != nil {
			return nil, err
		}
		row := make([]string, len(names))
		for i, cell := range cells {
			row[i] = cell.String
		}
		all = append(all, row)
	}
	return all, rows.Err()
}
