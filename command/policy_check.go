package command

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coffer/coffer/api"
	"github.com/coffer/coffer/structs"
)

// exitViolated tells a failed check from a check that could not be made.
const exitViolated = 2

func (c *cli) packCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Run the enabled policy packs over what is stored",
		Long: `Run the enabled packs, set policies included, over the stored variables of every
namespace, or of the one that --namespace names. Nothing is changed.

The exit code is 2 if a policy at mandatory or remediate is violated, or failed
to run.

Needs a management token.`,
		Example: `  coffer policy check
  coffer policy check --namespace prod --prefix nomad/jobs/ --out json`,
		Args: argCount(0, 0),
	}
	prefix := cmd.Flags().String("prefix", "", "check only the paths that begin with `PREFIX`")
	out := c.addOutput(cmd)
	cmd.RunE = c.online(func(cmd *cobra.Command, client *api.Client, _ []string) error {
		report, err := c.checkPacks(cmd.Context(), client, structs.CheckRequest{Namespace: c.connection.namespace, Prefix: *prefix})
		if err != nil {
			return err
		}
		err = out.print(report,
			violationTable(report.Violations),
			tallyTable("Failed to run", report.Failures),
			tallyTable("Passed", report.Passes),
			tallyTable("Not applicable", report.NotApplicable))
		if err != nil {
			return err
		}
		c.notef("Checked %s: %s.", count(report.Variables, "variable"), count(len(report.Violations), "violation"))
		if report.Variables == 0 {
			c.notef(`"coffer policy list" shows which packs are enabled, and what they cover.`)
		}
		if !report.Passed() {
			return &exitError{exitViolated, errors.New("a mandatory policy is violated, or failed to run")}
		}
		return nil
	})
	return cmd
}

// checkPacks joins the pages of a check.
func (c *cli) checkPacks(ctx context.Context, client *api.Client, request structs.CheckRequest) (structs.CheckReport, error) {
	bar := c.progress("Checking", -1)
	defer endProgress(bar)
	report, err := client.CheckPacks(ctx, request)
	for err == nil && report.NextToken != "" {
		_ = bar.Set(report.Variables)
		request.NextToken = report.NextToken
		var page structs.CheckReport
		page, err = client.CheckPacks(ctx, request)
		report.Add(page)
	}
	slices.SortStableFunc(report.Violations, func(a, b structs.Violation) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Path, b.Path))
	})
	return report, err
}

func violationTable(violations []structs.Violation) *table {
	t := newTable("", "Level", "Pack", "Policy", "Namespace", "Path", "Item", "Message")
	t.title = "Violations"
	for _, v := range violations {
		t.add(v.Level, v.Pack, v.Policy, v.Namespace, cmp.Or(v.Path, "-"), cmp.Or(v.Item, "-"), v.Message)
	}
	return t
}

func tallyTable(title string, tallies []structs.Tally) *table {
	t := newTable("", "Level", "Pack", "Policy", "Count")
	t.title = title
	if len(tallies) > 0 && tallies[0].Reason != "" {
		t.header = append(t.header, "Reason")
	}
	for _, tally := range slices.SortedStableFunc(slices.Values(tallies), func(a, b structs.Tally) int {
		return cmp.Or(strings.Compare(a.Pack, b.Pack), strings.Compare(a.Policy, b.Policy))
	}) {
		t.add(tally.Level, tally.Pack, tally.Policy, tally.Count, tally.Reason)
	}
	return t
}
