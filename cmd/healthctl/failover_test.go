package main

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"healthctl/internal/testserver"
)

func TestAFailoverNeedsNoCopy(t *testing.T) {
	t.Parallel()
	t.Run("MySQL", func(t *testing.T) {
		failOver(t, testserver.MySQLServer, []string{"--gtid-mode=ON", "--enforce-gtid-consistency=ON"},
			`CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = %d, SOURCE_USER = 'root',
				SOURCE_AUTO_POSITION = 1, GET_SOURCE_PUBLIC_KEY = 1; START REPLICA`)
	})
	t.Run("MariaDB", func(t *testing.T) {
		failOver(t, testserver.MariaDBServer, []string{"--log-slave-updates"},
			`CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = %d, MASTER_USER = 'root',
				MASTER_USE_GTID = slave_pos; START REPLICA`)
	})
}

func failOver(t *testing.T, program testserver.Program, settings []string, replicate string) {
	primary := testserver.NewMySQL(t, program, settings...)
	standby := testserver.NewMySQL(t, program, settings...)
	f := followMySQL(t, primary)
	database := filepath.Base(f.url)
	db, err := testserver.OpenMySQL(standby.URL("mysql"))
	must(t, err)
	defer db.Close()
	replica := &followed{site: f.site, db: db}
	// The two binlogs must not have the same coordinates by chance.
	replica.exec("FLUSH LOCAL BINARY LOGS; "+replicate, primary.Port)
	awaitReplica := func() {
		query := "SELECT sum(users) FROM " + database + ".stats"
		f.eventually(func() string {
			var sum string
			_ = db.QueryRowContext(t.Context(), query).Scan(&sum) // the table may not be there yet
			return strings.TrimPrefix(sum+".", f.remote(query)+".")
		})
	}
	f.declare(sourceAt(f.url) + adsSettings)
	f.sync()
	f.exec("UPDATE stats SET users = users + 1")
	awaitReplica()

	t.Log("the mirror has all that the new primary has")
	f.sync()
	f.declare(sourceAt(standby.URL(database)) + adsSettings)
	f.says("copied 0 rows, applied 0 changes", exitDone, "sync", "--once")
	f.declare(sourceAt(f.url) + adsSettings)
	f.says("copied 0 rows, applied 0 changes", exitDone, "sync", "--once")

	t.Log("the primary dies while sync is running and behind")
	address, proxy := throughProxy(t, f.url)
	f.declare(sourceAt(address) + adsSettings)
	before := f.current()
	stop := f.startLogged()
	f.awaitCurrentOtherThan(before)
	proxy.Set(testserver.StalledLink)
	f.exec("UPDATE stats SET users = users + 1 WHERE channel = 1")
	awaitReplica()
	primary.Kill()
	proxy.Set(testserver.BrokenLink)
	replica.exec("STOP REPLICA; RESET REPLICA ALL; DELETE FROM %s.stats WHERE channel = 2", database)
	former := f.db
	f.db, err = testserver.OpenMySQL(standby.URL(database))
	must(t, errors.Join(err, former.Close()))
	proxy.LeadTo(fmt.Sprint("127.0.0.1:", standby.Port))
	proxy.Set(testserver.FastLink)
	f.eventually(f.disagreement)
	if log := stop(); !strings.Contains(log, "has a new primary") || strings.Contains(log, "copying") {
		t.Errorf("sync said:\n%s", log)
	}

	t.Log("the former primary lacks a transaction")
	must(t, primary.Start(t.Context()))
	f.declare(sourceAt(f.url) + adsSettings)
	f.says("lacks transactions that the mirror has", exitDone, "sync", "--once")
	f.expect("SELECT count(*) FROM stats", "5")
}

// startLogged runs sync until the function that it returns kills it. That function returns the log.
func (f *followed) startLogged(args ...string) (stop func() string) {
	f.t.Helper()
	sync := f.command(append([]string{"sync"}, args...)...)
	var said bytes.Buffer
	sync.Stderr = &said
	must(f.t, sync.Start())
	stop = func() string {
		_ = sync.Process.Kill()
		_ = sync.Wait()
		return said.String()
	}
	f.t.Cleanup(func() { stop() })
	return stop
}
