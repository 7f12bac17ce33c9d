package deliver

import (
	"slices"
	"strings"
	"unicode"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

const (
	// dressing is what models put around the marker: emphasis, quotes, spaces, emoji and a full stop.
	dressing = `[*_~#"'“”‘’«»\\.!。\s\pZ\p{Cf}\p{So}\p{Mn}` + "`]*"
	// bracketed is the marker itself, which may be dressed inside its brackets too.
	bracketed = `[\[［【]+` + dressing + `(?i:SILENT|NO(?:\\?_| )REPLY)` + dressing + `[\]］】]+`
)

var (
	// Without brackets, only capitals make a dressed word a marker: a report may end with "No reply."
	markerLine = lazy.Regexp(`^(?:(?i:final answer|answer|response|reply|result|output)[*_]*:)?` + dressing + `(?:` + bracketed + `|SILENT|NO(?:\\?_| )REPLY)` + dressing + `$`)
	// A sentence that starts with the marker in quotes or as code is about it, and [Silent](…) is a link.
	startsWithMarker = lazy.Regexp(`^[*_#\\\s\pZ\p{Cf}\p{So}\p{Mn}]*` + bracketed + `(?:[^(]|$)`)
	endsWithMarker   = lazy.Regexp(`[.!。][\s*_]*\\?` + bracketed + `[*_.\s]*$`)
	// wrapping is a code fence with its language, or a tag that sets a style.
	wrapping = lazy.Regexp("```[a-z]*\n|</?(?:b|i|p|em|strong|code)>")
)

// IsSilent reports whether a result asks not to be sent: it is nothing but the marker, starts with that,
// has it as its first or last line, or ends with it after a full sentence.
func IsSilent(output string) bool {
	output = strings.TrimSpace(output)
	first, _, _ := strings.Cut(output, "\n")
	last := output[strings.LastIndexByte(output, '\n')+1:]
	words := []string{"SILENT", "NO_REPLY", "NO REPLY"}
	for _, line := range []string{strings.TrimSpace(first), strings.TrimSpace(last)} {
		isListItem := strings.HasPrefix(line, "* ")
		if slices.Contains(words, strings.ToUpper(line)) || !isListItem && markerLine().MatchString(strings.TrimLeft(line, "*_")) {
			return true
		}
	}
	return startsWithMarker().MatchString(first) || endsWithMarker().MatchString(last) || isOnlyTheMarker(output)
}

func isOnlyTheMarker(output string) bool {
	const longest = 100
	if len(output) > longest {
		return false
	}
	letters := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToUpper(r)
		}
		return -1
	}, wrapping().ReplaceAllString(output, ""))
	return letters == "SILENT" || letters == "NOREPLY"
}
