package mysqldb

import "testing"

func TestParse(t *testing.T) {
	c, err := Parse("mysql://sync:p%40ss@db/ads?parseTime=true")
	if err != nil {
		t.Fatal(err)
	}
	if c.Addr != "db:3306" || c.User != "sync" || c.Passwd != "p@ss" || c.DBName != "ads" {
		t.Errorf("got %+v", c)
	}
	if c.ParseTime || c.Params["time_zone"] != "'+00:00'" {
		t.Errorf("times would not come as text in UTC: %+v", c)
	}
	if _, err := Parse("mysql://db:3306"); err == nil {
		t.Error("a URL without a database was accepted")
	}
}

func TestABacktickInANameIsDoubled(t *testing.T) {
	if got := Name("a`b"); got != "`a``b`" {
		t.Errorf("got %s", got)
	}
}
