package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/coffer/coffer/api"
	"github.com/coffer/coffer/structs"
)

// formatToken prints just a new credential, for a script or a file.
const formatToken = "token"

func (c *cli) aclTokenCommand() *cobra.Command {
	return group("token", "Manage ACL tokens",
		c.aclTokenCreateCommand(),
		c.aclTokenDeleteCommand(),
		c.aclTokenInfoCommand(),
		c.aclTokenListCommand(),
		c.aclTokenSelfCommand(),
		c.aclTokenUpdateCommand(),
	)
}

// tokenFlags are the settings that creating and updating a token share.
type tokenFlags struct {
	name, kind                   string
	policies, roleIDs, roleNames []string
}

func addTokenFlags(cmd *cobra.Command) *tokenFlags {
	f, flags := &tokenFlags{}, cmd.Flags()
	flags.StringVar(&f.name, "name", "", "`TEXT` that says whose token it is")
	flags.StringVar(&f.kind, "type", string(structs.ClientToken), "`TYPE`: client, or management, which may do anything")
	flags.StringSliceVar(&f.policies, "policy", nil, "`NAME` of a policy; may be repeated")
	flags.StringSliceVar(&f.roleNames, "role-name", nil, "`NAME` of a role; may be repeated")
	flags.StringSliceVar(&f.roleIDs, "role-id", nil, "`ID` of a role; may be repeated")
	completeFlag(cmd, "type", string(structs.ClientToken), string(structs.ManagementToken))
	return f
}

// apply changes the settings of token whose flags were given.
func (f *tokenFlags) apply(cmd *cobra.Command, token *structs.Token) {
	changed := cmd.Flags().Changed
	if changed("name") {
		token.Name = f.name
	}
	if changed("type") {
		if token.Type = structs.TokenType(f.kind); token.Type == structs.ManagementToken {
			token.Policies, token.Roles = nil, nil
		}
	}
	if changed("policy") {
		token.Policies = f.policies
	}
	if changed("role-id") || changed("role-name") {
		token.Roles = nil
		for _, id := range f.roleIDs {
			token.Roles = append(token.Roles, structs.RoleLink{ID: id})
		}
		for _, name := range f.roleNames {
			token.Roles = append(token.Roles, structs.RoleLink{Name: name})
		}
	}
}

func (c *cli) warnOfMissingPolicies(ctx context.Context, client *api.Client, names []string) {
	for _, name := range names {
		if _, err := client.Policy(ctx, name); errors.Is(err, structs.ErrNotFound) {
			c.warn(fmt.Sprintf("there is no policy %q yet, so it grants nothing", name))
		}
	}
}

func (c *cli) aclTokenCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create",
		Short: "Create a token",
		Long: `Create a token with the given policies and roles, and print it with its secret.

Needs a management token.`,
		Example: `  coffer acl token create --name deploys --policy app-team --ttl 8h
  export COFFER_TOKEN=$(coffer acl token create --policy app-team --out token)`,
		Args: argCount(0, 0),
	}
	settings := addTokenFlags(cmd)
	ttl := cmd.Flags().Duration("ttl", 0, "expire after this `DURATION` (default never)")
	global := cmd.Flags().Bool("global", false, "accepted as in Nomad; has no effect")
	out := c.addOutput(cmd, formatToken)
	cmd.RunE = c.online(func(cmd *cobra.Command, client *api.Client, _ []string) error {
		token := structs.Token{Type: structs.ClientToken, Global: *global, ExpirationTTL: structs.Duration(*ttl)}
		settings.apply(cmd, &token)
		if token.Type == structs.ClientToken && len(token.Policies)+len(token.Roles) == 0 {
			return usageError(cmd, "a token needs --policy, --role-name or --type management")
		}
		token, err := client.CreateToken(cmd.Context(), token)
		if err != nil {
			return err
		}
		c.warnOfMissingPolicies(cmd.Context(), client, token.Policies)
		return printToken(out, token)
	})
	return cmd
}

