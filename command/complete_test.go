package command_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/coffer/coffer/structs"
)

func TestCompletionOfALargeFolderEndsWithItsLastPath(t *testing.T) {
	t.Parallel()
	u := newAdmin(t)
	for i := range 202 {
		u.server.Put(fmt.Sprintf("many/a%03d", i), structs.Items{"k": "v"})
	}
	u.seed("many/z/one", "many/z/two", "other")
	for _, command := range [][]string{{"var", "get"}, {"cert", "renew"}, {"cert", "delete"}, {"agent", "--path"}} {
		u.run(slices.Concat([]string{"__complete"}, command, []string{"many/"})...).shows("many/a199\nmany/z/\n:6\n")
	}
}
