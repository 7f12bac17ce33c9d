// Package duration reads a length of time as users write it.
package duration

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

// Forms says what Parse accepts.
const Forms = "a duration such as 90s, 1h30m or 7d, or a number of seconds"

var partPattern = lazy.Regexp(`^(\d+(?:\.\d*)?|\.\d+)\s*([a-zµ]*)\s*`)

// Parse reads a length of time: 90s, 1h30m, 7d, or bare seconds.
func Parse(text string) (time.Duration, error) {
	bad := errors.New("it accepts " + Forms)
	rest := strings.ToLower(strings.TrimSpace(text))
	var total time.Duration
	for first := true; first || rest != ""; first = false {
		part := partPattern().FindStringSubmatch(rest)
		if part == nil {
			return 0, bad
		}
		rest = rest[len(part[0]):]
		unit := unitOf(part[2])
		if part[2] == "" && first && rest == "" {
			unit = time.Second
		}
		count, err := strconv.ParseFloat(part[1], 64)
		length := math.Round(count * float64(unit))
		if err != nil || unit == 0 || length+float64(total) >= math.MaxInt64 {
			return 0, bad
		}
		total += time.Duration(length)
	}
	return total, nil
}

func unitOf(word string) time.Duration {
	switch word {
	case "ns":
		return time.Nanosecond
	case "us", "µs":
		return time.Microsecond
	case "ms":
		return time.Millisecond
	case "s", "sec", "secs", "second", "seconds":
		return time.Second
	case "m", "min", "mins", "minute", "minutes":
		return time.Minute
	case "h", "hr", "hrs", "hour", "hours":
		return time.Hour
	case "d", "day", "days":
		return 24 * time.Hour
	case "w", "week", "weeks":
		return 7 * 24 * time.Hour
	}
	return 0
}
