package redact

import (
	"slices"
	"strings"
)

// A shape that accepts the start of a token must accept the whole token too.
// Otherwise masking its end would expose a new secret to a second pass.

func shapeRules() []rule {
	rules := []rule{
		{prefix: "eyJ", match: matchJWT},
		{prefix: "://", match: matchURLPassword},
		{prefix: ":AA", match: matchTelegramToken},
		{prefix: keyBlockBegin, match: matchKeyBlock},
	}
	for _, vendor := range []struct {
		body     *charset
		shortest int
		prefixes string
	}{
		{base64URL, 20, "sk-"}, // OpenAI, Anthropic, OpenRouter, DeepSeek and others
		{base64URL, 20, "github_pat_ glpat- gldt- glrt- glptt- dckr_pat_ GOCSPX- nvapi- tvly- bb_live_ pcsk_ lsv2_ tskey- ATATT"},
		{base64URL, 10, "xoxa- xoxb- xoxe- xoxp- xoxr- xoxs- xapp-"},
		{base64URL, 30, "AIza pypi-"},
		{dotted, 30, "ya29. hvs. dp.pt. dp.st."},
		{dotted, 60, "SG."},
		{base32, 16, "AKIA ASIA"},
		{alphanumeric, 16, "ghp_ gho_ ghu_ ghs_ ghr_ sk_live_ sk_test_ rk_live_ rk_test_ whsec_"},
		{alphanumeric, 30, "drover_ hf_ r8_ npm_ gsk_ xai- pplx- csk- fc- sk_ dtn_ dop_v1_ doo_v1_ shpat_ shpss_ lin_api_ ntn_ sbp_ vcp_ AGE-SECRET-KEY-"},
	} {
		for prefix := range strings.FieldsSeq(vendor.prefixes) {
			rules = append(rules, rule{prefix: prefix, match: func(before, text string) span {
				if n := keyLength(text[len(prefix):], vendor.body, vendor.shortest); n > 0 && startsWord(before) {
					return span{0, len(prefix) + n}
				}
				return span{}
			}})
		}
	}
	for _, name := range []string{"Authorization", "Api-Key", "API-Key", "Auth-Token", "Private-Token", "Bearer"} {
		for _, spelling := range []string{name, strings.ToLower(name), strings.ToUpper(name)} {
			rules = append(rules, rule{prefix: spelling, match: func(_, text string) span { return matchHeader(text, len(name)) }})
		}
	}
	return rules
}

// keyLength returns the length of the key that text starts with, or 0. Words
// joined by dashes, as in a CSS class or a file's name, are not a key.
func keyLength(text string, body *charset, shortest int) int {
	sample := head(text, 128)
	sample = sample[:body.run(sample)]
	if len(sample) < shortest {
		return 0
	}
	var stretch, longest, numerals, upper, lower int
	for _, c := range []byte(sample) {
		switch {
		case digits[c]:
			numerals++
		case capitals[c]:
			upper++
		case letters[c]:
			lower++
		default:
			stretch = -1
		}
		stretch++
		longest = max(longest, stretch)
	}
	if longest >= 16 || numerals >= 9 || numerals > 0 && upper > 2 && lower > 2 {
		return body.run(text)
	}
	return 0
}

// matchHeader finds the credential after a header's name, or a bare "Bearer".
func matchHeader(text string, nameLen int) span {
	gap := separators.run(head(text[nameLen:], 8))
	if gap == 0 {
		return span{}
	}
	at := nameLen + gap
	scheme := head(text[at:], letters.run(head(text[at:], 8)))
	if !strings.HasPrefix(text[at+len(scheme):], " ") {
		scheme = ""
	}
	switch strings.ToLower(scheme) {
	case "basic":
		at += len(scheme) + 1
		// Base64 has capitals inside it, and a word of prose does not.
		if n := base64.run(text[at:]); n >= 8 && strings.ToLower(text[at+1:at+n]) != text[at+1:at+n] && strings.ToUpper(text[at:at+n]) != text[at:at+n] {
			return span{at, at + n}
		}
		return span{}
	case "bearer", "token", "bot", "apikey", "key":
		at += len(scheme) + 1
		if sample := head(text[at:], headerToken.run(head(text[at:], 128))); len(sample) >= 8 && strings.ContainsAny(sample, "0123456789") {
			return span{at, at + headerToken.run(text[at:])}
		}
		return span{at, at + keyLength(text[at:], headerToken, 16)}
	}
	// With no scheme the value may be a name in code, which seldom has many digits.
	sample := head(text[at:], headerToken.run(head(text[at:], 128)))
	if numerals := len(sample) - len(strings.Map(dropDigit, sample)); numerals < 3 {
		return span{}
	}
	return span{at, at + keyLength(text[at:], headerToken, 20)}
}

func dropDigit(r rune) rune {
	if '0' <= r && r <= '9' {
		return -1
	}
	return r
}

// matchJWT finds three dotted parts, of which the first is encoded JSON.
func matchJWT(before, text string) span {
	if !startsWord(before) {
		return span{}
	}
	header := alphanumeric.run(text)
	if header < 12 || !strings.HasPrefix(text[header:], ".") {
		return span{}
	}
	end := header + 1 + base64URL.run(text[header+1:])
	if !strings.HasPrefix(text[end:], ".") {
		return span{}
	}
	return span{0, end + 1 + base64URL.run(text[end+1:])}
}

// matchURLPassword finds the password of "://user:password@host".
func matchURLPassword(_, text string) span {
	text = head(text, 2048)
	colon := len("://") + urlUser.run(text[len("://"):])
	if !strings.HasPrefix(text[colon:], ":") {
		return span{}
	}
	rest := text[colon+1:]
	n := strings.LastIndexByte(rest[:urlPassword.run(rest)], '@')
	if n <= 0 || isTemplate(rest[:n]) {
		return span{}
	}
	return span{colon + 1, colon + 1 + n}
}

// isTemplate reports whether a URL's password only shows where one would go.
func isTemplate(password string) bool {
	return strings.IndexByte("${*", password[0]) >= 0 || strings.HasPrefix(password, "%(") ||
		slices.Contains([]string{"%s", "%v", "pass", "passwd", "password", "pwd", "xxxxx"}, strings.ToLower(password))
}

// matchTelegramToken finds what follows the bot's id, which is public.
func matchTelegramToken(before, text string) span {
	if len(before)-len(strings.TrimRight(before, "0123456789")) < 8 {
		return span{}
	}
	if n := keyLength(text[1:], base64URL, 30); n > 0 {
		return span{1, 1 + n}
	}
	return span{}
}
