package markup

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func spell(tokens []Token) string {
	var out strings.Builder
	for _, t := range tokens {
		switch {
		case t.Open != "":
			out.WriteString(strings.TrimSpace(t.Open+" "+t.Link+t.Align) + "{")
		case t.Close:
			out.WriteString("}")
		}
		out.WriteString(t.Text)
	}
	return out.String()
}

func TestMarkdownBecomesElementsAndText(t *testing.T) {
	for source, want := range map[string]string{
		"# Done\r\n\r\nAll **three** pass.\r\nSee `a_b &amp;`": "h1{Done}p{All strong{three} pass.\nSee code{a_b &amp;}}",
		"- a\n  - b":                            "ul{li{aul{li{b}}}}",
		"```go\nx := <-c\n```":                  "pre{x := <-c}",
		"| a | b |\n|--|--:|\n| 1 | 2 |":        "table{tr{th{a}th right{b}}tr{td{1}td right{2}}}",
		"<script>alert(1)</script> &lt; \\*":    "p{<script>alert(1)</script> < *}",
		"[a](https://example.com/x)":            "p{a https://example.com/x{a}}",
		"[a](javascript:alert(1)) [b](/signin)": "p{a (javascript:alert(1)) b (/signin)}",
		"[a](java&#115;cript:x) <data:x>":       "p{a (javascript:x) data:x}",
		"![chart](https://example.com/c.png)":   "p{a https://example.com/c.png{chart}}",
	} {
		if got := spell(Tokens(source)); got != want {
			t.Errorf("%q gave %q, want %q", source, got, want)
		}
	}
}

func TestAnyMarkdownGivesBalancedElementsAndOnlyWebLinks(t *testing.T) {
	pieces := []string{"> ", "- ", "1. ", "\n", "\n\n", "[", "](", ")", "![", "**", "`", "```", "|", "|-|", "<", ">", "a", "javascript:", "https://a.b/", strings.Repeat(">", 40)}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var source strings.Builder
		for range random.IntN(30) {
			source.WriteString(pieces[random.IntN(len(pieces))])
		}
		depth := 0
		for _, token := range Tokens(source.String()) {
			if token.Open != "" {
				depth++
			} else if token.Close {
				depth--
			}
			if depth < 0 || depth > deepestElement || token.Open == "a" && !strings.HasPrefix(token.Link, "https://") {
				t.Fatalf("%q gave %+v at the depth %d", source.String(), token, depth)
			}
		}
		if depth != 0 {
			t.Fatalf("%q leaves %d elements open", source.String(), depth)
		}
	}
}

func TestMarkdownThatWouldTakeLongStaysText(t *testing.T) {
	n := strings.Repeat
	for _, source := range []string{
		n("|a", 4000) + "\n" + n("|-", 4000) + "\n" + n("a\n", 1000) + "a", n("[a](", 15000), n("*a_ ", 15000) + "a", n("- ", 30000) + "a", n(">", 30000),
	} {
		if got := spell(Tokens(source)); got != "p{"+source+"}" {
			t.Errorf("%.20q gave %.40q", source, got)
		}
	}
	if ordinary := n("# A\n\n- **b** `c_d`\n\n| e | f |\n|---|---|\n"+n("| 1 | 2 |\n", 50)+"\n", 100); isIntricate([]byte(ordinary)) {
		t.Error("a long report counts as intricate")
	}
}
