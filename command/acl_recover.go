package command

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/coffer/coffer/api"
	"github.com/coffer/coffer/internal/sealkey"
	"github.com/coffer/coffer/structs"
)

func (c *cli) aclRecoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Create a management token with the seal key",
		Long: `Create a management token when all others are lost. It needs no token, but the
seal key in force (--seal-key-file or COFFER_SEAL_KEY). The key itself is not
sent. Existing tokens stay as they are.`,
		Example: "  coffer acl recover --seal-key-file seal.key",
		Args:    argCount(0, 0),
	}
	keyFile := cmd.Flags().String("seal-key-file", "", "`FILE` with the seal key")
	out := c.addOutput(cmd, formatToken)
	cmd.RunE = c.online(func(cmd *cobra.Command, client *api.Client, _ []string) error {
		seal, err := c.sealKeysAtHand(cmd.Context(), *keyFile)
		if err != nil {
			return err
		} else if seal == nil {
			return usageError(cmd, "give the seal key with --seal-key-file or COFFER_SEAL_KEY")
		}
		var recovery structs.TokenRecovery
		for _, key := range seal.Keys() {
			recovery.SealProofs = append(recovery.SealProofs, key.Prove(sealkey.ForRecovery, time.Now()))
		}
		token, err := client.WithToken("").RecoverToken(cmd.Context(), recovery)
		if errors.Is(err, structs.ErrPermissionDenied) {
			return errors.New(err.Error()) // without the usual hint about tokens
		} else if err != nil {
			return err
		}
		if err := printToken(out, token); err != nil {
			return err
		}
		if out.forPeople() {
			c.notef("\nThis token may do anything. Keep its secret safe, and delete the tokens that were lost.")
		}
		return nil
	})
	return cmd
}
