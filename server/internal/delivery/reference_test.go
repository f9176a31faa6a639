package delivery

import "testing"

func TestItemOfAReferenceIsPercentDecoded(t *testing.T) {
	for text, want := range map[string]string{
		"coffer://ops/db#password":             "password",
		"coffer://ops/db?namespace=n#a%20b%25": "a b%",
		"coffer://ops/db#100%":                 "",
	} {
		if ref, err := parseReference(text); ref.item != want || (err != nil) != (want == "") {
			t.Errorf("%s gave %q, %v", text, ref.item, err)
		}
	}
}
