package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/api/fields"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/host/hostpath"
	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/internal/text/duration"
	"github.com/drover-fleet/drover/internal/text/lazy"
	"github.com/drover-fleet/drover/internal/text/suggest"
	"github.com/drover-fleet/drover/internal/text/textfile"
	"github.com/drover-fleet/drover/internal/wiring"
	"github.com/drover-fleet/drover/queue"
)

// jobFlags has a flag for each field of queue.Choices, so that a new choice needs no code here.
type jobFlags struct {
	// given holds the values of the flags, except those that are kept in settings.
	given queue.Choices
	// unset are the fields that --unset names.
	unset []string
	// settings holds the flags that are a layer of the settings, by their key there.
	settings map[string]string
}

// register adds every flag, for a command that makes jobs with loadChoices.
func (f *jobFlags) register(cmd *cobra.Command) {
	f.settings = map[string]string{}
	f.registerFor(cmd, &f.given)
}

// argumentName finds the word in a choice's help that names its flag's argument.
var argumentName = lazy.Regexp(`\b(?:this|these|the|after|used|many|to) ([A-Z]+)\b`)

// registerFor adds the flags of those choices that are fields of the struct which request points to.
func (f *jobFlags) registerFor(cmd *cobra.Command, request any) {
	wanted := fields.Of(request).Names()
	for _, field := range fields.Of(&f.given) {
		usage := field.Tag.Get("help")
		// A command may have a flag of its own by that name, as a batch has for the time of its rows' checks.
		if usage == "" || !slices.Contains(wanted, field.Name) || cmd.Flags().Lookup(flagName(field)) != nil {
			continue
		}
		if at := argumentName().FindStringSubmatchIndex(usage); at != nil {
			usage = usage[:at[2]] + "`" + usage[at[2]:at[3]] + "`" + usage[at[3]:]
		}
		if words := field.Words(); len(words) > 0 {
			usage += ": " + strings.Join(words, ", ")
		}
		define := cmd.Flags().Func
		if field.Value.Kind() == reflect.Bool {
			define = cmd.Flags().BoolFunc
		}
		define(flagName(field), usage, func(text string) error {
			if key := wiring.ChoiceSettings()[field.Name]; key != "" && f.settings != nil {
				f.settings[key] = text
				return nil
			}
			return setField(field, text)
		})
		if words := field.Words(); len(words) > 0 {
			completeWith(cmd, flagName(field), words)
		}
	}
}

// allowClearing is for an edit, in which an empty value or --unset clears a choice.
func (f *jobFlags) allowClearing(cmd *cobra.Command) {
	clearable := map[string]string{}
	for _, field := range fields.Of(&f.given) {
		if cmd.Flags().Lookup(flagName(field)) == nil {
			continue
		}
		clearable[flagName(field)] = field.Name
		// Where the empty text is itself a value, only --unset clears the choice.
		if _, isText := field.Value.Interface().(*string); !isText {
			allowEmpty(cmd, flagName(field))
		}
	}
	cmd.Flags().Func("unset", "clear the choice that this `FLAG` sets, such as system-prompt; may be repeated", func(text string) error {
		name, known := clearable[strings.TrimPrefix(text, "--")]
		if !known {
			return errors.New(suggest.Choices(text, slices.Sorted(maps.Keys(clearable))))
		}
		f.unset = append(f.unset, name)
		return nil
	})
}

// changed returns the names of the choices that the command line sets or clears.
func (f *jobFlags) changed(cmd *cobra.Command) (names []string, err error) {
	for _, field := range fields.Of(&f.given) {
		set, unset := cmd.Flags().Changed(flagName(field)), slices.Contains(f.unset, field.Name)
		if set && unset {
			return nil, badInput(fmt.Errorf("--%s and --unset %[1]s say the opposite: drop one", flagName(field)))
		}
		if set || unset {
			names = append(names, field.Name)
		}
	}
	return names, nil
}

// has reports whether the flag of a choice that is also a setting was given a value.
func (f *jobFlags) has(field string) bool { return f.settings[wiring.ChoiceSettings()[field]] != "" }

func flagName(field fields.Field) string {
	return cmp.Or(field.Alias(), strings.ReplaceAll(field.Name, "_", "-"))
}

