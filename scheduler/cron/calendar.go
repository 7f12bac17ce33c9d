package cron

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	robfig "github.com/robfig/cron/v3"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

// calendar is a cron expression. The library reads it and steps through it, but
// only ever in UTC: in other zones it skips days, repeats times, or hangs.
type calendar struct{ spec *robfig.SpecSchedule }

// field is one of an expression's five.
type field struct {
	name     string
	min, max int
	// words name the values from min up.
	words []string
}

var (
	weekdayField = field{"weekday", 0, 7, strings.Fields("sun mon tue wed thu fri sat")}
	fields       = []field{
		{"minute", 0, 59, nil},
		{"hour", 0, 23, nil},
		{"day of the month", 1, 31, nil},
		{"month", 1, 12, strings.Fields("jan feb mar apr may jun jul aug sep oct nov dec")},
		weekdayField,
	}
	item = lazy.Regexp(`^(?:[*?]|(\w+)(?:-(\w+))?)(?:/(\d+))?$`)
)

func parseCalendar(expression string) (*calendar, error) {
	texts := strings.Fields(expression)
	if len(texts) != len(fields) {
		return nil, fmt.Errorf("has %d fields, not the 5 of minute, hour, day, month and weekday", len(texts))
	}
	for i, f := range fields {
		items := strings.Split(texts[i], ",")
		for j, text := range items {
			var err error
			if items[j], err = f.normalize(text); err != nil {
				return nil, fmt.Errorf("has %.20q as its %s, %w", text, f.name, err)
			}
		}
		texts[i] = strings.Join(items, ",")
	}
	parsed, err := robfig.ParseStandard("TZ=UTC " + strings.Join(texts, " "))
	if err != nil {
		return nil, fmt.Errorf("is malformed (%w)", err)
	}
	return &calendar{parsed.(*robfig.SpecSchedule)}, nil
}

// normalize refuses what the library would misread, and spells out what it
// would refuse: Sunday as 7, or at the end of a range.
func (f field) normalize(text string) (string, error) {
	parts := item().FindStringSubmatch(text)
	if parts == nil {
		return "", f.accepts()
	}
	step, _ := strconv.Atoi(cmp.Or(parts[3], "1"))
	if step < 1 || step > f.max {
		return "", fmt.Errorf("whose step must be from 1 to %d", f.max)
	}
	if parts[1] == "" {
		return text, nil
	}
	from, to := f.value(parts[1]), f.value(cmp.Or(parts[2], parts[1]))
	if parts[2] == "" && parts[3] != "" {
		to = f.max
	}
	isWeekday := f.name == weekdayField.name
	if isWeekday && to == 0 && from > 0 {
		to = 7
	}
	switch {
	case min(from, to) < f.min || max(from, to) > f.max:
		return "", f.accepts()
	case from > to:
		return "", fmt.Errorf("a range that runs backwards (use %d-%d,%d-%d)", from, f.max, f.min, to)
	}
	var values []string
	for value := from; value <= to; value += step {
		if isWeekday && value == 7 {
			values = append(values, "0")
		} else {
			values = append(values, strconv.Itoa(value))
		}
	}
	return strings.Join(values, ","), nil
}

// value returns -1 for a text that is neither a number nor one of the words.
func (f field) value(text string) int {
	if i := slices.Index(f.words, text); i >= 0 {
		return f.min + i
	}
	if n, err := strconv.Atoi(text); err == nil {
		return n
	}
	return -1
}

func (f field) accepts() error {
	var words string
	if f.words != nil {
		words = fmt.Sprintf(" or %s to %s", f.words[0], f.words[len(f.words)-1])
	}
	return fmt.Errorf("which takes %d to %d%s, with * , - and / but not L, W or #", f.min, f.max, words)
}

func (c *calendar) next(t time.Time) time.Time {
	const everyHour = 1<<24 - 1
	if c.spec.Hour&everyHour == everyHour {
		return c.nextOnTheClock(t)
	}
	for wall := c.nextWall(wallClock(t)); !wall.IsZero(); wall = c.nextWall(wall) {
		if at := firstInstant(wall, t.Location()); at.After(t) {
			return at
		}
	}
	return time.Time{}
}

// nextOnTheClock returns the next time that the clock shows a match, whether or
// not it has shown that time before.
func (c *calendar) nextOnTheClock(t time.Time) time.Time {
	for from := t.Truncate(time.Second).Add(time.Second); ; {
		wall := c.nextWall(wallClock(from).Add(-time.Second))
		if wall.IsZero() {
			return wall
		}
		at, change := from.Add(wall.Sub(wallClock(from))), nextChange(from)
		if change.IsZero() || at.Before(change) {
			return at
		}
		from = change
	}
}

func (c *calendar) nextWall(wall time.Time) time.Time {
	next := c.spec.Next(wall)
	if next.IsZero() {
		// The library looks five years ahead, and leap days can be eight apart.
		return c.spec.Next(wall.AddDate(4, 0, 0))
	}
	return next
}
