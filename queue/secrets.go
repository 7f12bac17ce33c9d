package queue

import (
	"fmt"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

// SecretNames name secrets in the workers' settings. Each is also the name of a variable, so
// it keeps its letter case. JSON may also give them as one text with commas.
type SecretNames []string

// With returns the names, and those in the texts that are not among them yet.
func (n SecretNames) With(texts ...string) SecretNames {
	for _, name := range splitNames(texts) {
		if !slices.Contains(n, name) {
			n = append(slices.Clip(n), name)
		}
	}
	return n
}

// UnmarshalJSON reads a list of texts, or one text.
func (n *SecretNames) UnmarshalJSON(data []byte) error {
	texts, err := decodeTexts(data)
	*n = SecretNames(nil).With(texts...)
	return err
}

var variablePattern = lazy.Regexp(`^[A-Za-z][A-Za-z0-9_]{0,127}$`)

// Check refuses what cannot name a variable. Its error quotes nothing, which might be the secret itself.
func (n SecretNames) Check() error {
	for i, name := range n {
		switch {
		case strings.Contains(name, "="):
			return fmt.Errorf("entry %d has a value, which would be stored with the job: give only the name, and the value to the workers, in secrets.NAME.value", i+1)
		case !variablePattern().MatchString(name):
			return fmt.Errorf("entry %d is not the name of a variable: use letters, digits and underscores, starting with a letter", i+1)
		}
	}
	return nil
}
