package sqlserver

import (
	"context"
	"time"

	ics "github.com/arran4/golang-ical"

	"github.com/chronoform/chronoform/hclspec/datatype"
)

// findZone sets the zone of the server's commit times. After a problem, it leaves that nil.
func (o *observation) findZone(ctx context.Context) (err error) {
	name := o.block.Timezone
	if name == "" {
		if name, err = o.readZoneName(ctx); err != nil {
			return err
		}
	}
	o.job.zone = o.checkZone(name)
	return nil
}

// readZoneName returns the IANA name of the server's zone if there is one, and "" if the server cannot tell.
func (s *Source) readZoneName(ctx context.Context) (name string, err error) {
	err = scanRow(ctx, s.db, "SELECT CURRENT_TIMEZONE_ID()", []any{&name})
	if err != nil && !hasNumber(err, unknownFunction) {
		return "", err
	}
	if mapped := ics.WindowsTimezoneToIANA(name); mapped != nil {
		return mapped.String(), nil
	}
	return name, nil
}

// checkZone returns the named zone, or nil if that is unknown or disagrees with the server's present offset.
func (o *observation) checkZone(name string) *time.Location {
	const offsetLayout = "-07:00"
	now := o.server.clock
	serverZone := time.FixedZone("", o.server.offset*60)
	serverOffset := now.In(serverZone).Format(offsetLayout)
	zone, err := datatype.ParseZone(name)
	if err != nil {
		o.Errorf("Unknown time zone",
			"Commit times are in the server's zone, which it cannot name. It is at UTC%s now. "+
				`Set the source's timezone, as in timezone = "Europe/Warsaw" or "UTC".`,
			serverOffset)
		return nil
	}
	if offsetAt(now, zone) != offsetAt(now, serverZone) {
		o.Errorf("Wrong time zone",
			"%s is at UTC%s now, but the server is at UTC%s, so all commit times would be off. "+
				"Set the source's timezone to the server's.",
			name, now.In(zone).Format(offsetLayout), serverOffset)
		return nil
	}
	if old, err := datatype.ParseZone(o.last.Zone); err == nil && offsetAt(now, old) != offsetAt(now, zone) {
		o.Warnf("Time zone has changed",
			"The server has moved from %s to %s. Commits since %s are all read in the new zone, "+
				"so those before the move can be misdated.",
			old, zone, o.last.Clock.Format(time.DateTime))
	}
	return zone
}

func offsetAt(instant time.Time, zone *time.Location) time.Duration {
	_, seconds := instant.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}
