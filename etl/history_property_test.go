package etl_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"healthctl/etl"
	"healthctl/etl/parse"
)

// folderModel does things to a folder, and knows what the warehouse must hold after the next ingest.
type folderModel struct {
	*inbox
	random *rand.Rand
	serial int
	// logs lists the files of events, and values gives the step count in each file of daily.
	logs   []string
	values map[string]int
	// events lists all that were written, and steps is the count that was stated last.
	events []string
	steps  int
}

func (m *folderModel) newName(table string) string {
	m.serial++
	return fmt.Sprintf("%d/%s-%d.csv", m.random.IntN(3), table, m.serial)
}

func (m *folderModel) newEvent() string {
	m.events = append(m.events, fmt.Sprintf("e%04d", len(m.events)))
	return csvEvent(m.events[len(m.events)-1])
}

// writeDaily states one of a few counts, so that contents come again. Writing what a file holds states nothing.
func (m *folderModel) writeDaily(name string) {
	if value := 1 + m.random.IntN(3); m.values[name] != value {
		m.values[name], m.steps = value, value
	}
	m.put(name, fmt.Sprint(dailyHeader, "ann,2026-03-01,", m.values[name], "\n"))
}

func (m *folderModel) changeDaily() {
	name := slices.Sorted(maps.Keys(m.values))[m.random.IntN(len(m.values))]
	switch m.random.IntN(4) {
	case 0:
		m.writeDaily(m.newName("daily"))
	case 1:
		m.writeDaily(name)
	case 2:
		m.date(name, time.Now())
	case 3:
		moved := m.newName("daily")
		m.move(name, moved)
		m.values[moved] = m.values[name]
		delete(m.values, name)
	}
}

func (m *folderModel) changeLogs() {
	i := m.random.IntN(len(m.logs))
	switch name := m.newName("events"); m.random.IntN(6) {
	case 0:
		m.put(name, eventsHeader+m.newEvent())
		m.logs = append(m.logs, name)
	case 1, 2:
		m.add(m.logs[i], m.newEvent())
	case 3:
		m.move(m.logs[i], name)
		m.logs[i] = name
	case 4:
		// A copy of lines that are not loaded yet would be no prefix of anything loaded.
		m.Ingest(m.path(m.logs[i]))
		m.put(name+".gz", gzipped(m.read(m.logs[i])))
	case 5:
		m.date(m.logs[i], time.Now())
	}
}

func TestRandomFileOperationsLoadEachThingOnce(t *testing.T) {
	harmless := []etl.ReadOptions{
		{}, {DateOrder: parse.DayFirst}, {Decimal: parse.DecimalComma}, {Encoding: "gbk"},
		{Map: map[string]string{"ssoid": "uid"}},
	}
	for seed := range uint64(3) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			m := &folderModel{inbox: newInbox(t), random: rand.New(rand.NewPCG(seed, 1)), values: map[string]int{}}
			m.logs = []string{"events.csv"}
			m.put(m.logs[0], eventsHeader+m.newEvent())
			m.writeDaily("daily.csv")
			m.loads(2)
			for range 25 {
				m.changeDaily()
				for range m.random.IntN(4) {
					m.changeLogs()
				}
				m.Options.ReadOptions = harmless[m.random.IntN(len(harmless))]
				m.Ingest(m.dir)
				want := fmt.Sprint(strings.Join(m.events, " "), ",", m.steps)
				m.Expect("SELECT ("+eventNames+"), steps FROM daily", want)
				if t.Failed() {
					return
				}
			}
		})
	}
}
