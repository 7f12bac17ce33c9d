package cron

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

var (
	descriptors = map[string]string{
		"hourly": "0 * * * *", "daily": "0 0 * * *", "midnight": "0 0 * * *", "weekly": "0 0 * * 0",
		"monthly": "0 0 1 * *", "yearly": "0 0 1 1 *", "annually": "0 0 1 1 *",
		"every month": "0 0 1 * *", "every year": "0 0 1 1 *",
	}
	// A phrase is some days, and then a time of day.
	phrase      = lazy.Regexp(`^(?:(.*?) )??(?:at )?(noon|midnight|\d{1,2}(?::\d\d)?(?: ?[ap]m)?)$`)
	timeOfDay   = lazy.Regexp(`^(\d+):?(\d*) ?([ap]m)?$`)
	timeLayouts = []string{"2006-01-02T15:04:05", "2006-01-02T15:04", "2006-01-02"}
)

// expressionFor turns a descriptor, or a phrase such as "every sunday 9am",
// into a cron expression.
func expressionFor(text string) (string, bool) {
	if expression, ok := descriptors[strings.TrimPrefix(text, "@")]; ok && text != "midnight" {
		return expression, true
	}
	days, hour, minute, timed := cutTimeOfDay(text)
	days, every := strings.CutPrefix(days, "every ")
	var weekdays []string
	if timed && (days == "daily" || every && slices.Contains([]string{"day", "1d", "1 day"}, days)) {
		weekdays, days = []string{"*"}, ""
	}
	for word := range strings.FieldsSeq(strings.ReplaceAll(days, ",", " ")) {
		day := weekdaysOf(strings.TrimSuffix(word, "s"))
		switch {
		case word == "and" || word == "on":
		// "monday 9am" could as well mean once.
		case day == "" || !every && !strings.HasSuffix(word, "s"):
			return "", false
		default:
			weekdays = append(weekdays, day)
		}
	}
	return fmt.Sprintf("%d %d * * %s", minute, hour, strings.Join(weekdays, ",")), len(weekdays) > 0
}

func weekdaysOf(word string) string {
	if from, to, isRange := strings.Cut(word, "-"); isRange {
		from, to = weekdaysOf(from), weekdaysOf(to)
		if len(from) != 1 || len(to) != 1 {
			return ""
		}
		return from + "-" + strings.Replace(to, "0", "7", 1)
	}
	switch word {
	case "weekday":
		return "1-5"
	case "weekend":
		return "0,6"
	}
	for day := range time.Weekday(7) {
		if len(word) >= 3 && strings.HasPrefix(strings.ToLower(day.String()), word) {
			return strconv.Itoa(int(day))
		}
	}
	return ""
}

// cutTimeOfDay returns the text as it is if it does not end in a time of day.
func cutTimeOfDay(text string) (before string, hour, minute int, ok bool) {
	parts := phrase().FindStringSubmatch(text)
	if parts == nil {
		return text, 0, 0, false
	}
	clock := timeOfDay().FindStringSubmatch(strings.NewReplacer("noon", "12", "midnight", "0").Replace(parts[2]))
	hour, _ = strconv.Atoi(clock[1])
	minute, _ = strconv.Atoi(clock[2])
	half := clock[3]
	if hour > 23 || minute > 59 || half != "" && (hour < 1 || hour > 12) {
		return text, 0, 0, false
	}
	if half != "" {
		hour %= 12
	}
	if half == "pm" {
		hour += 12
	}
	return parts[1], hour, minute, true
}

// timeFor reads one time: ISO 8601, or a phrase such as "tomorrow at 9am".
func timeFor(text string, start time.Time) (time.Time, bool) {
	if at, err := ParseTime(text, start.Location()); err == nil {
		return at, true
	}
	day, hour, minute, ok := cutTimeOfDay(text)
	on := func(days int) time.Time {
		return firstInstant(time.Date(start.Year(), start.Month(), start.Day()+days, hour, minute, 0, 0, time.UTC), start.Location())
	}
	switch {
	case !ok:
	case day == "today" || day == "" && strings.HasPrefix(text, "at ") && on(0).After(start):
		return on(0), true
	case day == "tomorrow" || day == "" && strings.HasPrefix(text, "at "):
		return on(1), true
	}
	return time.Time{}, false
}

// ParseTime reads an ISO 8601 time. One without an offset is taken in zone.
func ParseTime(text string, zone *time.Location) (time.Time, error) {
	iso := strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " ", "T", 1)
	for _, layout := range timeLayouts {
		if wall, err := time.Parse(layout, iso); err == nil {
			return firstInstant(wall, zone), nil
		}
		for _, offset := range []string{"Z07:00", "Z0700", "Z07", " Z07:00", " Z0700"} {
			if at, err := time.Parse(layout+offset, iso); err == nil && strings.Contains(layout, "T") {
				return at, nil
			}
		}
	}
	return time.Time{}, invalidf("%.80q is not a time: write one like 2030-01-15T09:00 or 2030-01-15T09:00:00+01:00", text)
}
