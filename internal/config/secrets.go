package config

import (
	"encoding/base64"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

const masked = "***"

var (
	// The password runs to the last @, as it does for net/url.
	urlPassword = lazy.Regexp(`(://[^:/@\s]*:)([^/\s]+)(@)`)
	urlSecret   = lazy.Regexp(`(?i)([?&][\w-]*(?:password|token|secret|key)=)([^&#\s]+)()`)
	secretName  = lazy.Regexp(`(?i)(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|(^|_)PASS|CREDENTIALS?|CREDS|AUTH|AUTHORIZATION|BEARER|DSN|WEBHOOK|COOKIE)($|[_-])`)
	authScheme  = lazy.Regexp(`(?i)^(Bearer|Basic|Token|Key) +`)
	proxyScheme = lazy.Regexp(`^\w+://`)
	randomRun   = lazy.Regexp(`[A-Za-z0-9]{20,}`)
)

// mask returns a value as it may be shown.
func (p place) mask(text string) string {
	if p.isSecret() {
		return masked
	}
	const keepEnds = "${1}" + masked + "${3}"
	return urlSecret().ReplaceAllString(urlPassword().ReplaceAllString(text, keepEnds), keepEnds)
}

// urlSecrets returns the passwords of the URLs in text, as written, decoded,
// and as an HTTP request carries them.
func urlSecrets(text string) []string {
	var found []string
	for _, match := range append(urlPassword().FindAllStringSubmatch(text, -1), urlSecret().FindAllStringSubmatch(text, -1)...) {
		decoded, _ := url.PathUnescape(match[2])
		found = append(found, match[2], decoded)
		for _, scheme := range []string{"http", "https"} {
			u, err := url.Parse(scheme + match[0] + "host")
			if err == nil && u.User != nil && strings.Contains(strings.ToLower(text), strings.ToLower(scheme+match[0])) {
				found = append(found, base64.RawStdEncoding.EncodeToString([]byte(u.User.Username()+":"+decoded)))
			}
		}
	}
	return found
}

// looksSecret guesses whether a variable that is not a setting holds a secret. Switches, short numbers
// and paths do not count, since redacting them would mangle ordinary output.
func looksSecret(name, text string) bool {
	if _, err := parseBool(text); err == nil || len(text) < 6 || (strings.HasPrefix(text, "/") || strings.HasPrefix(text, "~/")) && !randomRun().MatchString(text) {
		return false
	}
	run := randomRun().FindString(text)
	return secretName().MatchString(name) || strings.ContainsAny(run, "0123456789") && !strings.ContainsAny(text, " /")
}

// Secrets returns every secret value that this process holds, overridden ones
// too, longest first, for redaction.
func (l *Loaded) Secrets() []string {
	s := l.sources
	kept, _ := l.storedToken() // Most homes have no token file.
	all := slices.Concat(l.awsSecrets(), l.otelSecrets(), []string{kept})
	settings := map[string]bool{}
	for _, assignments := range s.assignments {
		for _, a := range assignments {
			all = append(all, a.secrets()...)
			for _, name := range a.variables() {
				settings[name] = true
			}
			for _, name := range a.refs {
				if text := s.lookup(name).text; a.isSecret() && looksSecret("SECRET", text) {
					all = append(all, text)
				}
			}
		}
	}
	consider := func(name, text string) {
		all = append(all, urlSecrets(text)...)
		if isOwnKey(name) || !settings[name] && looksSecret(name, text) {
			all = append(all, text)
		}
	}
	for name, v := range s.dotenv {
		consider(name, v.text)
	}
	for _, name := range l.Terminal.DockerForwardEnv {
		consider(name, s.lookup(name).text)
	}
	for _, pair := range s.environ {
		name, text, _ := strings.Cut(pair, "=")
		if isWithheld(name) && secretName().MatchString(name) {
			consider(name, text)
		}
		if isWebhookSecret(name, text) {
			all = append(all, text)
		}
		// A proxy's URL may leave out its scheme.
		if strings.HasSuffix(strings.ToUpper(name), "_PROXY") {
			all = append(all, urlSecrets("http://"+proxyScheme().ReplaceAllString(text, ""))...)
		}
	}
	for i := range all {
		all[i] = strings.TrimSpace(all[i])
	}
	slices.Sort(all)
	slices.SortStableFunc(all, func(a, b string) int { return len(b) - len(a) })
	return slices.DeleteFunc(slices.Compact(all), func(text string) bool { return text == "" })
}

func (a assignment) secrets() []string {
	found := urlSecrets(a.text)
	switch {
	case !a.isSecret():
	case a.typ.Kind() == reflect.Map:
		pairs, _ := splitPairs(a.text)
		for name, text := range pairs {
			if looksSecret(name, text) {
				found = append(found, text, authScheme().ReplaceAllString(text, ""))
			}
		}
	case a.typ.Kind() == reflect.Slice:
		items, _ := splitList(a.text)
		found = append(found, items...)
	default:
		found = append(found, a.text)
	}
	return found
}
