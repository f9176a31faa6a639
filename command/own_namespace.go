package command

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/coffer/coffer/api"
	"github.com/coffer/coffer/internal/jwtpeek"
	"github.com/coffer/coffer/structs"
)

// onPaths is [cli.online] for a command that takes variables' paths, which for
// a workload are in its own namespace unless the user chose another.
func (c *cli) onPaths(run func(cmd *cobra.Command, client *api.Client, args []string) error) func(*cobra.Command, []string) error {
	return c.online(func(cmd *cobra.Command, client *api.Client, args []string) error {
		stale, _ := cmd.Flags().GetBool("stale") // false if there is no such flag
		client, err := c.preferOwnNamespace(cmd.Context(), client, structs.Query{Stale: stale})
		if err != nil {
			return err
		}
		return run(cmd, client, args)
	})
}

// preferOwnNamespace returns a client for the namespace that the user chose, or
// else for the calling workload's.
func (c *cli) preferOwnNamespace(ctx context.Context, client *api.Client, q structs.Query) (*api.Client, error) {
	if c.chosenNamespace() != "" || !hasJWT(client) {
		return client, nil
	}
	name, err := client.OwnNamespace(ctx, q)
	if err != nil {
		return nil, fmt.Errorf("find the workload's namespace: %w", err)
	}
	return client.InNamespace(name), nil
}

// chosenNamespace returns the namespace that the user named, if any.
func (c *cli) chosenNamespace() string {
	return cmp.Or(c.connection.namespace, c.getenv("COFFER_NAMESPACE"))
}

// namespaceFlag returns the flag that a suggested command needs to act in
// namespace, or nothing if it surely would without.
func (c *cli) namespaceFlag(namespace string) string {
	implied := cmp.Or(c.getenv("COFFER_NAMESPACE"), structs.DefaultNamespace)
	if namespace == structs.DefaultNamespace && namespace == implied && !hasJWT(c.connection.client) {
		return ""
	}
	return " --namespace " + namespace
}

func hasJWT(client *api.Client) bool {
	token, _ := client.CurrentToken() // a request will report the error
	_, isJWT := jwtpeek.Claims(token)
	return isJWT
}
