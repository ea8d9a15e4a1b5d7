package etl_test

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"healthctl/etl"
	"healthctl/etl/parse"
	"healthctl/fixtures/testbed"
	"healthctl/query"
)

const (
	clean = "ssoid,device,start_at,steps,distance_m\n" +
		"007,手表,2026-03-04 08:00:00,1234,850.5\n" +
		"007,手表,2026-03-15 18:30:00,20,\n"
	shown = "SELECT ssoid, device, start_local, steps, distance_m FROM steps ORDER BY start_at"
)

var cleanRows = []string{"007,手表,2026-03-04 08:00:00,1234,850.5", "007,手表,2026-03-15 18:30:00,20,"}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

// zipped takes names and contents in turn.
func zipped(files ...string) string {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for i := 0; i < len(files); i += 2 {
		w, _ := archive.Create(files[i])
		_, _ = w.Write([]byte(files[i+1]))
	}
	_ = archive.Close()
	return out.String()
}

func workbook(t *testing.T) string {
	t.Helper()
	book := excelize.NewFile()
	padded, _ := book.NewStyle(&excelize.Style{CustomNumFmt: new("000")})
	grouped, _ := book.NewStyle(&excelize.Style{CustomNumFmt: new("#,##0")})
	_, _ = book.NewSheet("Data")
	_ = book.SetSheetRow("Sheet1", "A1", &[]any{"Read me first"})
	_ = book.SetSheetRow("Data", "A1", &[]any{"Steps in March"})
	_ = book.SetSheetRow("Data", "B3", &[]any{"SSOID", "Device", "Start at", "Steps", "Distance (m)"})
	_ = book.SetSheetRow("Data", "B4", &[]any{7, "手表", time.Date(2026, 3, 4, 8, 0, 0, 0, time.UTC), 1234, 850.5})
	_ = book.SetSheetRow("Data", "B6", &[]any{"007", "手表", time.Date(2026, 3, 15, 18, 30, 0, 0, time.UTC), 20})
	_ = book.SetCellStyle("Data", "B4", "B4", padded)
	_ = book.SetCellStyle("Data", "E4", "F4", grouped)
	out, err := book.WriteToBuffer()
	if err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	encoder := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	utf16, _ := encoder.String(strings.ReplaceAll(clean, ",", "\t"))
	const first = `{"ssoid": "007", "device": "手表", "start_at": "2026-03-04 08:00", "steps": 1234, "distance_m": 850.5}`
	const second = `{"Steps": "20", "ssoid": "007", "device": "\u624b\u8868", ` +
		`"Start At": "2026-03-15T18:30:00", "distance_m": null}`
	parquet, err := testbed.New(t).TryQuery(t.Context(), `FROM (VALUES
		('007', '手表', TIMESTAMP_NS '2026-03-04 08:00', 1234::SMALLINT, 850.5::DECIMAL(6, 1)),
		('007', '手表', TIMESTAMP_NS '2026-03-15 18:30', 20, NULL)
	) t(ssoid, device, start_at, steps, distance_m)`, query.AsParquet)
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{
		"steps.csv":               clean,
		"steps-bom-crlf.csv":      "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"steps-old-mac.csv":       strings.ReplaceAll(clean, "\n", "\r"),
		"steps-no-last-break.csv": strings.TrimSpace(clean),
		"steps-utf16.txt":         utf16,
		"Steps (1).CSV": "\"Steps, March\",,\nexported by \"hand\n\n" +
			" SSOID , Device,Start At,STEPS,Distance (m),\n,,,,\n" + clean[39:] + "\n\n",
		"steps-german.csv": "sep=;\nssoid;device;start_at;steps;distance_m\n" +
			"007;手表;04.03.2026 08:00;1.234;850,5\n007;手表;15.03.2026 18:30;20;\n",
		"steps-american.csv": "ssoid,device,start_at,steps,distance_m\n" +
			"007,手表,3/4/2026 8:00 AM,\"1,234\",850.50\n007,手表,3/15/2026 6:30 PM,20.0,N/A\n",
		"steps-typed.csv": "ssoid, device, start_at, steps, distance_m\n" +
			"007, \"手表\", 4 Mar 2026 8:00, 1234, 850.5\n007, 手表, 15 Mar 2026 18:30, 20\n",
		"steps-joined.csv":    clean + clean,
		"steps.jsonl":         first + "\r\n\n" + second,
		"steps.json":          "[\n" + first + ",\n" + second + "\n]\n",
		"steps-indented.json": strings.NewReplacer("{", "{\n", ", ", ",\n").Replace(first + "\n" + second),
		"steps.csv.gz":        gzipped(clean),
		"steps.parquet":       parquet,
		"steps.parquet.gz":    gzipped(parquet),
		"steps.xlsx":          workbook(t),
		"export.zip": zipped(
			"__MACOSX/._steps.csv", "\x00\x05", "a/readme.md", "hello", "a/steps.xlsx", workbook(t)),
	} {
		t.Run(name, func(t *testing.T) {
			b := testbed.New(t)
			b.Ingest(b.Write(name, content))
			b.Expect(shown, cleanRows...)
		})
	}
}

func TestStandardInput(t *testing.T) {
	b := testbed.New(t)
	b.Options.Table = "steps"
	b.Options.Stdin = strings.NewReader(gzipped(clean))
	b.Ingest("-")
	b.Expect(shown, cleanRows...)
}

