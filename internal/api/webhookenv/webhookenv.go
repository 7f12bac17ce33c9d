// Package webhookenv says which variables may hold a webhook's secret.
//
// The rule goes by the name alone, so that a worker knows what to redact without knowing
// the webhooks. It also keeps a webhook from naming a key that has another purpose, which
// anyone who reaches the server could then try guesses against.
package webhookenv

import (
	"fmt"
	"strings"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

// Default is the variable of a webhook that names none.
const Default = "WEBHOOK_SECRET"

var (
	wellFormed = lazy.Regexp(`^[A-Z][A-Z0-9_]{0,127}$`)
	dedicated  = lazy.Regexp(`HOOK\w*(SECRET|TOKEN|KEY)|SECRET\w*HOOK`)
	others     = lazy.Regexp(`^(DROVER|TERMINAL|AWS|MODAL|GITHUB_APP)_|CLIENT_SECRET$`)
)

// IsDedicated reports whether the name says that the variable holds a webhook's secret.
func IsDedicated(name string) bool { return dedicated().MatchString(name) }

// Check refuses a variable that no webhook may name. It quotes only what looks like a
// name, since people give the secret itself by mistake.
func Check(name string) error {
	switch {
	case !wellFormed().MatchString(name) || !IsDedicated(name) && !strings.HasSuffix(name, "SECRET"):
		return fmt.Errorf("give the name of a variable, in capitals, that ends in SECRET, such as GITHUB_%s, and give its value to the servers", Default)
	case others().MatchString(name) && !strings.HasPrefix(name, "DROVER_WEBHOOK_"):
		return fmt.Errorf("%s may hold a key for something else: give the webhook a variable of its own, such as GITHUB_%s", name, Default)
	}
	return nil
}
