package temporal

import (
	"testing"
	"time"
)

func TestMidnight(t *testing.T) {
	for _, c := range []struct{ why, zone, date, want string }{
		{"ahead of UTC", "Pacific/Kiritimati", "2024-01-02", "2024-01-01 10:00:00"},
		{"the clocks skip it", "America/Sao_Paulo", "2018-11-04", "2018-11-04 03:00:00"},
		{"the clocks repeat it", "America/Havana", "2023-11-05", "2023-11-05 04:00:00"},
		{"the whole day was skipped", "Pacific/Apia", "2011-12-30", "2011-12-30 10:00:00"},
		{"so the next begins then too", "Pacific/Apia", "2011-12-31", "2011-12-30 10:00:00"},
	} {
		zone, err := time.LoadLocation(c.zone)
		if err != nil {
			t.Fatal(err)
		}
		date, _ := time.Parse(time.DateOnly, c.date)
		if got := Midnight(date, zone).Format(time.DateTime); got != c.want {
			t.Errorf("%s: %s begins in %s at %s, want %s", c.why, c.date, c.zone, got, c.want)
		}
	}
}
