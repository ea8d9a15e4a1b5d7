package columnar_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"healthctl/internal/calendar"
	"healthctl/warehouse/columnar"
)

func TestALargeFileKeepsTheRowsOfEachClusterTogether(t *testing.T) {
	table := *samples
	table.ClusterBy = "device"
	rows := randomSamples(rand.New(rand.NewPCG(1, 0)))
	for i := range rows {
		rows[i].at = (rows[i].at%calendar.FullDay + calendar.FullDay) % calendar.FullDay
	}
	out := &folder{dir: t.TempDir()}
	options := columnar.Options{ChunkBytes: 1 << 30, Workers: 1, Clock: time.Now}
	writeSamples(t, columnar.NewWriter(&table, out.files(), options), rows)

	want, got := map[key]content{}, map[key]content{}
	for _, s := range rows {
		want[s.key] = s.content
	}
	var devices []string
	for _, s := range readSamples(t, out.added[0]) {
		got[s.key] = s.content
		devices = append(devices, s.device)
	}
	if !maps.Equal(got, want) || len(devices) != len(want) {
		t.Errorf("the file has %d rows, and not the %d last ones", len(devices), len(want))
	}
	if devices = slices.Compact(devices); !slices.Equal(devices, []string{"0", "1", "2"}) {
		t.Errorf("the device changes %d times", len(devices)-1)
	}
}
