package files

import (
	"testing"
	"time"
)

func FuzzDumpName(f *testing.F) {
	f.Add("a_2024-01-31.csv")
	f.Add("20240131T1830+0100/a-2024-01-31 18.30.00.5Z.csv")
	f.Add("a_31.01.2024_0001.csv")
	f.Fuzz(func(t *testing.T, name string) {
		if instant, err := instantInName(name, "Europe/Warsaw"); err == nil && instant.Location() != time.UTC {
			t.Errorf("%s is not in UTC", instant)
		}
	})
}
