package spark

import (
	"net"
	"strings"
	"testing"
	"time"

	"healthctl/internal/engine"
)

func TestTranslation(t *testing.T) {
	d := newDialect("-- twice(x) doubles.\nCREATE OR REPLACE MACRO twice(x) AS x * 2;\n" +
		"CREATE OR REPLACE MACRO less(twice, b) AS\n  twice - twice(b);\n")
	for statement, want := range map[string]string{
		"twice(1 + x)":              "((1 + x) * 2)",
		"less(f(a, b),c)":           "(  (f(a, b)) - (((c)) * 2))",
		"twice, 'twice(1)' -- it's": "twice, 'twice(1)' ",
		`'o''b\', "a""b"`:           `'o\'b\\', ` + "`a\"b`",
		"CAST(a AS BIGINT[]), CAST('TIMESTAMP' AS TIMESTAMP)": "CAST(a AS ARRAY<BIGINT>), " +
			"CAST('TIMESTAMP' AS TIMESTAMP_NTZ)",
		engine.ReadParquet("/[a]*/1.parquet", "/[a]*/2.parquet"): "(SELECT *, " +
			"array_position(array('1.parquet', '2.parquet'), _metadata.file_name) - 1 AS file_index " +
			"FROM parquet.`" + `file:/\[a\]\*/{1.parquet,2.parquet}` + "`)",
	} {
		if got := d.translate(statement); got != want {
			t.Errorf("%s\ngot  %s\nwant %s", statement, got, want)
		}
	}
}

func TestURLsThatAreRefused(t *testing.T) {
	for address, want := range map[string]string{
		"sc://127.0.0.1:port/;token=secret": "write it as sc://HOST:PORT",
		"sc://127.0.0.1:1/;use_ssl=true":    "TLS only with a token",
	} {
		_, err := Open(t.Context(), address, "")
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gave %v", address, err)
		}
	}
}

func TestASilentServerIsGivenUp(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	usual := callTimeout
	callTimeout = 100 * time.Millisecond
	defer func() { callTimeout = usual }()
	_, err = Open(t.Context(), "sc://"+listener.Addr().String(), "")
	if err == nil || !strings.Contains(err.Error(), "cannot use Spark") {
		t.Errorf("got %v", err)
	}
}
