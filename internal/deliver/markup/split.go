package markup

import (
	"sort"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// A dialect is one service's markup.
type dialect struct {
	// limit is the length of the longest message, in UTF-16 units.
	limit int
	// line writes one line, and leaves no style open.
	line func(line) string
	// wrap, if set, marks lines that were written as one block.
	wrap func(block, string) string
	// extra, if set, is what a written line counts for beyond its length.
	extra func(written string) int
}

// blockRoom is the most that wrap adds.
const blockRoom = len("<blockquote></blockquote>")

func (d dialect) width(l line) int {
	written := d.line(l)
	width := 0
	for _, r := range written {
		width += utf16.RuneLen(r)
	}
	if d.extra != nil {
		width += d.extra(written)
	}
	return width
}

func (d dialect) write(lines []line) string {
	var blocks []string
	for len(lines) > 0 {
		kind := lines[0].block
		var written []string
		for len(lines) > 0 && lines[0].block == kind {
			written, lines = append(written, d.line(lines[0])), lines[1:]
		}
		text := strings.Join(written, "\n")
		if d.wrap != nil && kind != prose {
			text = d.wrap(kind, text)
		}
		blocks = append(blocks, text)
	}
	return strings.Join(blocks, "\n")
}

// split returns up to most messages, and whether that is all. It cuts between lines, or else after
// a word, and always before the markup is written. None is blank, since the services refuse that.
func (d dialect) split(lines []line, most int) (messages []string, whole bool) {
	var filling []line
	var used int
	var hasText bool
	send := func() {
		if hasText {
			messages = append(messages, d.write(filling))
		}
		filling, used, hasText = nil, 0, false
	}
	for _, l := range lines {
		for len(messages) <= most {
			cost := min(len(filling), len("\n"))
			if l.block != prose && (len(filling) == 0 || filling[len(filling)-1].block != l.block) {
				cost += blockRoom
			}
			head, tail := d.fit(l, d.limit-used-cost)
			cost += d.width(head)
			isCut := tail.spans != nil
			// A line that the next message might hold whole is cut only to spare this one from being short.
			if len(filling) > 0 && (used+cost > d.limit || isCut && (used > d.limit/2 || head.text() == "")) {
				send()
				continue
			}
			filling, used = append(filling, head), used+cost
			hasText = hasText || strings.TrimSpace(head.text()) != ""
			if !isCut {
				break
			}
			l = tail
			send()
		}
	}
	send()
	return messages[:min(len(messages), most)], len(messages) <= most
}

// fit returns as much of a line as has room, and the rest, whose spans are nil if there is none.
func (d dialect) fit(l line, room int) (head, tail line) {
	text := l.text()
	// No character has more than three bytes for each of its UTF-16 units.
	longest := min(len(text), 3*d.limit)
	if text == "" || longest == len(text) && d.width(l) <= room {
		return l, line{}
	}
	startOfRune := func(n int) int {
		for n > 0 && !utf8.RuneStart(text[n]) {
			n--
		}
		return n
	}
	fits := func(n int) bool {
		head, _ := l.cut(startOfRune(n))
		return d.width(head) <= room
	}
	end := startOfRune(max(0, sort.Search(longest, func(n int) bool { return !fits(n) })-1))
	if space := strings.LastIndexByte(text[:end], ' '); space >= end/2 && fits(space+1) {
		end = space + 1
	}
	return l.cut(end)
}
