package fleetfile

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/drover-fleet/drover/internal/api/fields"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/internal/text/yamlfile"
)

// awkward draws texts from the pieces that mean something in YAML.
var awkward = rapid.Custom(func(t *rapid.T) string {
	pieces := rapid.SampledFrom([]string{
		"a", "word", " ", "  ", "\n", "\n", "\n\n", "\t", "\r\n", "#", ": ", "- ", "---", "...", "|", ">", "'", `"`, `\`, "{a.b}", "[", ",", "&x", "*x", "!", "%", "@", "?", "<<",
		"null", "~", "true", "no", "010", "1e3", "0x1f", "2030-01-15", "é", "🚀", "\u200D", "\u00A0", "\u0085", "\u2028", "\uFEFF", "\x00", "\x1b", "\x7f",
	})
	return strings.Join(rapid.SliceOfN(pieces, 1, 6).Draw(t, "pieces"), "")
})

// fill gives a value to every field, whatever fields there are.
func fill(t *rapid.T, value reflect.Value, depth int) {
	quoted := string(quote(awkward.Draw(t, "text")))
	switch name := value.Type().Name(); {
	case name == "RawMessage":
		value.SetBytes([]byte(rapid.SampledFrom([]string{quoted, "null", "1.5", "9007199254740993", "[]", `{"z":{},"a":[[true,` + quoted + `]]}`}).Draw(t, "json")))
	case name == "Schema":
		value.SetString(`{"type":"object","description":` + quoted + `}`)
	case name == "Filter":
		field, _ := fields.Of(value.Addr().Interface()).Get(rapid.SampledFrom([]string{"equals", "in", "exists", "not", "any"}[:5-2*min(1, depth/7)]).Draw(t, "test"))
		fill(t, field.Value, depth+1)
		if field.Name != "not" && field.Name != "any" {
			value.FieldByName("Field").SetString("a.b")
		}
	case name == "SkillFile":
		value.FieldByName("Executable").SetBool(rapid.Bool().Draw(t, "executable"))
		fill(t, value.FieldByName(rapid.SampledFrom([]string{"Text", "Base64"}).Draw(t, "form")), depth)
	case value.Kind() == reflect.Struct:
		for _, field := range fields.Of(value.Addr().Interface()) {
			if words := field.Words(); len(words) > 0 {
				field.Value.SetString(rapid.SampledFrom(words).Draw(t, field.Name))
			} else {
				fill(t, field.Value, depth+1)
			}
		}
	case value.Kind() == reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(t, value.Elem(), depth)
	case value.Kind() == reflect.Slice && value.Type().Elem().Kind() == reflect.String && name != "":
		// A list with a type of its own holds names, and this one is valid in each.
		value.Set(reflect.ValueOf([]string{"check"}).Convert(value.Type()))
	case value.Kind() == reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		fill(t, value.Index(0), depth+1)
	case value.Kind() == reflect.Map:
		item := reflect.New(value.Type().Elem()).Elem()
		fill(t, item, depth+1)
		value.Set(reflect.MakeMap(value.Type()))
		value.SetMapIndex(reflect.ValueOf(awkward.Draw(t, "key")), item)
	case value.Kind() == reflect.String:
		value.SetString(awkward.Draw(t, "text"))
	case value.Kind() == reflect.Bool:
		value.SetBool(true)
	case value.CanFloat():
		value.SetFloat(rapid.Float64Range(0.001, 1).Draw(t, "share"))
	case value.Kind() == reflect.Int64:
		value.SetInt(rapid.Int64Range(1, 1e6).Draw(t, "amount") * 1e6)
	case value.CanInt():
		value.SetInt(rapid.Int64Range(1, 100).Draw(t, "count"))
	default:
		value.SetUint(0xff)
	}
}

func TestEveryFieldComesBackFromAFileAsItWas(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		var want File
		fill(t, reflect.ValueOf(&want).Elem(), 0)
		text := Write(want)
		got, _, err := Read("f", text)
		if err != nil || !reflect.DeepEqual(got, want) {
			a, _ := json.Marshal(got)
			b, _ := json.Marshal(want)
			t.Fatalf("%v\ngot  %s\nwant %s\nfrom\n%s", err, a, b, text)
		}
		asJSON, err := JSON(text)
		if err != nil {
			t.Fatal(err)
		}
		if got, _, err := Read("f", string(asJSON)); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%v in %s", err, asJSON)
		}
	})
}

func TestATextOfManyLinesStaysReadable(t *testing.T) {
	const want = "- |\n  Ship it 🚀  \n\n  \tnow\n"
	if got := Entry("Ship it 🚀  \n\n\tnow\n"); got != want {
		t.Errorf("got %q", got)
	}
	if _, err := yamlfile.Parse("f", Write(File{})); err != nil {
		t.Error(err)
	}
}

const clean = `profiles:
- name: writer
  model: "4.10"
  toolsets: [web, file]
  reasoning: high
  check_timeout: 48h
  goal: true

cron:
- name: digest
  schedule: "@daily"
  prompt: |
    One.
    Two.
  context_from: [other]
  max_steps: 10

webhooks: []

skills: []
`

func TestFilesAsPeopleWriteThemReadLikeCleanOnes(t *testing.T) {
	const loose = "\uFEFF---\nshared: &shared {Max-Steps: 010, prompt: other}\nProfiles:\n  - Name: writer # a note\n    MODEL: 4.10\n    toolsets: Web, file\n" +
		"    reasoning: High\n    check-timeout: 2d\n    goal: yes\n    image:\n  -\ncron:\n  - <<: *shared\n    name:\u00A0digest\n    schedule: '@daily'\n" +
		"    prompt: |\n      One.\n      Two.\n    context_from: other\nwebhooks:\n"
	for _, text := range []string{clean, loose, strings.ReplaceAll(loose, "\n", "\r\n")} {
		file, _, err := Read("f", text)
		if got := Write(file); err != nil || got != clean {
			t.Errorf("%q: got %v and\n%s", text, err, got)
		}
	}
}

func TestJSONFromAnotherProgramIsRead(t *testing.T) {
	file, _, err := Read("f", "{\n\t\"profiles\": [{\"name\": \"\\ud83d\\ude80\\/\"}]\n}")
	if err != nil || file.Profiles[0].Name != "🚀/" {
		t.Errorf("got %+v and %v", file, err)
	}
}

func TestAnErrorNamesItsLine(t *testing.T) {
	bomb := "a0: &a0 [" + strings.Repeat("x", 1000) + "]\n"
	for _, level := range []string{"10", "21", "32", "43", "54", "65"} {
		bomb += "a" + level[:1] + ": &a" + level[:1] + " [" + strings.Repeat("*a"+level[1:]+",", 20) + "]\n"
	}
	for text, want := range map[string]string{
		"# nothing\n":                               "f:1: the file is empty",
		"profiles: []\ncorn: []":                    `f:2: unknown key "corn": did you mean cron?`,
		"cron:\n- name: a\n  promt: x":              `f:3: unknown key "promt": did you mean prompt?`,
		"cron:\n- name: a\n  prompt: x\n  Name: b":  "f:4: Name is already set on line 2",
		"cron:\n- name: a\n  prompt: {a.b}":         "f:3: prompt must be text: put it in quotes",
		"cron:\n- name: a\n  schedule: */5 * * * *": "f:3: not valid YAML",
		"cron:\n- name: a\n\tprompt: x":             "f:3: not valid YAML",
		"cron:\n- name: a\n  prompt: caf\xe9":       "f:3: this is not valid text",
		"cron:\n  a: {}":                            "f:2: cron must be a list",
		"cron:\n- a":                                "f:2: each entry of cron must be lines",
		"cron:\n- name: a\n  repeat: 1.5":           "f:3: repeat must be a whole number",
		"cron:\n- name: a\n  timeout: soon":         "f:3: timeout is not valid",
		"cron:\n- name: a\n  budget_usd: 0":         "f:3: budget_usd is 0",
		"cron:\n- name: a\n  budget_usd: 1,5":       "f:3: budget_usd is not valid",
		"cron:\n- name: a\n  state: pausd":          "f:3: state is",
		"cron:\n- name: a\n  created_by: me":        "f:3: unknown key",
		"cron:\n- resources:\n    cpu: nan":         "f:3: cpu must be a number",
		"profiles:\n- name: a\n  temperature: 3":    "f:3: temperature is 3",
		"profiles: []\n---\ncron: []":               "f:2: a second YAML document",
		"webhooks:\n- filters:\n  - &f {not: *f}":   "f:3: the file is too large or too deep",
		bomb + "cron: [{output_schema: *a6}]":       "the file is too large or too deep",
	} {
		if _, _, err := Read("f", text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: got %v, want %s", text, err, want)
		}
	}
}