// setField reads a flag's text as its field's type. A list gains the names, so that its flag can be repeated.
func setField(field fields.Field, text string) (err error) {
	// An unset variable in a script must not turn a check off.
	if field.Tag.Get("empty") == "refused" && strings.TrimSpace(text) == "" {
		return errors.New("it is empty: give it a value, or leave the flag out")
	}
	switch into := field.Value.Addr().Interface().(type) {
	case *string:
		*into = strings.TrimSpace(text)
		if len(field.Words()) > 0 {
			*into = strings.ToLower(*into)
		}
	case **string:
		*into = &text
	case *bool:
		*into, err = strconv.ParseBool(cmp.Or(text, "false"))
	case *queue.Names:
		*into = append(*into, queue.ParseNames(text)...)
	case *queue.SecretNames:
		// A name that is refused may hold the secret, and a flag's error would repeat it. So package fleet checks these.
		*into = into.With(text)
		return nil
	case *queue.Schema:
		*into, err = readSchema(text)
	case *queue.Cost:
		*into, err = parseDollars(text)
	case *queue.Duration:
		var d time.Duration
		d, err = duration.Parse(cmp.Or(text, "0"))
		*into = queue.Duration(d)
	case **queue.Duration:
		var d time.Duration
		d, err = duration.Parse(text)
		*into = new(queue.Duration(d))
	case *int:
		if field.RefusesZero() {
			*into, err = parseAmount(text)
		} else {
			*into, err = strconv.Atoi(text)
		}
	case **int:
		*into = new(int)
		**into, err = strconv.Atoi(text)
	case **float64:
		*into = new(float64)
		**into, err = strconv.ParseFloat(text, 64)
	default:
		return fmt.Errorf("no flag reads a %s", field.Value.Type())
	}
	if err != nil {
		return err
	}
	return fields.List{field}.Check()
}

func readSchema(path string) (queue.Schema, error) {
	file, err := os.Open(hostpath.Abs(path))
	if err != nil && strings.HasPrefix(path, "{") {
		return "", errors.New("it takes the name of a file: save the schema in one")
	} else if err != nil {
		return "", err
	}
	defer file.Close()
	// This is over the field's limit in any encoding, so a file that is cut here is refused for its size.
	data, err := io.ReadAll(io.LimitReader(file, 2<<20))
	schema := textfile.Clean(data)
	if err == nil && schema == "" {
		err = errors.New("the file is empty: put a JSON Schema in it")
	}
	return queue.Schema(schema), err
}

// loadChoices loads the settings with these flags on top, and returns what the
// user chose. All else is left to the profile and the worker.
func (a *app) loadChoices(f *jobFlags, source queue.Source) (queue.Choices, error) {
	if err := a.load(f.settings); err != nil {
		return queue.Choices{}, err
	}
	choices, err := a.wire().Choices(source, f.given)
	if err != nil {
		return choices, badInput(err)
	}
	for _, toolset := range choices.Toolsets {
		if f.has("toolsets") && fleet.NeverGets(source, toolset) {
			a.warn("%s jobs never get %s, so it is left out", source, toolset)
		}
	}
	// With the home's own store the backend is known, and package fleet refuses an image on the local one.
	if set := a.settings; f.given.Image != "" && choices.Profile+choices.Backend == "" && set.Redis.URL != "" {
		a.warn("the worker chooses the backend, and the local backend takes no image, and isolates nothing: add --backend docker")
	}
	return choices, nil
}

// workHere has a job that runs on this machine work in the current folder, unless it names its own place or brings its own files.
func (a *app) workHere(ctx context.Context, s *session, source queue.Source, in *client.RunRequest) error {
	if !s.ownStore() || in.Cwd != "" || in.Workspace != "" || len(in.Files) > 0 {
		return nil
	}
	chosen, err := s.withProfile(ctx, queue.Job{Source: source, Attended: source == queue.SourceChat}.With(in.Choices))
	if err == nil && chosen.Repo == "" && cmp.Or(chosen.Backend, a.settings.Terminal.Backend) == fleet.LocalBackend {
		in.Cwd, err = os.Getwd()
		return badInput(err)
	}
	return err
}

// optionFields shows each option that is set, under its flag's words.
func optionFields(options queue.Options) (shown [][2]string) {
	for _, field := range fields.Of(&options).Set() {
		label := strings.ToUpper(field.Name[:1]) + strings.ReplaceAll(field.Name[1:], "_", " ")
		text := field.String()
		switch value := reflect.Indirect(field.Value).Interface().(type) {
		case queue.Duration:
			text = time.Duration(value).String()
		case bool:
			label, text = strings.Replace(label, "Pr", "Opens a PR", 1), "yes"
		case queue.SecretNames:
			text = strings.Join(value, ", ")
		}
		shown = append(shown, [2]string{label, display.FirstLines(text, 20)})
	}
	return shown
}

func describeBudget(b queue.Budget) string {
	if b == (queue.Budget{}) {
		return ""
	}
	return b.Describe()
}
