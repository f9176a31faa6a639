package api_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/coffer/coffer/api"
	"github.com/coffer/coffer/structs"
)

// Change one item of a variable, unless someone else writes it first.
func Example() {
	client, err := api.New(api.Config{
		Addresses: []string{"https://coffer-1.example:4746", "https://coffer-2.example:4746"},
		TokenFile: "/run/secrets/coffer-token",
	})
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()

	db, _, err := client.Variable(ctx, "app/db", structs.Query{})
	if err != nil {
		log.Fatal(err)
	}
	db.Items["host"] = "db-2.example"
	_, _, err = client.PutVariable(ctx, "app/db", db.Content, api.WriteOptions{CAS: &db.ModifyIndex})
	switch {
	case errors.Is(err, structs.ErrConflict):
		fmt.Println("someone else wrote first: read again")
	case errors.Is(err, structs.ErrOutcomeUnknown):
		fmt.Println("the answer was lost: read to see whether it applied")
	case err != nil:
		log.Fatal(err)
	}
}

// Follow a variable with blocking queries.
func ExampleClient_Variable() {
	client, err := api.New(api.Config{TokenFile: "/run/secrets/coffer-token"})
	if err != nil {
		log.Fatal(err)
	}
	var query structs.Query
	for {
		flags, meta, err := client.Variable(context.Background(), "app/flags", query)
		if err != nil && !errors.Is(err, structs.ErrNotFound) {
			log.Fatal(err)
		}
		fmt.Println("items:", len(flags.Items))
		query.WaitIndex = meta.Index
	}
}
