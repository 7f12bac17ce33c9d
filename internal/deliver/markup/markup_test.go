package markup

import (
	"encoding/xml"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"

	"github.com/drover-fleet/drover/internal/testenv"
)

func documentOf(source string) *Document {
	var d Document
	d.AddMarkdown(source)
	return &d
}

func joined(messages []string, _ bool) string { return strings.Join(messages, "\f") }

func TestMarkdownBecomesEachServicesOwnMarkup(t *testing.T) {
	for _, c := range []struct{ source, slack, telegram, discord string }{
		{
			"## Week\n\n**Sales** rose: see [the list](https://example.com/a?b=1&c=2).",
			"*Week*\n\n*Sales* rose: see <https://example.com/a?b=1&amp;c=2|the list>.",
			"<b>Week</b>\n\n<b>Sales</b> rose: see <a href=\"https://example.com/a?b=1&amp;c=2\">the list</a>.",
			"## Week\n\n**Sales** rose: see [the list](https://example.com/a?b=1&c=2).",
		},
		{
			"#### *a* **b**\n- ~~x~~\n  - `y<z`\n\n3. c\n7. d\n+ e",
			"*_a_* *b*\n• ~x~\n   • `y&lt;z`\n\n3. c\n7. d\n+ e",
			"<b><i>a</i></b><b> b</b>\n• <s>x</s>\n   • <code>y&lt;z</code>\n\n3. c\n7. d\n+ e",
			"***a*** **b**\n• ~~x~~\n   • `y<z`\n\n3. c\n7. d\n+ e",
		},
		{
			"> a\n>\n> b\n\n```sh\nrm *.a *.b <in\n```",
			"> a\n> \n> b\n\n```\nrm *.a *.b &lt;in\n```",
			"<blockquote>a\n\nb</blockquote>\n\n<pre>rm *.a *.b &lt;in</pre>",
			"> a\n> \n> b\n\n```\nrm *.a *.b <in\n```",
		},
		{
			"| Name | N |\n|---|--:|\n| **羊** | 100 |\n| [a](http://b.c) | 2 |",
			"```\nName              N\n羊              100\na (http://b.c)    2\n```",
			"<pre>Name              N\n羊              100\na (http://b.c)    2</pre>",
			"```\nName              N\n羊              100\na (http://b.c)    2\n```",
		},
		{
			"**a**b ![](https://x.y/i.png)",
			"*a*\u200bb <https://x.y/i.png|https://x.y/i.png>",
			"<b>a</b>b <a href=\"https://x.y/i.png\">https://x.y/i.png</a>",
			"**a**\u200bb https://x.y/i.png",
		},
		{
			"**!** __init__.py 2*3*4 run_a_b 5~6 7~8 https://x.yz/@me/_a_ <b>\n\n[ERROR]: gone",
			"*!* `__init__.py` 2*3*4 run_a_b 5~6 7~8 https://x.yz/@me/_a_ &lt;b&gt;\n\n[ERROR]: gone",
			"<b>!</b> __init__.py 2*3*4 run_a_b 5~6 7~8 https://x.yz/@me/_a_ &lt;b&gt;\n\n[ERROR]: gone",
			"**!** \\_\\_init\\_\\_.py 2\\*3\\*4 run_a_b 5~6 7~8 https://x.yz/@me/_a_ <b>\n\n[ERROR]: gone",
		},
		{
			"[a](!channel) [b](tg://user?id=1) &lt;!here&gt; @**bob** &#64;eve [c](http://x.y/|a>\"b)",
			"a (!channel) b (tg://user?id=1) &lt;!here&gt; @*bob* @eve <http://x.y/%7Ca%3E\"b|c>",
			"a (!channel) b (tg://user?id=1) &lt;!here&gt; @\u2060<b>bob</b> @\u2060eve <a href=\"http://x.y/|a&gt;%22b\">c</a>",
			"a (!channel) b (tg://user?id=1) <!here> @**bob** @eve [c](http://x.y/%7Ca%3E\"b)",
		},
		{"a < b\n   \\\\host\\share", "a &lt; b\n   \\\\host\\share", "a < b\n   \\\\host\\share", "a < b\n   \\\\\\\\host\\\\share"},
	} {
		d := documentOf(c.source)
		got, want := []string{joined(d.Slack(9)), joined(d.Telegram(9)), joined(d.Discord(9))}, []string{c.slack, c.telegram, c.discord}
		for i := range got {
			if got[i] != want[i] {
				t.Errorf("%q\n got %q\nwant %q", c.source, got[i], want[i])
			}
		}
	}
}

func TestMailLoadsNothingAndRunsNothing(t *testing.T) {
	got := documentOf("# Hi <script>\n![x](https://a.b/c.png) [y](javascript:alert(1))").HTML()
	if want := "<b>Hi &lt;script&gt;</b><br>\n<a href=\"https://a.b/c.png\">x</a> y (javascript:alert(1))<br>"; got != want {
		t.Errorf("got %q", got)
	}
}

