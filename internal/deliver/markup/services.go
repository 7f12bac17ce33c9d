package markup

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

// These are the longest messages that the services take.
const slackLimit, discordLimit, telegramLimit = 4000, 2000, 4096

const (
	// Both are invisible. The first parts two words, and the second does not.
	zeroWidthSpace, wordJoiner = "\u200b", "\u2060"
	// A bare address is left as it is, or it would lead elsewhere.
	bareAddress = `https?://[^\s<>` + "`" + `]+`
)

// Slack returns up to most messages in mrkdwn, and whether that is all. Those of a plain document
// must be sent with mrkdwn off. Slack's Markdown block is no choice, since a webhook refuses it.
func (d *Document) Slack(most int) (messages []string, whole bool) {
	if d.IsPlain() {
		return dialect{limit: slackLimit, line: func(l line) string { return angleEscaper.Replace(l.text()) }}.split(d.lines, most)
	}
	return dialect{limit: slackLimit, line: slackLine, wrap: fence}.split(d.lines, most)
}

// Discord is like Slack, for Discord's Markdown. That has no way to escape a mention, so the request must forbid them.
func (d *Document) Discord(most int) (messages []string, whole bool) {
	return dialect{limit: discordLimit, line: discordLine, wrap: fence}.split(d.lines, most)
}

// Telegram is like Slack, for Telegram's HTML. The messages of a plain document are bare text.
func (d *Document) Telegram(most int) (messages []string, whole bool) {
	if d.IsPlain() {
		return dialect{limit: telegramLimit, line: func(l line) string { return withoutMentions(l.text()) }}.split(d.lines, most)
	}
	// Telegram drops a message's styles and links after the first hundred.
	perTag := func(written string) int { return strings.Count(written, "</") * telegramLimit / 100 }
	write := func(l line) string { return htmlLine(l, withoutMentions) }
	return dialect{limit: telegramLimit, line: write, wrap: htmlBlock, extra: perTag}.split(d.lines, most)
}

// HTML returns the body of an e-mail. It loads nothing, since an image is only a link.
func (d *Document) HTML() string {
	write := func(l line) string {
		written := htmlLine(l, func(text string) string { return text })
		if l.block == fenced {
			return written
		}
		text := strings.TrimLeft(written, " ")
		return strings.Repeat("&nbsp;", len(written)-len(text)) + text + "<br>"
	}
	return dialect{line: write, wrap: htmlBlock}.write(d.lines)
}

var (
	// Slack pings only for what stands between < and >.
	angleEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	// These would end a link's address early.
	addressEscaper = strings.NewReplacer("|", "%7C", "<", "%3C", ">", "%3E", "(", "%28", ")", "%29", "`", "%60", `\`, "%5C")
	// Neither Slack nor Discord has a sure way to escape a backtick in code, so it gives way to a letter that looks the same.
	backtickReplacer = strings.NewReplacer("`", "\u02cb")
)

func fence(kind block, text string) string {
	if kind == fenced {
		return "```\n" + text + "\n```"
	}
	return text
}

// fencedLine keeps a line from closing its fence.
func fencedLine(l line) string {
	text := l.text()
	if strings.Contains(text, "```") {
		return strings.ReplaceAll(text, "`", "`"+zeroWidthSpace)
	}
	return text
}

// marks are what a dialect puts on both sides of a style.
type marks struct{ bold, italic, struck string }

// of returns a style's marks, the innermost first.
func (m marks) of(s style) (marks []string) {
	if s.struck {
		marks = append(marks, m.struck)
	}
	if s.italic {
		marks = append(marks, m.italic)
	}
	if s.bold {
		marks = append(marks, m.bold)
	}
	return marks
}

// writeSpans writes each span with its own marks. write gives a span's escaped text, as code or as a link if it is one.
func (m marks) writeSpans(spans []span, write func(span) string) string {
	var out strings.Builder
	// A mark counts only with no space on its inner side, and no letter or other mark on its outer side.
	touches := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("*_~`", r) }
	afterMark := false
	for _, s := range spans {
		core := strings.TrimSpace(s.text)
		if core == "" {
			out.WriteString(s.text)
			afterMark = afterMark && s.text == ""
			continue
		}
		before, after, _ := strings.Cut(s.text, core)
		written := write(span{core, s.style})
		for _, mark := range m.of(s.style) {
			written = mark + written + mark
		}
		isMarked := s.bold || s.italic || s.struck || s.code
		last, _ := utf8.DecodeLastRuneInString(out.String())
		first, _ := utf8.DecodeRuneInString(written)
		if before == "" && (isMarked || afterMark) && touches(last) && touches(first) {
			before = zeroWidthSpace
		}
		out.WriteString(before + written + after)
		afterMark = isMarked
	}
	return out.String()
}

