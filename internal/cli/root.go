// Package cli is the drover command: it reads flags, calls an operation of package
// fleet, and prints what that returns. Package wiring makes the parts that it needs.
//
// Results go to standard output, and progress and logs to standard error.
package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9/logging"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.uber.org/zap"

	"github.com/drover-fleet/drover/internal/api/warning"
	"github.com/drover-fleet/drover/internal/config"
	"github.com/drover-fleet/drover/internal/text/suggest"
	"github.com/drover-fleet/drover/internal/wiring"
)

// app is what all commands share.
type app struct {
	version        string
	stdin          *os.File
	stdout, stderr io.Writer
	json           bool

	// settings and log are set by load.
	settings *config.Loaded
	log      *zap.Logger
}

// Main runs the command line and returns the exit status.
func Main(version string) int {
	wiring.ChildMain()
	// The Redis client's own log would repeat, unformatted, what our own errors say.
	logging.Disable()

	a := &app{version: version, stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	ctx, stop := onSignals()
	defer stop()
	ctx = warning.To(ctx, a.warnText)
	return a.report(ctx, a.rootCommand().ExecuteContext(ctx))
}

// The groups of the help.
const (
	groupWork  = "work"
	groupFleet = "fleet"
)

func (a *app) rootCommand() *cobra.Command {
	root := parent("drover", "A worker fleet for unattended AI agents")
	root.Example = `  drover run "Find the largest file in this folder"
  drover up                    # leave a fleet running, then in another terminal:
  drover run --detach "Upgrade the dependencies and run the tests"`
	root.Version = a.build().Version
	root.SilenceErrors, root.SilenceUsage = true, true
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print the result as JSON")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && strings.Contains(unknown.GetSpecifiedName()+unknown.GetSpecifiedShortnames(), " ") {
			return badInput(errors.New("a text that starts with a dash is read as a flag: put -- before it"))
		}
		if number, ok := errors.AsType[*strconv.NumError](err); ok {
			wanted := "a number"
			if number.Func == "ParseBool" {
				wanted = "true or false"
			}
			err = errors.New(strings.TrimSuffix(err.Error(), number.Error()) + "it takes " + wanted)
		}
		return badInput(fmt.Errorf("%w: see '%s --help'", err, cmd.CommandPath()))
	})
	root.AddGroup(&cobra.Group{ID: groupWork, Title: "Give work:"}, &cobra.Group{ID: groupFleet, Title: "Run a fleet:"})
	root.AddCommand(
		a.runCommand(),
		a.chatCommand(),
		a.runsCommand(),
		a.inboxCommand(),
		a.reportCommand(),
		a.cronCommand(),
		a.webhookCommand(),
		a.batchCommand(),
		a.workspacesCommand(),
		a.profileCommand(),
		a.skillsCommand(),
		a.memoryCommand(),
		a.kanbanCommand(),
		a.upCommand(),
		a.workerCommand(),
		a.schedulerCommand(),
		a.workersCommand(),
		a.applyCommand(),
		a.exportCommand(),
		a.backupCommand(),
		a.restoreCommand(),
		a.blobsCommand(),
		a.importCommand(),
		a.serverCommand(),
		a.dashboardCommand(),
		a.tokensCommand(),
		a.auditCommand(),
		a.doctorCommand(),
		a.configCommand(),
		a.toolsCommand(),
		a.versionCommand(),
	)
	a.completeJobFlags(root)
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		if cmd.Name() == "completion" {
			makeParent(cmd)
		}
	}
	return root
}

// parent is a command that only holds others.
func parent(use, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short}
	makeParent(cmd)
	cmd.AddCommand(children...)
	return cmd
}

func makeParent(cmd *cobra.Command) {
	cmd.Args, cmd.RunE = cobra.ArbitraryArgs, helpOrUnknown
	// The flags after an unknown command were meant for another, so they are not read.
	cmd.Flags().SetInterspersed(false)
}

func helpOrUnknown(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return cmd.Help()
	}
	var known []string
	for _, child := range cmd.Commands() {
		if child.IsAvailableCommand() {
			known = append(known, child.Name())
		}
	}
	return badInput(fmt.Errorf("unknown command %.80q: %s", args[0], suggest.Choices(args[0], known)))
}

// takes accepts from least to most arguments.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return badInput(fmt.Errorf("wrong number of arguments: use '%s'", strings.TrimSuffix(cmd.UseLine(), " [flags]")))
		}
		return nil
	}
}
