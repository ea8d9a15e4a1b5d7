package main

import (
	"net/http/httptest"
	"strings"
	"testing"

	"healthctl/internal/testserver"
	"healthctl/ops/doctor"
)

func (f *followed) findings(code int) map[string]doctor.Finding {
	f.t.Helper()
	out, said := f.exits(code, "doctor", "--json")
	if strings.Contains(out+said, "hunter2") {
		f.t.Error("a password is shown:", out, said)
	}
	bySubject := map[string]doctor.Finding{}
	for _, finding := range decoded[struct{ Checks []doctor.Finding }](f.t, out).Checks {
		bySubject[finding.Subject] = finding
		if (finding.Verdict == doctor.OK) != (finding.Remedy == "") {
			f.t.Errorf("%+v", finding)
		}
	}
	return bySubject
}

func TestTheDoctorAsksEveryServer(t *testing.T) {
	t.Parallel()
	mysql := testserver.NewMySQL(t, testserver.MySQLServer)
	mongo := testserver.NewMongo(t)
	redis := testserver.NewRedis(t)
	hook := httptest.NewServer(nil)
	defer hook.Close()
	f := followMySQL(t, mysql)
	f.store = mongo.NewDatabase() + "?serverSelectionTimeoutMS=2000"
	f.declare(sourceAt(f.url) + adsSettings + withSink + "timezone: UTC\ncache: " + redis.URL +
		"\nproviders: {sms: {type: webhook, url: " + hook.URL + "/hunter2, secret: hunter2}}")
	if got := f.findings(exitFailed)["warehouse"]; !strings.Contains(got.Remedy, "healthctl init") {
		t.Errorf("without a warehouse: %+v", got)
	}
	f.sync()
	servers := []string{"store", "cache", "source ads", "sink ads", "provider sms"}
	expect := func(code int, verdict doctor.Verdict) {
		t.Helper()
		findings := f.findings(code)
		for _, subject := range servers {
			if findings[subject].Verdict != verdict {
				t.Errorf("%s: %+v", subject, findings[subject])
			}
		}
	}
	expect(exitDone, doctor.OK)
	f.exec("SET GLOBAL binlog_row_image = MINIMAL")
	if got := f.findings(exitFailed)["source ads"]; !strings.Contains(got.Detail, "binlog_row_image") {
		t.Errorf("%+v", got)
	}
	mysql.Kill()
	mongo.Kill()
	redis.Kill()
	hook.Close()
	expect(exitFailed, doctor.Failure)

	f.declare("timezon: UTC")
	if got := f.findings(exitUsage)["settings"]; !strings.Contains(got.Detail, `"timezone"`) {
		t.Errorf("%+v", got)
	}
}