func (c *cli) aclTokenUpdateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "update ACCESSOR-ID",
		Short: "Change a token's name, type, policies or roles",
		Long: `Change a token. --policy replaces all of its policies, and the role flags all
of its roles; what is not named stays. Its secret stays too, and is not shown.

Needs a management token.`,
		Example: "  coffer acl token update --policy app-team --policy audit ACCESSOR-ID",
		Args:    argCount(1, 1),
	}
	settings := addTokenFlags(cmd)
	out := c.addOutput(cmd)
	cmd.RunE = c.online(func(cmd *cobra.Command, client *api.Client, args []string) error {
		token, err := client.Token(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		settings.apply(cmd, &token)
		if token, err = client.UpdateToken(cmd.Context(), token); err != nil {
			return err
		}
		c.warnOfMissingPolicies(cmd.Context(), client, settings.policies)
		token.SecretID = ""
		return printToken(out, token)
	})
	return cmd
}

func (c *cli) aclTokenDeleteCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "delete ACCESSOR-ID",
		Short: "Revoke a token",
		Long: `Revoke a token. Every server refuses it from the next request on.

Needs a management token.`,
		Example: "  coffer acl token delete 0b8f3c52-7a41-4e6d-b1c9-2d5e8a7f6034",
		Args:    argCount(1, 1),
		RunE: c.online(func(cmd *cobra.Command, client *api.Client, args []string) error {
			if err := client.DeleteToken(cmd.Context(), args[0]); err != nil {
				return err
			}
			c.notef("Deleted token %s.", args[0])
			return nil
		}),
	}
}

func (c *cli) aclTokenInfoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "info ACCESSOR-ID",
		Short: "Show a token, with its secret",
		Long: `Show a token, with its secret.

Needs a management token, or that token itself.`,
		Example: "  coffer acl token info 0b8f3c52-7a41-4e6d-b1c9-2d5e8a7f6034",
		Args:    argCount(1, 1),
	}
	out := c.addOutput(cmd, formatToken)
	cmd.RunE = c.online(func(cmd *cobra.Command, client *api.Client, args []string) error {
		token, err := client.Token(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		return printToken(out, token)
	})
	return cmd
}

func (c *cli) aclTokenSelfCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "self",
		Short: "Show the token in use, with its secret",
		Long: `Show the ACL token in use, with its secret. "coffer whoami" leaves the secret
out, and knows workloads too. Needs no capability.`,
		Example: `  coffer acl token self
  coffer acl token self --out token`,
		Args: argCount(0, 0),
	}
	out := c.addOutput(cmd, formatToken)
	cmd.RunE = c.online(func(cmd *cobra.Command, client *api.Client, _ []string) error {
		token, err := client.SelfToken(cmd.Context())
		if err != nil {
			return err
		}
		return printToken(out, token)
	})
	return cmd
}

func (c *cli) aclTokenListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List tokens",
		Long: `List tokens, without their secrets.

Needs a management token.`,
		Example: "  coffer acl token list",
		Args:    argCount(0, 0),
	}
	out := c.addOutput(cmd)
	cmd.RunE = c.online(func(cmd *cobra.Command, client *api.Client, _ []string) error {
		tokens, _, err := client.Tokens(cmd.Context(), structs.ListQuery{})
		if err != nil {
			return err
		}
		t := newTable("No tokens.", "Accessor ID", "Name", "Type", "Policies", "Roles", "Expires")
		for _, token := range tokens {
			t.add(token.AccessorID, cmp.Or(token.Name, "-"), token.Type, token.Policies, roleNames(token), describeExpiry(token.ExpirationTime))
		}
		return out.print(tokens, t)
	})
	return cmd
}

func printToken(out *output, token structs.Token) error {
	if out.format == formatToken {
		return out.cli.writeData([]byte(token.SecretID + "\n"))
	}
	t := newFields("").add("Accessor ID", token.AccessorID)
	if token.SecretID != "" {
		t.add("Secret ID", token.SecretID)
	}
	t.add("Name", cmp.Or(token.Name, "-")).add("Type", token.Type)
	if token.Type != structs.ManagementToken {
		t.add("Policies", token.Policies).add("Roles", roleNames(token))
	}
	return out.print(token, t.add("Created", token.CreateTime).add("Expires", describeExpiry(token.ExpirationTime)))
}

func roleNames(token structs.Token) []string {
	names := make([]string, len(token.Roles))
	for i, role := range token.Roles {
		names[i] = cmp.Or(role.Name, role.ID)
	}
	return names
}

func describeExpiry(at *time.Time) string {
	switch {
	case at == nil:
		return "never"
	case time.Now().After(*at):
		return formatCell(at) + " (expired)"
	}
	return formatCell(at)
}
