// Package markup writes a text, of which some is Markdown, in the markup of a chat
// service or of e-mail, and splits it into messages that each stand on their own.
// For the dashboard, it turns such a text into tokens.
//
// The text is parsed and written anew, so nothing in it reaches a service as that
// service's own syntax. A mention or an HTML tag is shown as it was written, and
// only a web or mail address becomes a link.
package markup

import (
	"slices"
	"strings"
)

// A Document is lines of styled text. Its zero value is empty.
type Document struct{ lines []line }

// block says what kind of lines belong together.
type block int

const (
	prose block = iota
	quoted
	// fenced lines are shown in a fixed width, and have no styles.
	fenced
)

type line struct {
	spans []span
	block block
	// heading is its level, or 0.
	heading int
}

type span struct {
	text string
	style
}

type style struct {
	bold, italic, struck, code bool
	link                       string
}

// EndParagraph adds an empty line, unless the document is empty.
func (d *Document) EndParagraph() {
	if len(d.lines) > 0 {
		d.lines = append(d.lines, line{})
	}
}

// AddPlain adds lines that are shown exactly as they are.
func (d *Document) AddPlain(text string) {
	for _, text := range strings.Split(text, "\n") {
		d.lines = append(d.lines, line{spans: []span{{text: text}}})
	}
}

// AddMarkdown adds lines of Markdown. A line break in it stays one.
func (d *Document) AddMarkdown(source string) {
	if end := parsable(source); end < len(source) {
		lines, _ := parse(source[:end])
		d.lines = append(d.lines, lines...)
		d.AddPlain(source[end:])
		return
	}
	lines, marked := parse(source)
	if !marked {
		// Parsing would only cost such a text its indentation and its backslashes.
		d.AddPlain(source)
		return
	}
	d.lines = append(d.lines, lines...)
}

// FirstLine returns the first line of a Markdown text that shows anything, without its markup.
// If there is none, it returns the first line as it was written.
func FirstLine(source string) string {
	var d Document
	d.AddMarkdown(source)
	for _, l := range d.lines {
		if text := strings.TrimSpace(l.text()); text != "" {
			return text
		}
	}
	written, _, _ := strings.Cut(source, "\n")
	return written
}

// parsable returns where the lines end that are read as Markdown. The parser's time grows with the square
// of a paragraph's marks, and a model that is stuck can write any number.
func parsable(source string) (end int) {
	const mostBytes, mostMarks = 200_000, 6000
	marks := 0
	for text := range strings.Lines(source) {
		for _, mark := range []string{"[", "*", "_", "~"} {
			marks += strings.Count(text, mark)
		}
		if marks > mostMarks || end+len(text) > mostBytes {
			break
		}
		end += len(text)
	}
	return end
}

// IsPlain reports whether the document has nothing that needs markup.
func (d *Document) IsPlain() bool {
	return !slices.ContainsFunc(d.lines, func(l line) bool {
		return l.block != prose || l.heading > 0 || slices.ContainsFunc(l.spans, func(s span) bool { return s.style != style{} })
	})
}

func (l line) text() string {
	var text strings.Builder
	for _, s := range l.spans {
		text.WriteString(s.text)
	}
	return text.String()
}

// add joins text to the last span if that has the same style, so that a mention or an address is never in two.
func (l *line) add(text string, s style) {
	switch last := len(l.spans) - 1; {
	case text == "":
	case last >= 0 && l.spans[last].style == s:
		l.spans[last].text += text
	default:
		l.spans = append(l.spans, span{text, s})
	}
}

// cut returns the line's first n bytes of text, and the rest.
func (l line) cut(n int) (head, tail line) {
	head, tail = l, l
	for i, s := range l.spans {
		if n < len(s.text) {
			head.spans = slices.Concat(l.spans[:i], []span{{s.text[:n], s.style}})
			tail.spans = slices.Concat([]span{{s.text[n:], s.style}}, l.spans[i+1:])
			return head, tail
		}
		n -= len(s.text)
	}
	tail.spans = nil
	return head, tail
}