func TestAmbiguousFilesNameTheCauseAndTheFlag(t *testing.T) {
	b := testbed.New(t)
	dates := b.Write("daily.csv", testbed.Lines("ssoid,day,steps", "ann,04/04/2026,1", "ann,04/05/2026,2"))
	b.ExpectRefusal(dates,
		`daily.csv:3: cannot tell whether "04/05/2026" is 4 May or 5 April; pass --date-order dmy or mdy`)
	b.ExpectRefusal(b.Write("daily.csv", testbed.Lines("ssoid,day", "ann,13/04/2026", "ann,04/14/2026")),
		"line 2", "line 3", "--date-order")
	numbers := b.Write("daily.csv", testbed.Lines("ssoid;day;distance_m", "ann;2026-01-01;1.234"))
	b.ExpectRefusal(numbers, "daily.csv:2:", "--decimal")
	gbk, _ := simplifiedchinese.GBK.NewEncoder().String(clean)
	b.ExpectRefusal(b.Write("steps.csv", gbk), "steps.csv:2:", "--encoding")
	bare, _ := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().String(clean)
	b.ExpectRefusal(b.Write("steps.csv", bare), "--encoding")

	b.Options.ReadOptions = etl.ReadOptions{DateOrder: parse.DayFirst, Decimal: parse.DecimalComma, Encoding: "gbk"}
	b.Ingest(dates, numbers, b.Write("steps.csv", strings.Replace(gbk, "850.5", `"850,5"`, 1)))
	b.Expect("SELECT day, steps, distance_m FROM daily ORDER BY 1",
		"2026-01-01,,1234.0", "2026-04-04,1,", "2026-05-04,2,")
	b.Expect(shown, cleanRows...)
}

func TestLimitsAndDamageRefuseTheFile(t *testing.T) {
	b := testbed.New(t)
	huge := strings.Repeat("x", 1<<20)
	b.ExpectRefusal(b.Write("users.csv", "ssoid,name\nann,Ann\nbob,"+huge+"\n"), "users.csv:3:", "1 MiB")
	b.ExpectRefusal(b.Write("users.jsonl", `{"ssoid": "ann", "name": "`+huge+`"}`), "users.jsonl:1:", "1 MiB")
	b.ExpectRefusal(b.Write("users.json", `[{"ssoid": "ann", "name": "`+huge+huge+`"}]`), "1 MiB")
	b.ExpectRefusal(b.Write("users.csv", "ssoid"+strings.Repeat(",a", 1000)+"\n"), "1000 columns")
	b.ExpectRefusal(b.Write("users.csv.gz", gzipped("ssoid\n"+strings.Repeat("aaaaaaa\n", 4<<20))), "500-fold")
	b.ExpectRefusal(b.Write("users.zip", zipped("users.csv", strings.Repeat("\n", 20<<20))), "500-fold")
	b.ExpectRefusal(b.Write("steps.csv.gz", gzipped(clean)[:60]), "cut short")
	b.ExpectRefusal(b.Write("steps.zip", zipped("steps.csv", clean)[:60]), "cut short")
	b.ExpectRefusal(b.Write("steps.parquet", "PAR1 and no more"), "damaged")
	b.ExpectRefusal(b.Write("users.json", `[{"ssoid": "ann"}, {"sso`), "cut short")
	b.Expect("SELECT (SELECT count(*) FROM users) + (SELECT count(*) FROM steps)", "0")
}

func TestOneBrokenLineCostsOneRow(t *testing.T) {
	b := testbed.New(t)
	text := "ssoid,name,locale\nann,\"two\nlines\",en\nbob,\"never closed,en\n" +
		strings.Repeat("cat,Cat,en\n", 120_000) + "dan,Da"
	summary, err := b.TryIngest(b.Write("users.csv", text),
		b.Write("users.jsonl", testbed.Lines(`{"ssoid": "eve"}`, `{"ssoid": "fay"`, `{"ssoid": "gus"}`)))
	b.Must(err)
	if summary.Rows != 120_003 {
		t.Errorf("got %+v", summary)
	}
	b.Expect("SELECT line FROM rejects ORDER BY 1", "2", "4", "120005")
	b.Expect("SELECT string_agg(ssoid, ' ' ORDER BY ssoid) FROM users", "ann cat eve gus")
}

func TestAFolderLoadsInNameOrderAndListsWhatItSkips(t *testing.T) {
	b := testbed.New(t)
	dir := t.TempDir()
	for name, content := range map[string]string{
		"daily-2.csv": "ssoid,day,steps\nann,2026-03-01,2\n", "daily-1.csv": "ssoid,day,steps\nann,2026-03-01,1\n",
		"dailyNotes.csv": "caf\xe9,b\n", "photo.png": "\x89PNG", ".daily.csv": "hidden", "steps.csv": "ssoid\nann\n",
	} {
		b.Must(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	summary, err := b.TryIngest(dir)
	var got []string
	for _, f := range summary.Files {
		got = append(got, filepath.Base(f.Path)+" "+string(f.Status))
	}
	want := "daily-1.csv loaded, daily-2.csv loaded, dailyNotes.csv skipped, photo.png skipped, steps.csv refused"
	if err == nil || strings.Join(got, ", ") != want {
		t.Errorf("got %v, %v", got, err)
	}
	b.Expect("SELECT steps FROM daily", "2")
}
