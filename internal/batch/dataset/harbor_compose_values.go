package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/drover-fleet/drover/internal/text/lazy"

	"github.com/docker/go-units"
	"github.com/mattn/go-shellwords"

	"github.com/drover-fleet/drover/internal/api/containers"
)

// composeValues reads the values of a Compose file, and keeps the first error.
type composeValues struct {
	// known holds the variables that the task and Harbor define. One with From is the worker's.
	known map[string]containers.Variable
	// place names the service that is being read.
	place string
	err   error
}

func (c *composeValues) fail(err error) {
	if c.err == nil && err != nil {
		c.err = fmt.Errorf("%s%w", c.place, err)
	}
}

// refuseOthers refuses the keys that have no field, but for extensions and those that change nothing in a trial.
func (c *composeValues) refuseOthers(prefix string, others otherKeys, harmless ...string) {
	for _, key := range slices.Sorted(maps.Keys(others)) {
		if !strings.HasPrefix(key, "x-") && !slices.Contains(harmless, key) {
			c.fail(unsupported(fmt.Sprintf("%s%.80s", prefix, key)))
		}
	}
}

// substitution matches $$, $NAME, and ${NAME} with perhaps an operator and its text.
var substitution = lazy.Regexp(`\$(?:\$|([A-Za-z_]\w*)|\{([A-Za-z_]\w*)(?:(:?[-?+])([^}]*))?\}|\{)`)

// text replaces variables as Compose does. It refuses one that has neither a value nor a default.
func (c *composeValues) text(written string) string {
	return substitution().ReplaceAllStringFunc(written, func(found string) string {
		match := substitution().FindStringSubmatch(found)
		name, operator, word := match[1]+match[2], match[3], match[4]
		variable, isSet := c.known[name]
		if strings.HasPrefix(operator, ":") && variable.Value == "" {
			isSet = false
		}
		switch operator = strings.TrimPrefix(operator, ":"); {
		case found == "$$":
			return "$"
		case name == "" || strings.Contains(word, "${"):
			c.fail(unsupported(fmt.Sprintf("the form of the variable in %.80q", written)))
		case operator == "+" && !isSet:
		case operator == "+", operator == "-" && !isSet:
			return c.text(word)
		case isSet && !variable.Required:
			return variable.Value
		default:
			c.fail(fmt.Errorf("the variable %s has no value in %.80q: give it one in task.toml's [environment.env], or write $$ for a dollar sign", name, written))
		}
		return ""
	})
}

func (c *composeValues) texts(written []string) (texts []string) {
	for _, one := range written {
		texts = append(texts, c.text(one))
	}
	return texts
}

// variable reads one of a service's. If all of its value is a variable that the task does not
// define, that is left for the worker. Compose takes one that nobody defines as empty.
func (c *composeValues) variable(name string, written *string) containers.Variable {
	value := *cmp.Or(written, new("${"+name+"}"))
	match := substitution().FindStringSubmatch(value)
	if match == nil || match[0] != value || match[1]+match[2] == "" || strings.Contains(match[3], "+") {
		return containers.Variable{Name: name, Value: c.text(value)}
	}
	from := match[1] + match[2]
	known, isKnown := c.known[from]
	switch {
	case isKnown && known.From == "":
		return containers.Variable{Name: name, Value: c.text(value)}
	case isKnown:
		known.Name = name
		return known
	case strings.Contains(match[3], "?"):
		return containers.Variable{Name: name, From: from, Required: true}
	}
	return containers.Variable{Name: name, From: from, Value: c.text(match[4])}
}

// words reads a command. One that is written as a text is split as a shell would, but is run by none.
func (c *composeValues) words(written *shortOr[[]string]) []string {
	if !written.isShort {
		return c.texts(written.long)
	}
	words, err := shellwords.Parse(c.text(written.short))
	if err != nil {
		c.fail(fmt.Errorf("the command %.80q cannot be split into words: write it as a list", written.short))
	}
	return words
}

// parseValue gives the zero value for a key that is not set.
func parseValue[T any](c *composeValues, key, written, example string, parse func(string) (T, error)) (value T) {
	text := c.text(written)
	if text == "" {
		return value
	}
	value, err := parse(text)
	if err != nil {
		c.fail(fmt.Errorf("%s is %.40q: write it as in %s: %s", key, text, key, example))
	}
	return value
}

func (c *composeValues) flag(key, written string) bool {
	return parseValue(c, key, written, "true", func(text string) (bool, error) {
		return strconv.ParseBool(strings.NewReplacer("yes", "true", "on", "true", "no", "false", "off", "false").Replace(strings.ToLower(text)))
	})
}

func (c *composeValues) megabytes(key, written string) int {
	bytes := parseValue(c, key, written, "512m", units.RAMInBytes)
	return int((bytes + 1<<20 - 1) >> 20)
}

func (c *composeValues) seconds(key, written string) containers.Seconds {
	return containers.Seconds(parseValue(c, key, written, "1m30s", time.ParseDuration).Seconds())
}

func (c *composeValues) cpus(written string) float64 {
	return parseValue(c, "cpus", written, "0.5", func(text string) (float64, error) {
		n, err := strconv.ParseFloat(text, 64)
		if err != nil || !isCPUCount(n) {
			return 0, errors.New("no count")
		}
		return n, nil
	})
}

// dotenvLine matches NAME=value, where the value is in single quotes, in double quotes, or in none.
var dotenvLine = lazy.Regexp(`^(?:export\s+)?([\w.-]+)\s*=\s*(?:'([^']*)'|"([^"\\]*)"|([^'"\s].*?)??)(?:\s+#.*)?$`)

// dotenv reads a file of variables.
func (c *composeValues) dotenv(name, text string) (list []containers.Variable) {
	for number, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(line)
		match := dotenvLine().FindStringSubmatch(line)
		switch {
		case line == "" || line[0] == '#':
		case match == nil:
			c.fail(fmt.Errorf("%s, line %d: write it as NAME=value, on one line and with no backslash between double quotes", name, number+1))
		case match[2] != "":
			list = append(list, containers.Variable{Name: match[1], Value: match[2]})
		default:
			list = append(list, c.variable(match[1], new(match[3]+match[4])))
		}
	}
	return list
}
