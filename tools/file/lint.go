package file

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/BurntSushi/toml"
	"go.yaml.in/yaml/v3"

	"github.com/drover-fleet/drover/internal/text/lazy"
	"github.com/drover-fleet/drover/internal/text/textfile"
)

const (
	lintOK      = "ok"
	lintSkipped = "skipped"
	lintError   = "error"
)

type lint struct {
	Status string `json:"status"`
	Output string `json:"output,omitempty"`
}

const jsonString = `"(?:\\.|[^"\\\n])*"`

var (
	// commentedJSON matches the files whose readers take comments and trailing commas.
	commentedJSON = lazy.Regexp(`(?i)/(\.vscode|\.devcontainer|\.zed|\.config/zed|Code/User)/|` +
		`/([tj]sconfig[^/]*|\.?devcontainer[^/]*|\.[a-z]+rc|appsettings[^/]*|launchSettings|deno|biome|turbo|nx|rush|tslint|typedoc|` +
		`renovate|api-extractor|\.?cspell|\.markdownlint|pyrightconfig|wrangler|language-configuration)\.json$`)
	jsonComment   = lazy.Regexp(jsonString + `|//[^\n]*|(?s:/\*.*?\*/)`)
	trailingComma = lazy.Regexp(jsonString + `|,\s*[\]}]`)
	quotedText    = lazy.Regexp(jsonString)
	// templateTag matches Go, Jinja and ERB templates, but not ${{ }}, which is plain YAML.
	templateTag = lazy.Regexp(`(^|[^$])\{\{-?\s*[\w.$/#(]|\{%|<%`)
)

// lintText checks the syntax of the text that is to replace before.
func lintText(file, before, text string) lint {
	text = strings.TrimPrefix(text, textfile.BOM)
	var (
		format string
		err    error
	)
	switch strings.ToLower(path.Ext(file)) {
	case ".json", ".ipynb":
		format, err = "JSON", checkJSON(text)
		if err != nil && (commentedJSON().MatchString(file) || hasComments(strings.TrimPrefix(before, textfile.BOM))) {
			err = checkJSON(withoutComments(text))
		}
	case ".yaml", ".yml":
		format, err = "YAML", checkYAML(text)
	case ".toml":
		format, err = "TOML", toml.Unmarshal([]byte(text), &struct{}{})
	default:
		return lint{Status: lintSkipped}
	}
	switch {
	case err == nil:
		return lint{Status: lintOK}
	case templateTag().MatchString(quotedText().ReplaceAllString(text, "")), format == "YAML" && strings.Contains(file, "/templates/") && templateTag().MatchString(text):
		return lint{Status: lintSkipped, Output: "This is a template, not plain " + format + "."}
	}
	return lint{Status: lintError, Output: fmt.Sprintf("invalid %s: %s", format, strings.TrimPrefix(err.Error(), strings.ToLower(format)+": "))}
}

func checkJSON(text string) error {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	err := json.Unmarshal([]byte(text), new(json.RawMessage))
	if fault, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d: %w", 1+strings.Count(text[:max(0, fault.Offset-1)], "\n"), err)
	}
	return err
}

func hasComments(text string) bool {
	return checkJSON(text) != nil && checkJSON(withoutComments(text)) == nil
}

// withoutComments also drops trailing commas, and keeps each line's number.
func withoutComments(text string) string {
	text = jsonComment().ReplaceAllStringFunc(text, func(found string) string {
		if found[0] == '"' {
			return found
		}
		return " " + strings.Repeat("\n", strings.Count(found, "\n"))
	})
	return trailingComma().ReplaceAllStringFunc(text, func(found string) string { return strings.TrimPrefix(found, ",") })
}

// checkYAML reads nodes only, so that an application's own tags pass.
func checkYAML(text string) error {
	// The parser refuses to be told of any version but 1.1.
	for decoder := yaml.NewDecoder(strings.NewReader(strings.ReplaceAll(text, "%YAML 1.2", "%YAML 1.1"))); ; {
		if err := decoder.Decode(new(yaml.Node)); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
