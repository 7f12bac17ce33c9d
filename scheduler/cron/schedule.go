package cron

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

const (
	maxScheduleBytes = 500
	longestSpan      = 100 * 365 * 24 * time.Hour
	scheduleExamples = `write one like "0 9 * * 1-5", "every 30m", "every day at 09:00", "90s" or "2030-01-15T09:00"`
)

// Schedule says when a job is due. All its times are whole seconds.
type Schedule struct {
	text string
	zone *time.Location
	// A schedule has a calendar, or else a first time and perhaps a period.
	calendar *calendar
	first    time.Time
	period   time.Duration
}

var zonePrefix = lazy.Regexp(`(?i)^(?:CRON_)?TZ=(\S*) ?`)

// ParseSchedule reads a cron expression, an interval, a delay, a time or a
// phrase. Intervals and delays count from start, and a schedule with no time
// after start is refused. A CRON_TZ= prefix takes the place of zone, which is
// UTC if empty. An error is an ErrInvalid.
func ParseSchedule(text, zone string, start time.Time) (Schedule, error) {
	if len(text) > maxScheduleBytes {
		return Schedule{}, invalidf("the schedule is over %d bytes: %s", maxScheduleBytes, scheduleExamples)
	}
	s := Schedule{text: strings.Join(strings.Fields(text), " ")}
	if prefix := zonePrefix().FindStringSubmatch(s.text); prefix != nil {
		s.text, zone = s.text[len(prefix[0]):], prefix[1]
		if zone == "" {
			return Schedule{}, invalidf(`the schedule %.80q names no zone: write one like "CRON_TZ=Europe/Paris 0 9 * * *"`, text)
		}
	}
	var err error
	if s.zone, err = loadZone(zone); err != nil {
		return Schedule{}, err
	}
	err = s.read(strings.ToLower(s.text), start.In(s.zone))
	switch {
	case err != nil:
	case !s.Next(start).IsZero():
		return s, nil
	case s.calendar != nil:
		err = errors.New("can never fire")
	default:
		err = fmt.Errorf("is in the past (it is now %s)", start.In(s.zone).Format(time.RFC3339))
	}
	return Schedule{}, invalidf("the schedule %.80q %v: %s", text, err, scheduleExamples)
}

// read takes text in lower case. Its error completes "the schedule …".
func (s *Schedule) read(text string, start time.Time) (err error) {
	if text == "" {
		return errors.New("names no time")
	}
	if expression, ok := expressionFor(text); ok {
		s.calendar, err = parseCalendar(expression)
		return err
	}
	if at, ok := timeFor(text, start); ok {
		s.first = wholeSecond(at)
		return nil
	}
	length, repeats := strings.CutPrefix(strings.TrimPrefix(text, "@"), "every ")
	if repeats && unitOf(length) != 0 {
		length = "1" + length
	}
	span, ok := spanOf(oneOf().ReplaceAllString(strings.TrimPrefix(length, "in "), "1"))
	switch fields := len(strings.Fields(text)); {
	case ok && (span < 1 || span != math.Trunc(span)):
		return errors.New("is not a whole number of seconds from 1 up")
	case ok && span > longestSpan.Seconds():
		return errors.New("is over 100 years long")
	case ok:
		s.first = wholeSecond(start).Add(time.Duration(span) * time.Second)
		if repeats {
			s.period = time.Duration(span) * time.Second
		}
	case fields >= 3 && strings.ContainsAny(text[:1], "0123456789*,?"):
		s.calendar, err = parseCalendar(text)
	default:
		err = errors.New("is not understood")
	}
	return err
}

// String is the schedule as it was written, without a zone.
func (s Schedule) String() string { return s.text }

// Zone is where the schedule's times of day apply.
func (s Schedule) Zone() *time.Location { return s.zone }

func (s Schedule) once() bool { return s.calendar == nil && s.period == 0 }

// Next returns the first due time after t, in the schedule's zone, or the zero
// time if there is none.
func (s Schedule) Next(t time.Time) time.Time {
	switch {
	case s.calendar != nil:
		return s.calendar.next(t.In(s.zone))
	case t.Before(s.first):
		return s.first.In(s.zone)
	case s.period == 0:
		return time.Time{}
	}
	period := int64(s.period / time.Second)
	return time.Unix(t.Unix()+period-(t.Unix()-s.first.Unix())%period, 0).In(s.zone)
}

// wholeSecond rounds up, so that nothing fires early.
func wholeSecond(t time.Time) time.Time { return t.Add(time.Second - 1).Truncate(time.Second) }

var (
	spanPart = lazy.Regexp(`^(\d+(?:\.\d+)?) ?([a-z]+) ?(?:and )?`)
	oneOf    = lazy.Regexp(`^an? `)
)

// spanOf reads a length of time such as 1h30m or 2 days, as seconds.
func spanOf(text string) (seconds float64, ok bool) {
	text, negative := strings.CutPrefix(text, "-")
	var total float64
	for first := true; first || text != ""; first = false {
		part := spanPart().FindStringSubmatch(text)
		if part == nil || unitOf(part[2]) == 0 {
			return 0, false
		}
		count, _ := strconv.ParseFloat(part[1], 64)
		total += count * float64(unitOf(part[2]))
		text = text[len(part[0]):]
	}
	if negative {
		total = -total
	}
	// Round to the millisecond, since 1.1h is not exact in binary.
	return math.Round(total/float64(time.Millisecond)) / 1000, true
}

func unitOf(word string) time.Duration {
	if word == "ms" {
		return time.Millisecond
	}
	if len(word) > 2 {
		word = strings.TrimSuffix(word, "s")
	}
	switch word {
	case "s", "sec", "second":
		return time.Second
	case "m", "min", "minute":
		return time.Minute
	case "h", "hr", "hour":
		return time.Hour
	case "d", "day":
		return 24 * time.Hour
	case "w", "week":
		return 7 * 24 * time.Hour
	}
	return 0
}
