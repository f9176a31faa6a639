package command

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/coffer/coffer/api"
	"github.com/coffer/coffer/internal/sealkey"
	"github.com/coffer/coffer/structs"
)

// maxTokenFileSize bounds a file that holds a token or a JWT.
const maxTokenFileSize = 64 << 10

func (c *cli) aclCommand() *cobra.Command {
	return group("acl", "Manage who may do what: policies, tokens and roles",
		c.aclBootstrapCommand(),
		c.aclRecoverCommand(),
		c.aclExplainCommand(),
		c.aclWhoCommand(),
		c.aclPolicyCommand(),
		c.aclRoleCommand(),
		c.aclTokenCommand(),
	)
}

func (c *cli) aclBootstrapCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bootstrap [FILE]",
		Short: "Create a new cluster's first management token",
		Long: `Create the first management token. This works once, and needs no token: run it
against a server's loopback address, or anywhere with the seal key
(--seal-key-file or COFFER_SEAL_KEY). The key itself is not sent.

FILE, or - for standard input, holds a UUID to use as the token's secret.`,
		Example: `  coffer acl bootstrap
  coffer acl bootstrap --address https://coffer.example:4746 --seal-key-file seal.key`,
		Args: argCount(0, 1),
	}
	keyFile := cmd.Flags().String("seal-key-file", "", "prove the right to bootstrap with the seal key in `FILE`")
	out := c.addOutput(cmd, formatToken)
	cmd.RunE = c.online(func(cmd *cobra.Command, client *api.Client, args []string) (err error) {
		var request structs.BootstrapRequest
		if len(args) == 1 {
			if request.BootstrapSecret, err = c.readToken(cmd.Context(), args[0]); err != nil {
				return err
			}
		}
		if request.SealProof, err = c.bootstrapProof(cmd.Context(), *keyFile); err != nil {
			return err
		}
		token, err := client.Bootstrap(cmd.Context(), request)
		if errors.Is(err, structs.ErrPermissionDenied) {
			return withHint(errors.New(err.Error()), "Pass the cluster's seal key with --seal-key-file, or run this on a server, against its loopback address.")
		} else if err != nil {
			return err
		}
		if err := printToken(out, token); err != nil {
			return err
		}
		if out.forPeople() {
			c.notef("\nThis token may do anything. Keep its secret safe, and set COFFER_TOKEN to it.")
		}
		return nil
	})
	return cmd
}

// bootstrapProof returns a proof of the seal key, or "" if no key is at hand.
func (c *cli) bootstrapProof(ctx context.Context, keyFile string) (string, error) {
	keys, err := c.sealKeysAtHand(ctx, keyFile)
	if keys == nil {
		return "", err
	}
	return keys.Keys()[0].Prove(sealkey.ForBootstrap, time.Now()), nil
}

// readToken reads a token from the named file, or standard input.
func (c *cli) readToken(ctx context.Context, name string) (string, error) {
	data, err := c.readInput(ctx, name, maxTokenFileSize)
	if err != nil {
		return "", err
	}
	token := strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff"))
	if token == "" {
		return "", fmt.Errorf("%s is empty", inputName(name))
	}
	return token, nil
}