// boldIfHeading is for the services that have no headings.
func boldIfHeading(l line) []span {
	if l.heading == 0 {
		return l.spans
	}
	var bold line
	for _, s := range l.spans {
		s.bold = true
		bold.add(s.text, s.style)
	}
	return bold.spans
}

// slackStyled finds words that Slack would take for a style of its own.
var slackStyled = lazy.Regexp(bareAddress + `|(\B\*[^\s*].*?\*\B|\b_[^\s].*?_\b|\B~[^\s~].*?~\B)\S*`)

func slackLine(l line) string {
	if l.block == fenced {
		return angleEscaper.Replace(fencedLine(l))
	}
	written := marks{"*", "_", "~"}.writeSpans(boldIfHeading(l), func(s span) string {
		text := angleEscaper.Replace(backtickReplacer.Replace(s.text))
		switch {
		case s.link != "":
			return "<" + angleEscaper.Replace(addressEscaper.Replace(s.link)) + "|" + text + ">"
		case s.code:
			return "`" + text + "`"
		}
		// Slack cannot escape its marks, but shows them in code.
		return slackStyled().ReplaceAllStringFunc(text, func(found string) string {
			if strings.HasPrefix(found, "http") {
				return found
			}
			return "`" + found + "`"
		})
	})
	if l.block == quoted {
		return "> " + written
	}
	return written
}

var (
	// A lone underscore within a word, as in a run's id, means nothing to Discord.
	discordSyntax    = lazy.Regexp(bareAddress + "|[[:alnum:]]+(_[[:alnum:]]+)+|[*_`\\\\]|~~+|\\|\\|+|\\]\\(")
	discordLineStart = lazy.Regexp(`^(\s*)(#{1,3} |-# |>)`)
)

func discordLine(l line) string {
	if l.block == fenced {
		return fencedLine(l)
	}
	const smallestHeading = 3
	spans, start := boldIfHeading(l), ""
	if l.heading > 0 && l.heading <= smallestHeading {
		spans, start = l.spans, strings.Repeat("#", l.heading)+" "
	}
	if l.block == quoted {
		start = "> " + start
	}
	written := marks{"**", "*", "~~"}.writeSpans(spans, func(s span) string {
		text := "`" + backtickReplacer.Replace(s.text) + "`"
		if !s.code {
			text = discordSyntax().ReplaceAllStringFunc(s.text, escapeForDiscord)
		}
		// Discord shows the markup itself for a link whose label is an address.
		if s.link != "" && s.link != s.text {
			return "[" + strings.NewReplacer("[", "(", "]", ")").Replace(text) + "](" + addressEscaper.Replace(s.link) + ")"
		}
		return text
	})
	return start + discordLineStart().ReplaceAllString(written, `$1\$2`)
}

func escapeForDiscord(found string) string {
	if first := rune(found[0]); unicode.IsLetter(first) || unicode.IsDigit(first) {
		return found
	}
	return `\` + strings.Join(strings.Split(found, ""), `\`)
}

// Telegram pings for any @name outside code and web addresses, even if the name has another style, and has no switch against it.
var mention = lazy.Regexp(`\bhttps?://([a-z0-9-]+\.)+[a-z]{2,}/[\w./@-]*|\B@(\b|$)`)

func withoutMentions(text string) string {
	return mention().ReplaceAllStringFunc(text, func(found string) string {
		if found == "@" {
			return found + wordJoiner
		}
		return found
	})
}

// htmlLine uses only the tags that Telegram knows. prepare is given the text that is not code.
func htmlLine(l line, prepare func(string) string) string {
	if l.block == fenced {
		return angleEscaper.Replace(l.text())
	}
	var out strings.Builder
	for _, s := range boldIfHeading(l) {
		if s.text == "" {
			continue
		}
		written := angleEscaper.Replace(prepare(s.text))
		if s.link != "" {
			written = `<a href="` + angleEscaper.Replace(strings.ReplaceAll(s.link, `"`, "%22")) + `">` + written + "</a>"
		} else if s.code {
			// Telegram allows code within no other style.
			out.WriteString("<code>" + angleEscaper.Replace(s.text) + "</code>")
			continue
		}
		for _, tag := range (marks{"b", "i", "s"}).of(s.style) {
			written = "<" + tag + ">" + written + "</" + tag + ">"
		}
		out.WriteString(written)
	}
	return out.String()
}

func htmlBlock(kind block, text string) string {
	if kind == fenced {
		return "<pre>" + text + "</pre>"
	}
	return "<blockquote>" + text + "</blockquote>"
}
