package spelling

import (
	"html"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

// readings returns what a path may stand for, the most literal first.
func readings(name string) []string {
	bare := unwrap(name)
	all := []string{bare}
	trimmed := unwrap(strings.TrimSpace(name))
	for _, reading := range []string{trimmed, decode(trimmed), strings.ReplaceAll(trimmed, `\`, "/")} {
		if !slices.Contains(all, reading) && !strings.ContainsRune(reading, 0) {
			all = append(all, reading)
		}
	}
	return all
}

// unwrap takes off what is around a path: quotes, or the rest of a file: URL.
func unwrap(name string) string {
	for _, pair := range [][2]string{{`"`, `"`}, {"'", "'"}, {"`", "`"}, {"“", "”"}, {"‘", "’"}} {
		inner, opened := strings.CutPrefix(name, pair[0])
		inner, closed := strings.CutSuffix(inner, pair[1])
		if opened && closed && inner != "" && !strings.Contains(inner, pair[1]) {
			name = inner
		}
	}
	if scheme := fileScheme().FindString(name); scheme != "" {
		return decodePercents(name[len(scheme)-1:])
	}
	return name
}

var (
	fileScheme = lazy.Regexp(`(?i)^file:(//(localhost)?)?/`)
	percents   = lazy.Regexp(`%(0[1-9a-fA-F]|[1-9a-fA-F][0-9a-fA-F])`)
	// escapes are those of a shell, of JSON and Python, and the octal ones that git prints.
	escapes = lazy.Regexp(`\\(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|x[0-9a-fA-F]{2}|[0-3][0-7]{2}|[^0-9A-Za-z])`)
)

// decodePercents, unlike url.PathUnescape, goes on past a % that encodes nothing.
func decodePercents(name string) string {
	return percents().ReplaceAllStringFunc(name, func(code string) string {
		decoded, _ := url.PathUnescape(code) // The pattern matches only valid codes.
		return decoded
	})
}

func decode(name string) string {
	name = escapes().ReplaceAllStringFunc(name, func(escape string) string {
		if decoded, err := strconv.Unquote(`"` + escape + `"`); err == nil {
			return decoded
		}
		return escape[1:]
	})
	return html.UnescapeString(decodePercents(name))
}

// appearance returns the same text for names that a reader cannot tell apart.
func appearance(name string) string {
	return norm.NFC.String(strings.Map(func(r rune) rune {
		switch {
		case unicode.Is(unicode.Zs, r):
			return ' '
		case unicode.Is(unicode.Pd, r):
			return '-'
		case unicode.In(r, unicode.Cf, unicode.Variation_Selector):
			return -1
		case strings.ContainsRune("‘’‚‛ʼ′", r):
			return '\''
		case strings.ContainsRune("“”„‟″", r):
			return '"'
		}
		return r
	}, name))
}

// ambiguous matches the characters that another spelling may write differently.
var ambiguous = lazy.Regexp(`[^A-Za-z0-9._/]+`)

// glob matches every spelling of a name, and more. It has no character that
// means anything to a shell but the star.
func glob(name string) string { return ambiguous().ReplaceAllString(norm.NFC.String(name), "*") }
