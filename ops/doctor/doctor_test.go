package doctor_test

import (
	"context"
	"os"
	"testing"
	"time"

	"healthctl/fixtures/testbed"
	"healthctl/internal/config"
	"healthctl/internal/store"
	"healthctl/ops/doctor"
	"healthctl/ops/status"
	"healthctl/warehouse"
)

func TestAWarningIsHealthyAndAMissingWarehouseIsNot(t *testing.T) {
	b := testbed.New(t)
	settings, err := config.Load(os.DevNull, config.Settings{Data: b.Dir()})
	b.Must(err)
	r := &status.Reader{
		Config:    settings,
		Warehouse: b.Warehouse,
		OpenStore: func(context.Context) (store.Store, error) { return b.Store, nil },
		Timeout:   time.Minute,
	}
	verdictOf := func(result doctor.Result, subject string) doctor.Verdict {
		for _, f := range result.Checks {
			if f.Subject == subject {
				return f.Verdict
			}
		}
		return ""
	}

	result := doctor.Examine(t.Context(), r, nil)
	if !result.Healthy || verdictOf(result, "time zone") != doctor.Warning {
		t.Errorf("with no zone chosen: %+v", result)
	}

	r.Warehouse = nil
	result = doctor.Examine(t.Context(), r, warehouse.ErrMissing)
	if result.Healthy || verdictOf(result, "warehouse") != doctor.Failure {
		t.Errorf("with no warehouse: %+v", result)
	}
}
