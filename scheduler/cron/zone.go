package cron

import (
	"strings"
	"time"
	_ "time/tzdata" // so that every scheduler knows every zone, whatever its host has

	"github.com/drover-fleet/drover/internal/text/lazy"
)

var (
	zoneName = lazy.Regexp(`^[A-Za-z][\w+/-]{0,63}$`)
	zoneWord = lazy.Regexp(`[a-z]+`)
)

// loadZone also takes most names in another letter case.
func loadZone(name string) (*time.Location, error) {
	name = strings.TrimSpace(name)
	if name == "" {
		return time.UTC, nil
	}
	titled := zoneWord().ReplaceAllStringFunc(strings.ToLower(name), func(word string) string {
		switch word {
		case "utc", "gmt", "us":
			return strings.ToUpper(word)
		case "of", "es", "au":
			return word
		}
		return strings.ToUpper(word[:1]) + word[1:]
	})
	// These two would mean something else on each host.
	if zoneName().MatchString(name) && titled != "Local" && titled != "Localtime" {
		for _, spelling := range []string{name, titled, strings.ToUpper(name)} {
			if zone, err := time.LoadLocation(spelling); err == nil {
				return zone, nil
			}
		}
	}
	return nil, invalidf("unknown time zone %.80q: name one like America/New_York, Europe/Paris or UTC", name)
}

// wallClock returns what a clock in t's zone shows, as a time in UTC.
func wallClock(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// firstInstant returns the first time at which the zone's clock is at or past wall.
func firstInstant(wall time.Time, zone *time.Location) time.Time {
	// No zone is that far ahead of UTC.
	for from := wall.Add(-26 * time.Hour).In(zone); ; {
		at, change := from.Add(max(0, wall.Sub(wallClock(from)))), nextChange(from)
		if change.IsZero() || at.Before(change) {
			return at
		}
		from = change
	}
}

// nextChange returns a time after t until which its offset stays the same. Zero means for ever.
func nextChange(t time.Time) time.Time {
	_, end := t.ZoneBounds()
	if !end.IsZero() && !end.After(t) {
		// On the last day of a leap year, ZoneBounds can answer with the past.
		return t.Truncate(time.Hour).Add(time.Hour)
	}
	return end
}
