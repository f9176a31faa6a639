package auth

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"

	"github.com/coffer/coffer/acl"
	"github.com/coffer/coffer/internal/storepb"
	"github.com/coffer/coffer/internal/uuid"
	"github.com/coffer/coffer/state"
	"github.com/coffer/coffer/structs"
)

// HashSecret returns the ID under which a token's secret is looked up. Secrets
// are random, so a fast hash is enough.
func HashSecret(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// IdentityOf describes a stored token, but for the policies that apply to it.
func IdentityOf(token state.Typed[*storepb.Token]) structs.Identity {
	identity := structs.Identity{Kind: string(structs.ClientToken), AccessorID: token.ID, Name: token.Value.Name, Policies: []string{}}
	if token.Value.Management {
		identity.Kind = string(structs.ManagementToken)
	}
	if token.ExpiresAt != 0 {
		identity.ExpiresAt = new(time.Unix(0, token.ExpiresAt).UTC())
	}
	if owner := token.Value.Owner; owner != nil {
		identity.Person = &structs.PersonLink{ID: owner.Id, Name: owner.Name}
	}
	return identity
}

// ForToken returns the caller that a stored token stands for. A token whose parent
// is gone, or whose owner is offboarded, is [structs.ErrPermissionDenied].
func (a *Authenticator) ForToken(view *state.View, token state.Typed[*storepb.Token]) (*Caller, error) {
	caller := &Caller{Identity: IdentityOf(token), records: []*state.Record{token.Record}}
	caller.Author = token.ID + " " + caller.Actor().String()
	if caller.Person != nil {
		if _, out := state.Get[*storepb.Offboarding](view, caller.Person.ID); out {
			return nil, Denied("the token's owner has been offboarded")
		}
	}
	if err := a.giveRights(view, caller, token.Value); err != nil {
		return nil, err
	}
	if ancestors := token.Value.Ancestors; len(ancestors) > 0 {
		return a.underParent(view, caller, ancestors[len(ancestors)-1])
	}
	return caller, nil
}

func (a *Authenticator) giveRights(view *state.View, caller *Caller, token *storepb.Token) error {
	if token.Management {
		caller.ACL = acl.Management()
		return nil
	}
	links := linksTo(token.Policies, token.Namespaces)
	for _, id := range token.RoleIds {
		if role, ok := state.Get[*storepb.Role](view, id); ok {
			links = append(links, linksTo(role.Value.Policies, narrower(token.Namespaces, role.Value.Namespaces))...)
		}
	}
	_, err := a.compile(view, caller, links)
	return err
}

// underParent makes child end with its parent, and holds it to the parent's present
// rights. Fewer policies are not always fewer rights: one of the others may deny.
func (a *Authenticator) underParent(view *state.View, child *Caller, accessor string) (*Caller, error) {
	token, ok := state.Get[*storepb.Token](view, accessor)
	if !ok {
		return nil, Denied("the token has ended with its parent")
	}
	parent, err := a.ForToken(view, token)
	if err != nil {
		return nil, err
	}
	child.records = append(child.records, parent.records...)
	child.endBy(parent.ExpiresAt) // a renewal can shorten the parent's life
	child.ACL = child.Within(parent.ACL)
	if !child.IsManagement() {
		child.Kind = string(structs.ClientToken)
	}
	return child, nil
}

// SplitAuthor takes a [Caller.Author] apart. A token's is its accessor and then
// its actor's name, which a history thereby keeps after the token is gone. Any
// other author is an ID alone.
func SplitAuthor(author string) (id, name string) {
	if accessor, name, _ := strings.Cut(author, " "); uuid.Valid(accessor) {
		return accessor, name
	}
	return author, ""
}

// DescribeAuthor is [SplitAuthor] for a reader, and always gives a name. Format 1
// stores only the accessor, so those authors have the name that their token had at the upgrade.
func DescribeAuthor(records state.Reader, author string) (id, name string) {
	id, name = SplitAuthor(author)
	if name != "" {
		return id, name
	}
	if former, ok := state.Get[*storepb.FormerToken](records, id); ok {
		return id, structs.Actor{Kind: structs.TokenActor, ID: id, Name: former.Value.Name}.String()
	}
	if token, ok := state.Get[*storepb.Token](records, id); ok {
		return id, IdentityOf(token).Actor().String()
	}
	return id, id
}
