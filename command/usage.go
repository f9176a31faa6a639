package command

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const usageTemplate = `Usage:
  {{if .HasAvailableSubCommands}}{{.CommandPath}} COMMAND{{else}}{{.UseLine}}{{end}}
{{- if .HasAvailableSubCommands}}

Commands:{{range .Commands}}{{if .IsAvailableCommand}}
  {{rpad .Name .NamePadding}} {{.Short}}{{end}}{{end}}{{end}}
{{- if .HasExample}}

Examples:
{{.Example}}{{end}}
{{- if .HasAvailableLocalFlags}}

Flags:
{{.LocalFlags.FlagUsages | trimTrailingWhitespaces}}{{end}}
{{- if and .HasParent (not (index .Annotations "` + traitOffline + `"))}}

For --address, --namespace, --token-file and the other connection flags, see "coffer --help".{{end}}
`

// Traits are annotations of a command.
const (
	traitOffline        = "offline"
	traitHandlesSignals = "handles-signals"
	traitTakesCommand   = "takes-command"
)

func hasTrait(cmd *cobra.Command, trait string) bool { return cmd.Annotations[trait] != "" }

func addTrait(cmd *cobra.Command, trait string) *cobra.Command {
	if cmd.Annotations == nil {
		cmd.Annotations = map[string]string{}
	}
	cmd.Annotations[trait] = "true"
	return cmd
}

// offline marks a command that calls no server, for its help.
func offline(cmd *cobra.Command) *cobra.Command { return addTrait(cmd, traitOffline) }

// handlesSignals marks a command whose context SIGINT and SIGTERM must not end.
func handlesSignals(cmd *cobra.Command) *cobra.Command { return addTrait(cmd, traitHandlesSignals) }

// takesCommand marks a command whose arguments end in another program's: its
// own flags stop at the first argument that is not one.
func takesCommand(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().SetInterspersed(false)
	return addTrait(cmd, traitTakesCommand)
}

// group returns a command that only holds others.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:                        name,
		Short:                      short,
		SuggestionsMinimumDistance: 2,
		Args:                       cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			return unknownCommand(cmd, args[0])
		},
	}
	cmd.AddCommand(commands...)
	return cmd
}

func unknownCommand(cmd *cobra.Command, name string) error {
	err := fmt.Errorf("%q has no command %q", cmd.CommandPath(), name)
	if near := cmd.SuggestionsFor(name); len(near) > 0 {
		return withHint(err, "Did you mean %s?", strings.Join(near, " or "))
	}
	return withHint(err, "See %q.", cmd.CommandPath()+" --help")
}

// unlimited is the upper bound of [argCount] that allows any number.
const unlimited = -1

// argCount checks the number of arguments. Unlike cobra's checks it never
// repeats one, as it may be a secret.
func argCount(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return usageError(cmd, "an argument is missing")
		case most != unlimited && len(args) > most:
			return usageError(cmd, "too many arguments")
		}
		return nil
	}
}

// usageError is a mistake in how cmd was called.
func usageError(cmd *cobra.Command, format string, args ...any) error {
	return withHint(fmt.Errorf(format, args...), "Usage: %s\nSee %q.", cmd.UseLine(), cmd.CommandPath()+" --help")
}

func flagError(cmd *cobra.Command, err error) error {
	if args := cmd.Flags().Args(); cmd.HasSubCommands() && len(args) > 0 {
		return unknownCommand(cmd, args[0]) // which is why its flags are unknown too
	}
	if _, malformed := errors.AsType[*pflag.InvalidSyntaxError](err); malformed {
		// Not repeated: the usual cause is a PEM key in the wrong place.
		return usageError(cmd, `an argument starts with dashes but is no flag: put "--" before it`)
	}
	return usageError(cmd, "%w", err)
}

// normalizeArgs gives a second dash to long flags that have one, as Nomad's
// users write them, and finds the command that args name. It leaves alone the
// values of flags, and all that belongs to another program.
func normalizeArgs(root *cobra.Command, args []string) ([]string, *cobra.Command) {
	args = append([]string{}, args...) // never nil, which cobra takes for os.Args
	cmd := root
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		arg := args[i]
		if len(arg) < 2 || arg[0] != '-' {
			if sub := subcommand(cmd, arg); sub != nil {
				cmd = sub
			} else if hasTrait(cmd, traitTakesCommand) {
				break
			}
			continue
		}
		cmd.InitDefaultHelpFlag() // also merges in the inherited flags
		name, _, hasValue := strings.Cut(strings.TrimPrefix(arg[1:], "-"), "=")
		flag := cmd.Flags().Lookup(name)
		if arg[1] != '-' {
			short := cmd.Flags().ShorthandLookup(arg[1:2])
			if len(name) == 1 {
				flag = short
			} else if flag != nil || short == nil {
				args[i] = "-" + arg
			}
		}
		if flag != nil && flag.NoOptDefVal == "" && !hasValue {
			i++
		}
	}
	return args, cmd
}

func subcommand(cmd *cobra.Command, name string) *cobra.Command {
	for _, sub := range cmd.Commands() {
		if sub.Name() == name || sub.HasAlias(name) {
			return sub
		}
	}
	return nil
}
