package command

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/template"
	"unicode/utf8"

	"github.com/spf13/cobra"
)

// The formats of every command that prints data.
const (
	formatTable    = "table"
	formatJSON     = "json"
	formatTemplate = "go-template"
)

// output prints a command's data as its flags ask.
type output struct {
	cli *cli
	// format is the one asked for, or "" if none was.
	format    string
	byDefault string // replaces a format of ""
	formats   []string
	template  *template.Template
}

// addOutput gives cmd the flags --out and --template. The command itself must
// print any extra formats. A bad choice fails before the command runs.
func (c *cli) addOutput(cmd *cobra.Command, extra ...string) *output {
	o := &output{cli: c, formats: append([]string{formatTable, formatJSON, formatTemplate}, extra...)}
	flags := cmd.Flags()
	flags.StringVar(&o.format, "out", "", "output `FORMAT`: "+strings.Join(o.formats, ", "))
	text := flags.StringP("template", "t", "", "Go `TEMPLATE` to print the data with")
	asJSON := flags.Bool("json", false, "the same as --out json, as in Nomad")
	flags.Lookup("json").Hidden = true
	completeFlag(cmd, "out", o.formats...)
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if err := o.choose(*asJSON, *text); err != nil {
			return usageError(cmd, "%w", err)
		}
		return nil
	}
	return o
}

func (o *output) choose(asJSON bool, text string) (err error) {
	switch {
	case o.format == "" && asJSON:
		o.format = formatJSON
	case o.format == "" && text != "":
		o.format = formatTemplate
	case o.format == "":
		o.format = o.byDefault
	}
	switch {
	case o.format != "" && !slices.Contains(o.formats, o.format):
		return fmt.Errorf("--out must be one of %s", strings.Join(o.formats, ", "))
	case asJSON && o.format != formatJSON:
		return errors.New("--json and --out disagree")
	case (o.format == formatTemplate) != (text != ""):
		return errors.New("--template and --out go-template go together")
	case text != "":
		o.template, err = template.New("--template").Option("missingkey=error").Parse(text)
	}
	return err
}

// forPeople reports whether the format is the table, and so not for a program.
func (o *output) forPeople() bool { return o.format == "" || o.format == formatTable }

// preferJSONWhenPiped makes JSON the default off a terminal, as in Nomad.
func (o *output) preferJSONWhenPiped() {
	if o.format == "" && !isTerminal(o.cli.Stdout) {
		o.format = formatJSON
	}
}

// print prints data as JSON or through the template, or else the tables that
// show it to people.
func (o *output) print(data any, tables ...*table) error {
	var text bytes.Buffer
	switch o.format {
	case formatJSON:
		encoded, err := encodeJSON(data)
		if err != nil {
			return err
		}
		text.Write(encoded)
	case formatTemplate:
		if err := o.template.Execute(&text, data); err != nil {
			return err
		}
	default:
		for _, t := range tables {
			if len(t.rows) == 0 {
				if t.ifEmpty != "" {
					o.cli.notef("%s", t.ifEmpty)
				}
				continue
			}
			if text.Len() > 0 {
				text.WriteByte('\n')
			}
			t.render(&text)
		}
	}
	return o.cli.writeData(text.Bytes())
}

// writeData prints exact bytes, unless a terminal would act on them.
func (c *cli) writeData(data []byte) error {
	if isTerminal(c.Stdout) && len(data) > 0 {
		data = []byte(strings.TrimSuffix(printableLines(string(data)), "\n") + "\n")
	}
	_, err := c.Stdout.Write(data)
	return err
}

// notef prints a line for people on standard error.
func (c *cli) notef(format string, args ...any) {
	_, _ = fmt.Fprintln(c.Stderr, printableLines(fmt.Sprintf(format, args...)))
}

// warn prints warnings, such as those of a write, on standard error.
func (c *cli) warn(warnings ...string) {
	for _, warning := range warnings {
		c.notef("Warning: %s", warning)
	}
}

// encodeJSON returns indented JSON in which all that a terminal would act on is
// escaped.
func encodeJSON(data any) ([]byte, error) {
	var plain bytes.Buffer
	encoder := json.NewEncoder(&plain)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(data); err != nil {
		return nil, err
	}
	escaped := make([]byte, 0, plain.Len())
	for _, r := range plain.String() {
		if r == '\n' || !isUnsafe(r) {
			escaped = utf8.AppendRune(escaped, r)
			continue
		}
		escaped = fmt.Appendf(escaped, `\u%04x`, r)
	}
	return escaped, nil
}

// completeFlag makes the shell offer choices for the named flag.
func completeFlag(cmd *cobra.Command, name string, choices ...string) {
	// It fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}