func TestACodeBlockThatIsSplitIsClosedInEachMessage(t *testing.T) {
	messages, whole := documentOf("````\n" + strings.Repeat("a ``` b\n", 1000) + "````").Discord(40)
	for _, message := range messages {
		if strings.Count(message, "```") != 2 || !strings.HasPrefix(message, "```\na ") || !strings.HasSuffix(message, " b\n```") {
			t.Errorf("got %q", message)
		}
	}
	if lines := strings.Count(strings.Join(messages, ""), " b\n"); !whole || len(messages) < 2 || lines != 1000 {
		t.Errorf("got %d lines in %d messages", lines, len(messages))
	}
}

func TestAnEndlessTextIsCut(t *testing.T) {
	if messages, whole := documentOf(strings.Repeat("word ", 5000)).Slack(3); len(messages) != 3 || whole || !strings.HasSuffix(messages[0], "word ") {
		t.Errorf("got %d messages, and whole is %t", len(messages), whole)
	}
}

func TestWhatFollowsTooManyMarksIsSentAsItIs(t *testing.T) {
	stuck := strings.Repeat("[a](", 40_000)
	if got := documentOf("**Start**\n" + stuck).HTML(); got != "<b>Start</b><br>\n"+stuck+"<br>" {
		t.Errorf("got %.100q", got)
	}
}

// readHTML returns what Telegram would show, all of it and that outside code.
func readHTML(t *rapid.T, message string) (shown, outsideCode string) {
	decoder, inCode := xml.NewDecoder(strings.NewReader("<m>"+message+"</m>")), false
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return shown, outsideCode
		} else if err != nil {
			t.Fatalf("%v in %q", err, message)
		}
		switch token := token.(type) {
		case xml.StartElement:
			name := token.Name.Local
			inCode = name == "code" || name == "pre"
			known := slices.Contains([]string{"m", "b", "i", "s", "a", "code", "pre", "blockquote"}, name)
			if !known || name == "a" && !strings.HasPrefix(token.Attr[0].Value, "http") {
				t.Fatalf("the tag %v is in %q", token, message)
			}
		case xml.EndElement:
			inCode = false
			outsideCode += map[string]string{"code": " ", "pre": " "}[token.Name.Local]
		case xml.CharData:
			shown += string(token)
			if !inCode {
				outsideCode += string(token)
			}
		}
	}
}

func TestAnyTextFitsPingsNoOneAndLosesNothing(t *testing.T) {
	pieces := []string{
		"word", " ", "\n", "\n\n", "**", "*", "_", "~~", "`", "```", "\n# ", "\n> ", "\n- ", "\n    ", "|", "\n|-|-|\n", "\\", "[", "](", ")", "&", "<", ">",
		"<!channel>", "<@U1>", "@", "@name", "&lt;", "&#10;", "<b>", "</pre>", "[a](http://b.c/?d&e) ", "[a](!here)", "[a](tg://user?id=1)", "🐑", "é",
		strings.Repeat("long ", 500), strings.Repeat("&", 900), strings.Repeat("🐑", 1100), strings.Repeat("**b** ", 150),
		"[a](http://b.c/" + strings.Repeat("(&)", 190) + ") ",
	}
	slackLink, ping := regexp.MustCompile(`(?m)<http://[^<>|]+\|[^<>]*>|^> `), regexp.MustCompile(`(^|[^\w/@.-])@\w`)
	bare := func(text string) string {
		return strings.Join(strings.Fields(strings.ReplaceAll(text, wordJoiner, "")), "")
	}
	testenv.Property(t, func(t *rapid.T) {
		d := documentOf("**start** " + strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 40).Draw(t, "pieces"), ""))
		if d.IsPlain() {
			return
		}
		split := func(write func(int) ([]string, bool), limit int) []string {
			messages, whole := write(1000)
			for _, message := range messages {
				if length := len(utf16.Encode([]rune(message))); length > limit || strings.TrimSpace(message) == "" || !whole {
					t.Fatalf("a message of %d: %q", length, message)
				}
			}
			return messages
		}
		split(d.Discord, discordLimit)
		for _, message := range split(d.Slack, slackLimit) {
			if strings.ContainsAny(slackLink.ReplaceAllString(message, ""), "<>") {
				t.Fatalf("Slack would act on %q", message)
			}
		}
		var got, want string
		for _, message := range split(d.Telegram, telegramLimit) {
			shown, outsideCode := readHTML(t, message)
			if ping.MatchString(outsideCode) {
				t.Fatalf("Telegram would ping for %q", message)
			}
			got += shown
		}
		for _, l := range d.lines {
			want += l.text()
		}
		if bare(got) != bare(want) {
			t.Fatalf("Telegram shows %q for %q", got, want)
		}
	})
}
