package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/api/fields"
	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/internal/text/textfile"
)

// profileFlags are the flags that create and set share.
type profileFlags struct {
	cmd                                         *cobra.Command
	job                                         jobFlags
	description, instructions, instructionsFile string
	grants                                      []string
}

func (f *profileFlags) register(cmd *cobra.Command) {
	f.cmd = cmd
	cmd.Flags().StringVar(&f.description, "description", "", "say in this `TEXT` what the profile is for")
	cmd.Flags().StringVar(&f.instructions, "instructions", "", "add this `TEXT` to the system prompt")
	cmd.Flags().StringVar(&f.instructionsFile, "instructions-file", "", "take the instructions from this `FILE`, or from standard input with -")
	cmd.Flags().StringSliceVar(&f.grants, "grant", nil, "let submitters choose this `KIND` too: check, script, harness, push, merge, resources,\n"+
		"or with an optional :PATTERN, workspace, repo, branch, image or queue; may be repeated, and replaces all earlier grants")
	f.job.registerFor(cmd, &client.Profile{})
}

// profilePatch names the fields whose flags were given, and reads the file of instructions.
func (a *app) profilePatch(f *profileFlags) (patch client.Patch[client.Profile], err error) {
	if patch.Fields, err = f.job.changed(f.cmd); err != nil {
		return patch, err
	}
	fields.Copy(&patch.Values, &f.job.given, patch.Fields)
	patch.Values.Description, patch.Values.Instructions = strings.TrimSpace(f.description), strings.TrimSpace(f.instructions)
	given := f.cmd.Flags().Changed
	if given("description") {
		patch.Fields = append(patch.Fields, "description")
	}
	if given("grant") {
		patch.Fields, patch.Values.Grants = append(patch.Fields, "grants"), f.grants
	}
	if given("instructions") || given("instructions-file") {
		patch.Fields = append(patch.Fields, "instructions")
	}
	if !given("instructions-file") {
		return patch, nil
	}
	if given("instructions") {
		return patch, badInput(errors.New("give --instructions or --instructions-file, not both"))
	}
	patch.Values.Instructions, err = a.readText(f.instructionsFile)
	if err == nil && patch.Values.Instructions == "" {
		err = errors.New("the file is empty: to have none, give --instructions ''")
	}
	if err != nil {
		return patch, badInput(fmt.Errorf("read the instructions: %w", err))
	}
	return patch, nil
}

// readText reads a short text for the system prompt, from standard input for "-".
func (a *app) readText(path string) (string, error) {
	file := a.stdin
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return "", err
		}
		defer file.Close()
	}
	// The limit leaves room for UTF-16 with CRLF.
	const most = 4*profile.MaxInstructions + 8
	data, err := io.ReadAll(io.LimitReader(file, most))
	text := strings.TrimSpace(textfile.Clean(data))
	switch {
	case err != nil:
		return "", err
	case len(data) == most:
		return "", fmt.Errorf("%s is over %d KB: shorten it", file.Name(), profile.MaxInstructions>>10)
	case !utf8.ValidString(text) || strings.ContainsRune(text, 0):
		return "", fmt.Errorf("%s is not text: save it as UTF-8", file.Name())
	}
	return text, nil
}
