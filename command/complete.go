package command

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/coffer/coffer/structs"
)

// completeFirstPath completes a variable's path as the first argument.
func (c *cli) completeFirstPath(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	return c.completePath(cmd, args, typed)
}

// completePath offers the paths that start with what was typed, up to their
// next slash.
func (c *cli) completePath(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	const patience, pageSize, mostChoices = 2 * time.Second, 200, 200
	directive := cobra.ShellCompDirectiveNoFileComp
	client, err := c.client()
	if err != nil {
		return nil, directive
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), patience)
	defer cancel()

	var choices []string
	query := structs.ListQuery{Prefix: typed, PerPage: pageSize}
	for len(choices) < mostChoices {
		page, meta, err := client.Variables(ctx, query)
		for _, variable := range page {
			choice := variable.Path
			if below := strings.Index(strings.TrimPrefix(choice, typed), "/"); below >= 0 {
				choice = choice[:len(typed)+below+1]
				directive |= cobra.ShellCompDirectiveNoSpace
			}
			if !slices.Contains(choices, choice) {
				choices = append(choices, choice)
			}
		}
		if query.NextToken = meta.NextToken; err != nil || meta.NextToken == "" {
			break
		}
	}
	return choices, directive
}
