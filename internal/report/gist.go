package report

import (
	"strings"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

// incidental finds dates, times of day, durations, and words with a digit, which may be ids.
var incidental = lazy.Regexp(`\d{4}-\d\d-\d\d(T[\d:.]+Z?)?|\d+:\d\d+(:\d\d)?([.,]\d+)?|\b(\d+(\.\d+)? ?(ns|µs|ms|seconds?|s|m|h))+\b|[\w-]*\d[\w-]*`)

// Gist returns an error without what differs each time that the same thing goes wrong. Short
// numbers stay, such as an exit code or an HTTP status, and so do names like db2.
func Gist(text string) string {
	const shortestNumber, shortestID = 4, 12
	return incidental().ReplaceAllStringFunc(text, func(found string) string {
		digits := 0
		for _, r := range found {
			if r >= '0' && r <= '9' {
				digits++
			}
		}
		isMeasure := found[0] >= '0' && found[0] <= '9' && digits < len(found)
		if isMeasure || digits >= shortestNumber || len(found) >= shortestID && !strings.Contains(found, "-") {
			return "#"
		}
		return found
	})
}
