package mysql

import (
	"errors"
	"testing"
)

func TestAWrongSettingComesWithTheServersOwnRemedy(t *testing.T) {
	const fault = "binlog_row_metadata is MINIMAL; run: "
	for version, want := range map[string]string{
		"8.4.0":           fault + "SET PERSIST binlog_row_metadata = 'FULL';",
		"10.11.6-MariaDB": fault + "SET GLOBAL binlog_row_metadata = 'FULL'; and add it to the server's settings",
	} {
		v := variables{
			"version":             version,
			"log_bin":             "ON",
			"binlog_format":       "ROW",
			"binlog_row_image":    "FULL",
			"binlog_row_metadata": "MINIMAL",
		}
		if err := errors.Join(v.faults()...); err == nil || err.Error() != want {
			t.Errorf("%s: got %v", version, err)
		}
	}
}
